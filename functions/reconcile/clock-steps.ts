import pMap from 'p-map';
import { afterStepBack } from '../../shared/domain/machine/clock-steps.ts';
import type { Machine } from '../../shared/domain/machine/record.ts';
import type { Stored } from '../../shared/store/records.ts';
import { type Store, WRITE_CONCURRENCY } from '../../shared/store/store.ts';
import type { Snapshot } from './snapshot.ts';

/** Rewrites the records that a step back of the clock has left in the future, so that the planner can trust their times. */
export async function withoutFutureTimes(store: Store, snapshot: Snapshot): Promise<Snapshot> {
  const pullBack = async (read: Stored<Machine>): Promise<Stored<Machine>> =>
    (await store.machines.apply(read, (machine) => afterStepBack(machine, Date.now()))) ?? read;
  return { ...snapshot, machines: await pMap(snapshot.machines, pullBack, { concurrency: WRITE_CONCURRENCY }) };
}
