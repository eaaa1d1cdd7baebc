import { isFuture, unlessFuture } from './clock.ts';
import { MINUTE } from './duration.ts';

/** Longer than a reconcile may run, so a queue that is being worked on has moved within this time. */
const LOST_AFTER_MS = 5 * MINUTE;
/** The lists of this many pools fit into the default call budget, which they may all share. */
const SWEEPS_PER_SECOND = 4;
const SLOW_SWEEPS_PER_SECOND = 1;
const MAX_SWEEP_SECONDS = 50;

/** A round is one run of the schedule, and is known by its time. */
export interface SweepLog {
  /** The last round in which each pool was sent a message. */
  readonly sent: ReadonlyMap<string, number>;
  /** The last round whose message each pool has taken and when, and how many sweeps in a row have not seen it. */
  readonly pools: ReadonlyMap<string, { readonly round: number; readonly begunAt: number; readonly missed: number }>;
}

/** The pools whose last message is still in the queue, with its round. An old one is lost if the queue has passed it or is idle. */
export function waitingIn({ sent, pools }: SweepLog, now: number): Map<string, number> {
  const rows = [...pools.values()];
  const newestRound = Math.max(0, ...rows.map(({ round }) => unlessFuture(round, now)));
  const isMoving = rows.some(({ begunAt }) => now - unlessFuture(begunAt, now) < LOST_AFTER_MS);
  const isLost = (round: number): boolean =>
    isFuture(round, now) || (now - round >= LOST_AFTER_MS && (round < newestRound || !isMoving));
  return new Map([...sent].filter(([poolId, round]) => pools.get(poolId)?.round !== round && !isLost(round)));
}

/** Those that have gone unseen for longest go first. While any has, all go more slowly, to leave more calls for each. */
export function orderSweeps(poolIds: readonly string[], { pools }: SweepLog): { order: string[]; perSecond: number } {
  const missed = (poolId: string): number => pools.get(poolId)?.missed ?? 0;
  const usual = poolIds.some(missed) ? SLOW_SWEEPS_PER_SECOND : SWEEPS_PER_SECOND;
  return {
    order: poolIds.toSorted((a, b) => missed(b) - missed(a)),
    perSecond: Math.max(usual, poolIds.length / MAX_SWEEP_SECONDS),
  };
}
