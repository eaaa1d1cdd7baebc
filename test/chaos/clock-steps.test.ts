import { expect, it } from 'vitest';
import { runSeed } from './seeds.ts';
import { Tally } from './tally.ts';

it('keeps every invariant through a storm on each cloud in which the clock steps', async () => {
  const tally = new Tally();

  for (const seed of [1, 2, 3, 4, 5]) await runSeed(seed, tally, { clockSteps: true });

  expect(tally.counts.get('clock stepped')).toBeGreaterThan(0);
}, 300_000);
