import type { Edit } from './mutant.ts';
import type { Invariant } from './referee/invariants.ts';
import type { StoryName } from './stories.ts';

/** One guard taken out of the product. `npm run chaos -- --mutation NAME` finds what catches it. */
export interface Mutation {
  readonly edits: readonly Edit[];
  readonly breaks: Invariant;
  /** A story, or a seed. Prefer a story, since any change in the number of calls gives a seed another course. */
  readonly caughtBy: StoryName | number;
}
