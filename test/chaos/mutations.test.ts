import { describe, expect, it } from 'vitest';
import { loadMutant } from './mutant.ts';
import { MUTATIONS } from './mutations.ts';
import { INVARIANTS } from './referee/invariants.ts';
import { verdictOf } from './verdict.ts';

const mutations = Object.entries(MUTATIONS);

describe('the product as it is', () => {
  it.each([...new Set(mutations.map(([, { caughtBy }]) => caughtBy))])('keeps every invariant: %s', async (storm) => {
    expect(await verdictOf(storm)).toBeUndefined();
  });
});

describe('the referee', () => {
  it.each(mutations)('notices a product without %s', async (_, { edits, breaks, caughtBy }) => {
    const verdict = await verdictOf(caughtBy, { product: await loadMutant(edits) });

    expect(verdict?.invariant, verdict?.message).toBe(breaks);
  });

  it('has no invariant that no mutation breaks', () => {
    expect(new Set(mutations.map(([, { breaks }]) => breaks))).toEqual(new Set(INVARIANTS));
  });
});

describe('a mutant', () => {
  it('with no edit keeps every invariant', async () => {
    expect(await verdictOf('a node comes and goes', { product: await loadMutant([]) })).toBeUndefined();
  });

  it('is refused when its text has left the source', async () => {
    await expect(loadMutant([['no such text', '']])).rejects.toThrow('"no such text" is no longer in the source');
  });

  it('is refused when its text is in several places', async () => {
    await expect(loadMutant([['export ', '']])).rejects.toThrow(/"export " is in \S+ and /);
  });
});
