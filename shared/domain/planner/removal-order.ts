import type { Machine } from '../machine/record.ts';
import { isAvailable, isInService, unhealthyOf, wasAccepted } from '../machine/state.ts';
import type { Fleet } from './fleet.ts';
import { countByZone, zoneOf } from './zones.ts';

interface Choice extends Pick<Fleet, 'costs'> {
  /** The machines whose zones should stay even. */
  readonly among: readonly Machine[];
  readonly heedMarks?: boolean;
}

/**
 * Picks `count` of the candidates. Those marked `first` go first, and those that ask not to be disrupted go last. In
 * between, it keeps as much usable capacity as it can: failing machines go, then unfinished ones, then those that take no
 * pods. Among equals it takes from the fullest zone, and there the one that costs workloads least, or else the oldest.
 */
export function chooseToRemove(candidates: readonly Machine[], count: number, choice: Choice): Machine[] {
  if (count <= 0) return [];
  const { among, costs, heedMarks = true } = choice;
  const rank = (machine: Machine): number =>
    (heedMarks ? markRank(machine) : 0) + (costs.get(machine.name)?.isGuarded ? 10 : 0) + stateRank(machine);
  const byCost = (a: Machine, b: Machine): number =>
    (costs.get(a.name)?.weight ?? 0) - (costs.get(b.name)?.weight ?? 0) || seniority(a) - seniority(b);
  const population = countByZone(among);
  const crowding = (machine: Machine): number => population.get(zoneOf(machine)) ?? 0;

  // Each zone's queue ends with the machine that should go first.
  const queues = new Map([...countByZone(candidates).keys()].map((zone) => [zone, [] as Machine[]]));
  for (const machine of candidates.toSorted((a, b) => rank(b) - rank(a) || byCost(b, a))) {
    queues.get(zoneOf(machine))?.push(machine);
  }

  const chosen: Machine[] = [];
  while (chosen.length < count) {
    const heads = [...queues.values()].flatMap((queue) => queue.at(-1) ?? []);
    const [next] = heads.sort((a, b) => rank(a) - rank(b) || crowding(b) - crowding(a) || byCost(a, b));
    if (!next) break;
    queues.get(zoneOf(next))?.pop();
    population.set(zoneOf(next), crowding(next) - 1);
    chosen.push(next);
  }
  return chosen;
}

function markRank({ scaleDown }: Machine): number {
  return scaleDown === 'first' ? -100 : scaleDown === 'protected' ? 100 : 0;
}

function stateRank(machine: Machine): number {
  if (machine.backOff || unhealthyOf(machine)) return 0;
  if (isInService(machine)) return isAvailable(machine) ? 4 : 3;
  return wasAccepted(machine) ? 2 : 1;
}

/** Of running machines the oldest goes first. Of unfinished ones the newest does, since it has furthest to go. */
function seniority(machine: Machine): number {
  return isInService(machine) ? machine.ordinal : -machine.ordinal;
}
