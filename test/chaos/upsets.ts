// What goes wrong for minutes on end. Each upset tells the referee, and most give a way to end them.
import type { Simulator as Ec2 } from '../../local/simulators/ec2/simulator.ts';
import { after, type ConditionStatus, type LedgerNode } from '../../local/simulators/kubernetes/ledger.ts';
import { withdrawImage } from '../support/withdraw-image.ts';
import { plantOrphan } from './others.ts';
import type { MachineHistory } from './referee/histories.ts';
import { damageRecord } from './referee/records.ts';
import type { Trial } from './trial.ts';

export type Ending = () => unknown;

const SPOT_NOTICE_SECONDS = 120;
const MAX_CONFIRMATIONS = 5;

/** The machines that the API shows as `Running`, and that are. */
export function servingIn({ referee }: Trial): MachineHistory[] {
  return (referee.pool()?.machines ?? []).filter(
    (it) => it.mayStay && it.isServing && it.shown.now.phase === 'Running',
  );
}

/** The cloud says that these machines' VMs do not exist. It owns up to one once that is being removed. */
export function denyVms({ world }: Trial, machines: readonly MachineHistory[]): Ending {
  const deny = (isDenied: boolean) => {
    world.cloud.settings.denies = (vm) => isDenied && machines.some((it) => it.vm === vm && !it.removal);
    for (const machine of machines) {
      machine.isDenied.set(isDenied);
      machine.followLedgers();
    }
  };
  deny(true);
  return () => deny(false);
}

/** Gives these machines' nodes a condition while their VMs run on, such as `Ready: Unknown` for ones that are cut off. */
export function afflict(
  { world: { cluster } }: Trial,
  machines: readonly MachineHistory[],
  condition: 'Ready' | 'MemoryPressure' | 'KernelDeadlock',
): Ending {
  const set = (status: ConditionStatus) => {
    for (const { node, vm } of machines) {
      const isThere = node && node.deletedAt === undefined && (condition !== 'Ready' || vm?.state === 'running');
      if (isThere) cluster.setConditions(node.name, { [condition]: status });
    }
  };
  set(condition === 'Ready' ? 'Unknown' : 'True');
  return () => set(condition === 'Ready' ? 'True' : 'False');
}

/**
 * The nodes of new VMs that do not have the pool's present image turn NotReady that long after they register: each
 * one, or every second or third. The ending mends them.
 */
export function spoilOtherImages({ world, referee }: Trial, { afterSeconds = 0, every = 1 }): Ending {
  const { cluster } = world;
  const good = new Set(world.cloud.ledger.vms.map(({ image }) => image));
  const seen: MachineHistory[] = [];
  let isOver = false;
  const setReady = ({ node, vm }: MachineHistory, Ready: ConditionStatus) => {
    if (node && node.deletedAt === undefined && vm?.state === 'running') cluster.setConditions(node.name, { Ready });
  };
  cluster.ledger.on('change', ({ kind, name }) => {
    const machine = kind === 'node' ? referee.machineOfNode(name) : undefined;
    if (isOver || !machine?.vm || good.has(machine.vm.image) || seen.includes(machine)) return;
    machine.isDoomed = seen.push(machine) % every === 0;
    if (machine.isDoomed) after(afterSeconds, () => isOver || setReady(machine, 'False'));
  });
  return () => {
    isOver = true;
    for (const machine of seen.filter(({ isDoomed }) => isDoomed)) {
      machine.isDoomed = false;
      setReady(machine, 'True');
    }
  };
}

/** The account may have no more VMs than it has now. */
export function fillQuota({ world: { cloud } }: Trial): Ending {
  cloud.settings.quota = cloud.ledger.vms.length;
  return () => Object.assign(cloud.settings, { quota: Infinity });
}

export function lockOutOfCluster({ world: { cluster } }: Trial, status: 401 | 503): Ending {
  return cluster.failNext('*', { status, times: Infinity });
}

/** An orphan that backs a Ready node, with a pod that has a volume. */
export async function plantBusyOrphan(trial: Trial, serial: number): Promise<LedgerNode | undefined> {
  const { cluster } = trial.world;
  const vm = await plantOrphan(trial, serial);
  if (!vm) return undefined;
  // The taint keeps the workload's pods off it.
  const taints = [{ key: 'example.com/dedicated', effect: 'NoSchedule' }];
  const node = cluster.plantNode({ name: vm.name, vmId: vm.id, providerId: vm.providerId, ready: 'True', taints });
  cluster.addPod({ name: `tenant-${serial}`, app: 'tenant', node: node.name, volume: `tenant-data-${serial}` });
  return node;
}

/** Replaces the table by a copy of itself. The ending confirms it, and tries again after an error as a person would. */
export async function restoreTable({ world, referee }: Trial): Promise<Ending> {
  await world.table.restore();
  referee.isRestored.set(true);
  // Of two things in one instant, the referee cannot tell which came first, and lets the pool off.
  await world.advance(0.001);
  return async () => {
    referee.isRestored.set(false);
    for (let tries = 0; tries < MAX_CONFIRMATIONS; tries++) {
      if ((await world.api('POST', '/v1/installation/confirm-restore')).status === 200) return;
    }
    throw new Error('the restore could not be confirmed');
  };
}

/** Damages a machine's record, or else the pool's. The ending mends it. */
export async function damage({ world }: Trial, machine?: MachineHistory): Promise<Ending | undefined> {
  world.allowErrors('is damaged');
  const mend = await damageRecord(world, machine ? { machine: machine.name } : { pool: 'workers' });
  if (!mend) return undefined;
  machine?.isDamaged.set(true);
  return async () => {
    await mend();
    machine?.isDamaged.set(false);
  };
}

export async function withdrawSampleImage({ world, referee }: Trial): Promise<void> {
  await world.advance(0.001);
  withdrawImage(world.cloud);
  referee.imageWithdrawnAt = Date.now();
}

/** EC2 warns that it will take the VM back, and does so two minutes later. */
export function warnOfInterruption({ world }: Trial, machine: MachineHistory): void {
  const { vm } = machine;
  if (!vm) return;
  machine.warnedAt = Date.now();
  // The world itself fails the trial for any error that no fault explains.
  world.invoke('notice', { type: 'interruption', provider: 'ec2', providerId: vm.providerId }).catch(() => {});
  after(SPOT_NOTICE_SECONDS, () => vm.state === 'running' && (world.cloud as Ec2).interrupt(vm.id, 'spot'));
}
