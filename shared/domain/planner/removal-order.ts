import type { Machine } from '../machine/record.ts';
import { isInService, unhealthyOf, wasAccepted } from '../machine/state.ts';
import { countByZone, zoneOf } from './fleet.ts';

/**
 * Picks `count` of the candidates: those marked to go first, then failing ones, then unfinished ones, then the
 * oldest. Among equals it takes from the fullest zone of `among`, which keeps the zones even.
 */
export function chooseToRemove(
  candidates: readonly Machine[],
  count: number,
  { among = candidates, heedMarks = true }: { among?: readonly Machine[]; heedMarks?: boolean } = {},
): Machine[] {
  const rank = (machine: Machine): number => (heedMarks ? markRank(machine) : 0) + stateRank(machine);
  const population = countByZone(among);

  // Each zone's queue ends with the machine that should go first.
  const queues = new Map([...countByZone(candidates).keys()].map((zone) => [zone, [] as Machine[]]));
  for (const machine of candidates.toSorted((a, b) => rank(b) - rank(a) || seniority(b) - seniority(a))) {
    queues.get(zoneOf(machine))?.push(machine);
  }

  const chosen: Machine[] = [];
  while (chosen.length < count) {
    const heads = [...queues.values()].flatMap((queue) => queue.at(-1) ?? []);
    const crowding = (machine: Machine): number => population.get(zoneOf(machine)) ?? 0;
    const [next] = heads.sort((a, b) => rank(a) - rank(b) || crowding(b) - crowding(a) || seniority(a) - seniority(b));
    if (!next) break;
    queues.get(zoneOf(next))?.pop();
    population.set(zoneOf(next), crowding(next) - 1);
    chosen.push(next);
  }
  return chosen;
}

function markRank({ scaleDown }: Machine): number {
  return scaleDown === 'first' ? -10 : scaleDown === 'protected' ? 10 : 0;
}

function stateRank(machine: Machine): number {
  if (machine.backOff || unhealthyOf(machine)) return 0;
  return isInService(machine) ? 3 : wasAccepted(machine) ? 2 : 1;
}

/** Of running machines the oldest goes first. Of unfinished ones the newest does, since it has furthest to go. */
function seniority(machine: Machine): number {
  return isInService(machine) ? machine.ordinal : -machine.ordinal;
}
