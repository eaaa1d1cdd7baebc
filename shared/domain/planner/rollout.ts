import { isAvailable } from '../machine.ts';
import type { Pool } from '../pool.ts';
import { shareOf } from '../share.ts';
import { activeIn, fleetOf, isBlind, targetSize } from './fleet.ts';
import { chooseToRemove } from './removal-order.ts';
import type { RemovalRule } from './rule.ts';

export function rolloutLimits({ settings: { rollout, replicas } }: Pool): { surge: number; unavailable: number } {
  const surge = Math.ceil(shareOf(rollout.maxSurge, replicas));
  const unavailable = Math.floor(shareOf(rollout.maxUnavailable, replicas));
  // A percentage of a small pool can round to nothing, which would stop the rollout for good.
  return { surge, unavailable: surge === 0 ? Math.max(1, unavailable) : unavailable };
}

export const removeSurplus: RemovalRule = (pool, machines, now) => {
  const fleet = fleetOf(pool, machines, now);
  // In mid-rollout a mark must not cost a ready machine while an unready one stays.
  const heedMarks = fleet.outdated.length === 0 || fleet.current.every(isAvailable);
  const candidates = fleet.current.filter(({ scaleDown }) => scaleDown !== 'protected');
  return chooseToRemove(candidates, fleet.current.length - targetSize(pool, fleet), {
    among: fleet.current,
    heedMarks,
  }).map((machine) => ({ machine, removal: { reason: 'scale-down' } }));
};

/** An outdated machine that never came up serves nobody, and only holds up the surge. */
export const removeUnfinishedOutdated: RemovalRule = (pool, machines, now) => {
  if (!pool.revision.isResolved) return [];
  const unfinished = fleetOf(pool, machines, now).outdated.filter(({ runningAt }) => !runningAt);
  return unfinished.map((machine) => ({ machine, removal: { reason: 'outdated' } }));
};

/** Old machines go only as new ones become ready, so if those never do, the old ones stay. */
export const removeOutdated: RemovalRule = (pool, machines, now) => {
  const fleet = fleetOf(pool, machines, now);
  const canReplace = pool.revision.isResolved && !isBlind(pool);
  const mustStay = Math.max(0, targetSize(pool, fleet) - (canReplace ? rolloutLimits(pool).unavailable : 0));
  const spare = fleet.outdated.length + fleet.current.filter(isAvailable).length - mustStay;

  // Unready ones go before any ready one, whatever their marks, or the ready count would fall too far.
  const among = activeIn(fleet);
  const unready = chooseToRemove(
    fleet.outdated.filter((machine) => !isAvailable(machine)),
    spare,
    { among },
  );
  const ready = chooseToRemove(fleet.outdated.filter(isAvailable), spare - unready.length, { among });
  return [...unready, ...ready].map((machine) => ({ machine, removal: { reason: 'outdated' } }));
};
