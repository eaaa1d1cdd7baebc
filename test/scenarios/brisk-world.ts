import { expect } from 'vitest';
import type { MachineView } from '../../shared/domain/api/views.ts';
import type { Phase } from '../../shared/domain/phases.ts';
import { startWorld } from '../support/test-world.ts';
import type { Wait } from '../support/virtual-time.ts';
import type { World, WorldOptions } from '../support/world.ts';

/** A world whose VMs boot, join and go within seconds, and which sweeps only if asked, so that no sweep hides a fault. */
export async function startBriskWorld(options: Partial<WorldOptions> = {}) {
  const world = await startWorld({
    provider: 'openstack',
    sweepEverySeconds: false,
    ...options,
    cloud: { bootSeconds: () => 4, deleteSeconds: 1, guestReportSeconds: 0, ...options.cloud },
    kubelets: { joinSeconds: 1, readySeconds: 1, ...options.kubelets },
  });

  /** The first machine that is in the phase, or that passes the test. */
  function untilMachine(wanted: Phase | ((machine: MachineView) => unknown), wait?: Wait): Promise<MachineView> {
    const isWanted = typeof wanted === 'string' ? ({ phase }: MachineView) => phase === wanted : wanted;
    return world.until(async () => (await world.pools.machines()).find(isWanted), wait);
  }

  function untilCondition(type: string, wait?: Wait) {
    return world.until(async () => (await conditionsOf(world)).find((condition) => condition.type === type), wait);
  }

  return { ...world, untilMachine, untilCondition };
}

export async function conditionsOf({ pools }: Pick<World, 'pools'>) {
  return (await pools.get()).status.conditions;
}

export function namesOf(items: readonly { name: string }[]): string[] {
  return items.map(({ name }) => name).sort();
}

/** Of machines, or of the machines that resources are named for. */
export function ordinalsOf(items: readonly { name: string }[]): number[] {
  return items.map(({ name }) => Number(/^workers-\w{6}-(\d+)/.exec(name)?.[1])).sort((a, b) => a - b);
}

export function only<Item>(items: readonly Item[]): Item {
  expect(items).toHaveLength(1);
  return items[0] as Item;
}

export function machinePath({ name }: { name: string }): string {
  return `/v1/pools/workers/machines/${name}`;
}
