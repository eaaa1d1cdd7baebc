import pMap from 'p-map';
import { changedFields } from '../../shared/domain/changes.ts';
import type { Machine } from '../../shared/domain/machine.ts';
import { activeIn, fleetOf } from '../../shared/domain/planner/fleet.ts';
import { assessHealth, type Examination } from '../../shared/domain/planner/health.ts';
import type { Workbench } from '../../shared/remote/remotes.ts';
import type { PoolEvent } from '../../shared/store/events.ts';
import { WRITE_CONCURRENCY } from '../../shared/store/store.ts';
import { narrate } from './narrate.ts';
import type { Snapshot } from './snapshot.ts';

/** Writes what a sweep found to the machines' records. True if it was news for any. */
export async function recordHealth(
  bench: Workbench,
  { pool, machines }: Snapshot,
  examinations: ReadonlyMap<string, Examination>,
): Promise<boolean> {
  const now = Date.now();
  const records = new Map(machines.map((machine) => [machine.name, machine]));
  const assessed = assessHealth(pool, activeIn(fleetOf(pool, machines, now)), examinations, now);

  const record = async ({ name, sickness, obstacle }: Machine): Promise<boolean> => {
    const read = records.get(name);
    if (!read || changedFields([read.sickness, read.obstacle], [sickness, obstacle]).length === 0) return false;
    // If the record has changed since, it was by a sweep that knows as much, or by a removal.
    const written = await bench.store.machines.replace(read, { ...read, sickness, obstacle });
    if (written && Boolean(sickness) !== Boolean(read.sickness)) await narrate(bench, pool, healthEvent(written));
    return true;
  };
  return (await pMap(assessed, record, { concurrency: WRITE_CONCURRENCY })).includes(true);
}

function healthEvent({ name, sickness }: Machine): Omit<PoolEvent, 'at'> {
  return sickness
    ? { type: 'Unhealthy', machine: name, message: `${name}: ${sickness.message}` }
    : { type: 'Recovered', machine: name, message: `${name}: it is healthy again` };
}
