import { Violation } from './referee/invariants.ts';
import { runSeed, type SeedOptions } from './seeds.ts';
import type { Story } from './stories/story.ts';
import { STORIES, type StoryName } from './stories.ts';
import { Tally } from './tally.ts';
import { runTrial } from './trial.ts';

/** Plays a story or a seed, and gives the first violation, if there is one. Any other error is thrown. */
export async function verdictOf(storm: StoryName | number, options: SeedOptions = {}): Promise<Violation | undefined> {
  try {
    await (typeof storm === 'number' ? runSeed(storm, new Tally(), options) : runStory(STORIES[storm], options));
    return undefined;
  } catch (error) {
    if (error instanceof Violation) return error;
    throw error;
  }
}

function runStory({ options, play }: Story, { product, prepare }: SeedOptions): Promise<unknown> {
  return runTrial({ ...options, product }, (trial) => {
    prepare?.(trial);
    return play(trial);
  });
}
