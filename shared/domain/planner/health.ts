import { setObstacle } from '../machine/node.ts';
import type { Machine, Unhealthy } from '../machine/record.ts';
import { recordHealth } from '../machine/service.ts';
import { unhealthyOf } from '../machine/state.ts';
import { isUnreachable, type Pool } from '../pool.ts';
import type { Obstacle } from '../usability.ts';
import type { VmState } from '../vm.ts';
import { isRepairPaused } from './fleet.ts';
import { holdOn } from './holds.ts';

export interface Examination {
  /** Undefined when the cloud answers, and it is not yet this VM's turn to be read. */
  readonly vm: VmState | undefined;
  /** Undefined for a pool of plain VMs. */
  readonly node: { readonly obstacle: Obstacle | undefined } | 'missing' | undefined;
}

/**
 * The machines after a sweep has looked at them. A machine with no examination could not be seen, so its timer stands
 * still. After an outage or a pause all timers start again, so that the machines that recover last get their full time.
 */
export function assessHealth(
  pool: Pool,
  active: readonly Machine[],
  examinations: ReadonlyMap<string, Examination>,
  now: number,
): Machine[] {
  const assessed = active.map((machine) => {
    const examination = examinations.get(machine.name);
    const seen = typeof examination?.node === 'object' ? setObstacle(machine, examination.node.obstacle) : machine;
    return recordHealth(seen, verdictOn(unhealthyOf(machine), examination, now), now);
  });
  const timersRestart =
    holdOn(pool) || isUnreachable(pool) || isRepairPaused(pool, active) || isRepairPaused(pool, assessed);
  return timersRestart ? assessed.map((machine) => withTimerRestarted(machine, now)) : assessed;
}

function verdictOn(known: Unhealthy | undefined, seen: Examination | undefined, now: number): Unhealthy | undefined {
  if (!seen) return known && { ...known, since: known.since + now - known.seenAt, seenAt: now };
  if (!seen.vm) return known;
  const message = vmProblem(seen.vm) ?? nodeProblem(seen.node);
  return message ? { message, gone: isGone(seen.vm), since: known?.since ?? now, seenAt: now } : undefined;
}

function isGone(vm: VmState): boolean {
  return vm.state === 'absent' || (vm.state === 'failed' && vm.isGone === true);
}

function withTimerRestarted(machine: Machine, now: number): Machine {
  const unhealthy = unhealthyOf(machine);
  return unhealthy ? recordHealth(machine, { ...unhealthy, since: now, seenAt: now }, now) : machine;
}

function vmProblem(vm: VmState): string | undefined {
  switch (vm.state) {
    case 'running':
    // Some clouds say this of a VM that is restarting or being changed; its node tells whether that matters.
    case 'creating':
      return undefined;
    case 'absent':
      return 'the VM is gone';
    case 'stopped':
      return 'the VM is stopped';
    case 'deleting':
      return 'someone else is deleting the VM';
    case 'failed':
      return `the VM has failed: ${vm.fault.message}`;
  }
}

function nodeProblem(node: Examination['node']): string | undefined {
  if (node === 'missing') return 'its node has gone from the cluster';
  return node?.obstacle?.reason === 'Unhealthy' ? node.obstacle.message : undefined;
}
