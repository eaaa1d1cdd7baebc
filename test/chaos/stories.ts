import { NODE_STORIES } from './stories/nodes.ts';
import { VM_STORIES } from './stories/vms.ts';

export const STORIES = { ...VM_STORIES, ...NODE_STORIES };
export type StoryName = keyof typeof STORIES;
