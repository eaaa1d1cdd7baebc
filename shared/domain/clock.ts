import { MINUTE } from './duration.ts';

// The wall clock can step either way, and a host can sleep. These keep a stored time from being trusted across that.

/** The longest that one sweep of a pool follows another when all is well. Sweeps are spread over about a minute. */
export function longestSweepGapMs(sweepEveryMs: number): number {
  return 2 * sweepEveryMs + MINUTE;
}

/**
 * The part of the time since the last sweep that a timer must not count. It is negative after a step back. Moving the
 * timer's start by this much makes a step back count as nothing, and a gap that is far too long as a usual one.
 */
export function unwatchedMs(sweptAt: number, now: number, sweepEveryMs: number): number {
  const gapMs = now - sweptAt;
  return gapMs > longestSweepGapMs(sweepEveryMs) ? gapMs - sweepEveryMs : Math.min(gapMs, 0);
}
