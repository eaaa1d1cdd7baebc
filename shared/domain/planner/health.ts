import type { Machine } from '../machine.ts';
import type { Pool } from '../pool.ts';
import type { Obstacle } from '../usability.ts';
import type { VmState } from '../vm.ts';
import { isRepairPaused } from './failures.ts';
import { isBlind } from './fleet.ts';

export interface Examination {
  /** Undefined when the cloud answers, and it is not yet this VM's turn to be read. */
  readonly vm: VmState | undefined;
  /** Undefined for a pool of plain VMs. */
  readonly node: { readonly obstacle: Obstacle | undefined } | 'missing' | undefined;
}

type Sickness = Machine['sickness'];

/**
 * The machines after a sweep's look at them. One with no examination could not be seen, and its timer stands still.
 * After an outage or a pause all timers start again, so that those that recover last get their full time.
 */
export function assessHealth(
  pool: Pool,
  active: readonly Machine[],
  examinations: ReadonlyMap<string, Examination>,
  now: number,
): Machine[] {
  const assessed = active.map((machine) => {
    const examination = examinations.get(machine.name);
    const obstacle = typeof examination?.node === 'object' ? examination.node.obstacle : machine.obstacle;
    return { ...machine, obstacle, sickness: sicknessOf(machine, examination, now) };
  });
  const timersRestart =
    pool.settings.paused || isBlind(pool) || isRepairPaused(pool, active) || isRepairPaused(pool, assessed);
  return timersRestart
    ? assessed.map((machine) => ({ ...machine, sickness: restarted(machine.sickness, now) }))
    : assessed;
}

function sicknessOf({ sickness }: Machine, examination: Examination | undefined, now: number): Sickness {
  if (!examination) return held(sickness, now);
  if (!examination.vm) return sickness;
  const message = vmProblem(examination.vm) ?? nodeProblem(examination.node);
  if (!message) return undefined;
  return { message, gone: isGone(examination.vm), since: sickness?.since ?? now, seenAt: now };
}

function isGone(vm: VmState): boolean {
  return vm.state === 'absent' || (vm.state === 'failed' && vm.isGone === true);
}

function held(sickness: Sickness, now: number): Sickness {
  return sickness && { ...sickness, since: sickness.since + now - sickness.seenAt, seenAt: now };
}

function restarted(sickness: Sickness, now: number): Sickness {
  return sickness && { ...sickness, since: now, seenAt: now };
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
