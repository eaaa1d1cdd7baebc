import { minBy } from 'es-toolkit';
import { isLackOfRoom } from '../errors.ts';
import { failureOf, isProvisioning } from '../machine/state.ts';
import type { Revision } from '../pool.ts';
import type { Placement } from '../template.ts';
import { activeIn, countByZone, type Fleet, neededSize, surgeRoomIn } from './fleet.ts';
import { holdOn } from './holds.ts';
import { isRefused, recentFailuresOf } from './recent-failures.ts';

/** After this many failed rounds, a single machine tries first, and the rest follow only if it comes up. */
const FAILED_ROUNDS_BEFORE_PROBING = 2;

export interface PlannedAddition {
  readonly revision: Revision;
  readonly placement: Placement;
}

export interface Growth {
  readonly additions: PlannedAddition[];
  /** How many rounds of machines have failed in a row before these. */
  readonly failedRounds: number;
  /** When the pool should plan again even if nothing changes. */
  readonly wakeAt?: number | undefined;
}

const NONE: Growth = { additions: [], failedRounds: 0 };

export function planGrowth(fleet: Fleet): Growth {
  const { pool, now } = fleet;
  const wanted = roomIn(fleet);
  const mayGrow = !holdOn(pool) && !pool.deletion && pool.revision.isResolved;
  if (!mayGrow || wanted <= 0 || fleet.current.some(isRefused)) return NONE;

  const { backOff, open, untried, longestCooled, failingZones } = recentFailuresOf(fleet);
  const options = avoiding(failingZones, open.length > 0 ? open : [longestCooled]);
  if (!backOff) return { additions: spread(wanted, options, fleet), failedRounds: 0 };

  const { failedRounds, until, fault } = backOff;
  const canTryElsewhere = fault?.kind === 'OutOfCapacity' && untried.length > 0;
  if (canTryElsewhere) return { additions: spread(wanted, untried, fleet), failedRounds };
  if (now < until) return { ...NONE, wakeAt: until };

  // A VM that failed for lack of room still uses quota until it is deleted.
  const unblocked = wanted - fleet.leaving.filter((machine) => isLackOfRoom(failureOf(machine))).length;
  const probes = fleet.current.filter((machine) => isProvisioning(machine) && machine.failedRounds >= failedRounds);
  const count = failedRounds < FAILED_ROUNDS_BEFORE_PROBING ? unblocked : Math.min(unblocked, 1 - probes.length);
  return { additions: spread(count, options, fleet), failedRounds };
}

/** A zone that is down soon has the fewest machines, and would otherwise get every new one. */
function avoiding(zones: ReadonlySet<string | undefined>, options: Placement[]): Placement[] {
  const elsewhere = options.filter(({ zone }) => !zones.has(zone));
  return elsewhere.length > 0 ? elsewhere : options;
}

/** How many machines the pool lacks, within `maxSurge` and `maxInFlight`. */
function roomIn(fleet: Fleet): number {
  const { pool, current } = fleet;
  return Math.min(
    neededSize(fleet) - current.length,
    surgeRoomIn(fleet),
    (pool.settings.maxInFlight ?? Infinity) - activeIn(fleet).filter(isProvisioning).length,
  );
}

/** Each machine goes to the zone that has the fewest, in the first size that is on offer there. */
function spread(count: number, options: readonly Placement[], { pool, current }: Fleet): PlannedAddition[] {
  const population = countByZone(current);
  return Array.from({ length: count }, () => {
    const placement = minBy(options, ({ zone }) => population.get(zone) ?? 0) ?? {};
    population.set(placement.zone, (population.get(placement.zone) ?? 0) + 1);
    return { revision: pool.revision, placement };
  });
}
