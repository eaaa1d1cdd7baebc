import * as z from 'zod';

import { SECOND } from './duration.ts';

const time = z.number();

/** How much later than planned a look may come, and still count in full against the deadline. */
const LATENESS_MS = 30 * SECOND;

/** How far the drain of one node has got. */
export const drainSchema = z.object({
  startedAt: time,
  /** The time counted against the drain's deadline, up to the last look. */
  spentMs: z.number(),
  /** When the node was last seen, on the pool's clock, and how much later the next look is planned. */
  lastLook: z.object({ at: time, nextInMs: z.number() }).optional(),
  /** Replacement pods that get past the cordon after this are not waited for. It is on the cluster's clock. */
  lastCallAt: time.optional(),
  /** A disruption budget or an admission check refuses an eviction. */
  blocked: z.boolean().optional(),
});
export type Drain = z.infer<typeof drainSchema>;

/** What was still on a node when Poolwright stopped waiting for it. */
export const drainLossSchema = z.object({
  /** The `timeouts.drain` that has passed, if that was the cause. */
  timeout: z.string().optional(),
  cause: z.string(),
  pods: z.array(z.string()),
  volumes: z.array(z.string()),
});
export type DrainLoss = z.infer<typeof drainLossSchema>;

export function newDrain(now: number): Drain {
  return { startedAt: now, spentMs: 0 };
}

/**
 * Counts the time since the last look against the deadline. Only time between two looks that saw the node counts. A gap
 * that is longer than planned, as after an outage, a lost execution or a jump of the clock, counts only as planned.
 */
export function spentBy({ spentMs, lastLook }: Drain, poolTime: number): number {
  if (!lastLook) return spentMs;
  const gapMs = Math.max(poolTime - lastLook.at, 0);
  return spentMs + (gapMs > lastLook.nextInMs + LATENESS_MS ? lastLook.nextInMs : gapMs);
}

/** The cluster could not be read, so the time until the next good look does not count. */
export function withoutLastLook(drain: Drain): Drain {
  return { ...drain, lastLook: undefined };
}

export function describeLoss({ timeout, cause, pods, volumes }: DrainLoss): string {
  const left = [...pods.map((pod) => `pod ${pod}`), ...volumes.map((volume) => `volume ${volume}`)];
  const why = timeout ? `The drain passed timeouts.drain (${timeout}): ${cause}` : `The drain ended because ${cause}`;
  return left.length > 0 ? `${why}. It gave up on ${left.join(', ')}.` : why;
}
