import { machineOrdersOf } from '../decisions.ts';
import type { Machine } from '../machine/record.ts';
import type { Pool } from '../pool.ts';

/** What a listed VM's marks say about its machine. */
export interface MarkedVm {
  readonly ordinal: number;
  readonly addedMark: number;
}

/**
 * Whether the VM was made after the last write that the table has. `machine` is the record of its name, if there is one.
 * This proves something only if the pool was read after the list, and the machine after the pool.
 */
export function isNewerThanTable({ ordinal, addedMark }: MarkedVm, pool: Pool, machine: Machine | undefined): boolean {
  // The restore that left this ordinal behind is already known.
  if (ordinal < (pool.restoredAtOrdinal ?? 0)) return false;
  if (!machine) return ordinal >= pool.nextOrdinal || machineOrdersOf(pool).some((it) => it.ordinal === ordinal);
  return machine.addedMark !== undefined && (machine.addedMark !== addedMark || hasNeverAskedForVm(machine));
}

function hasNeverAskedForVm({ vm }: Machine): boolean {
  if (vm.state === 'none') return true;
  return vm.state === 'requested' && vm.refusals === 0 && !vm.resources.some(({ kind }) => kind === 'vm');
}
