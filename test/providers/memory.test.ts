import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Memory } from '../../shared/http/memory.ts';

beforeEach(() => void vi.useFakeTimers({ now: 0, toFake: ['Date'] }));
afterEach(() => void vi.useRealTimers());

function counting(lifetimeMs: number) {
  const memory = new Memory();
  let loads = 0;
  return {
    memory,
    recall: (load = async () => ++loads) => memory.recall('login', load, () => lifetimeMs),
  };
}

it('keeps a value for exactly its lifetime', async () => {
  const { recall } = counting(60_000);
  await recall();
  vi.setSystemTime(59_999);
  expect(await recall()).toBe(1);
  vi.setSystemTime(60_000);
  expect(await recall()).toBe(2);
});

it.each([0, -5])('shares a load, but keeps no value whose lifetime is %i', async (lifetimeMs) => {
  const { recall } = counting(lifetimeMs);
  expect(await Promise.all([recall(), recall()])).toEqual([1, 1]);
  expect(await recall()).toBe(2);
});

it('keeps no failure', async () => {
  const { recall } = counting(60_000);
  await expect(recall(() => Promise.reject(new Error('refused')))).rejects.toThrow('refused');
  expect(await recall()).toBe(1);
});

it.each([
  ['has hung', () => vi.setSystemTime(20_000)],
  ['was forgotten', (memory: Memory) => memory.forget('login')],
])('loads again when a load %s, and ignores its late result', async (_, giveUp) => {
  const { memory, recall } = counting(60_000);
  let finish = (_: number) => {};
  const late = recall(() => new Promise((resolve) => (finish = resolve)));
  giveUp(memory);
  expect(await recall()).toBe(1);

  finish(99);
  await late;
  expect(await recall()).toBe(1);
});
