// What must stop a rollout from taking a running machine.
import { durationMs, MINUTE } from '../../../shared/domain/duration.ts';
import type { MachineHistory, PoolHistory } from './histories.ts';
import { MAX_SKEW_MS } from './invariants.ts';
import type { Decision, Referee } from './referee.ts';

const CAPACITY = 'a bad revision costs no capacity';

/** For a machine that is removed as outdated. */
export function judgeStops(referee: Referee, machine: MachineHistory, { pool, since }: Decision): void {
  if (!machine.wasAlways('Running', since)) return;
  const { rollout, isRolloutPaused } = pool.declared.now;
  const detail = `${machine.name} goes, and the rollout is ${isRolloutPaused ? 'paused' : rollout}`;
  referee.require('a stopped rollout replaces nothing', rollout !== 'halted' && !isRolloutPaused, detail);
  referee.require('windows hold', mayBeInWindow(pool, since), `${machine.name} goes outside every window`);
}

/**
 * Until a machine of the revision has lasted its soak, the pool must be able to do without all that will break.
 * `ready` are the machines that stay and count as available.
 */
export function judgeCapacity(referee: Referee, machine: MachineHistory, ready: readonly MachineHistory[]): void {
  const { name, pool } = machine;
  const { spec, lineage } = pool.declared.now;
  const soakMs = durationMs(spec.rollout.soak ?? (spec.cluster ? '5m' : '0s'));
  const hasSoaked = ({ shown, servedAt = Infinity, isBroken }: MachineHistory) =>
    shown.now.lineage === lineage &&
    isBroken
      .spells((broken) => !broken)
      .some(({ from, to }) => Math.min(to, Date.now()) - Math.max(from, servedAt) >= soakMs - MAX_SKEW_MS);
  if (pool.wasPromoted || machine.isDoomed || pool.machines.some(hasSoaked)) return;

  const { length } = ready.filter((it) => !it.isDoomed || it.shown.now.lineage !== lineage);
  const needed = spec.replicas - pool.rolloutLimits.unavailable;
  referee.require(CAPACITY, length >= needed, `${name} leaves ${length} that will last, and ${needed} must`);
}

/** Trials open a window every so many minutes, so the referee needs no cron library, and shares none with the product. */
function mayBeInWindow({ spec }: PoolHistory, since: number): boolean {
  const windows = spec.maintenance?.windows ?? [];
  const isOpen = ({ cron, duration }: (typeof windows)[number]) => {
    const everyMs = Number(/^\*\/(\d+) \* \* \* \*$/.exec(cron)?.[1]) * MINUTE;
    const openedAt = Math.floor((Date.now() + MAX_SKEW_MS) / everyMs) * everyMs;
    return since - MAX_SKEW_MS <= openedAt + durationMs(duration);
  };
  return windows.length === 0 || windows.some(isOpen);
}
