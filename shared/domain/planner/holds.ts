import type { Machine } from '../machine/record.ts';
import { isDeleteSent, mayHaveVm, removalOf } from '../machine/state.ts';
import type { Pool } from '../pool.ts';

/** Why a pool may add and remove nothing at all. */
export type Hold = 'Paused';

export function holdOn({ settings }: Pool): Hold | undefined {
  return settings.paused ? 'Paused' : undefined;
}

/** Whether the machine's next step must wait. A pause lets a VM finish that is already booting or being deleted. */
export function isStepHeld(pool: Pool, machine: Machine): boolean {
  if (!holdOn(pool)) return false;
  return removalOf(machine) ? !isDeleteSent(machine) : !mayHaveVm(machine);
}
