import { durationMs } from '../../../shared/domain/duration.ts';
import type { HookPoint } from '../../../shared/domain/hooks.ts';
import type { MachineHistory } from './histories.ts';
import { MAX_SKEW_MS } from './invariants.ts';
import type { Referee } from './referee.ts';

/** Call it as the machine passes the point. Each hook there must have been completed, or have timed out with `continue`. */
export function judgeHooks(referee: Referee, machine: MachineHistory, point: HookPoint): void {
  const { name, pool, shown, removal, addedAt, completedHooks } = machine;
  const isLeaving = point !== 'beforeReady';
  const isExcused =
    !shown.ever(({ phase }) => phase === 'Running') ||
    machine.allDeletionRequests.some(({ force }) => force) ||
    (point === 'beforeDrain' && machine.warnedAt !== undefined);
  if (isLeaving && isExcused) return;

  const waitedMs = Date.now() - (isLeaving ? (removal?.since ?? 0) : addedAt);
  for (const hook of pool.spec.hooks?.[point] ?? []) {
    const hasTimedOut = hook.onTimeout === 'continue' && waitedMs >= durationMs(hook.timeout) - MAX_SKEW_MS;
    const detail = `${name} passed ${point} "${hook.name}" after ${waitedMs} ms`;
    referee.require('hooks hold', hasTimedOut || completedHooks.has(hook.name), detail);
  }
}
