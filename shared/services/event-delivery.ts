import pMap from 'p-map';
import { type HasOutbox, type PendingEvent, toLogged, withoutDelivered } from '../domain/events.ts';
import type { Machine } from '../domain/machine/record.ts';
import type { Pool } from '../domain/pool.ts';
import type { Stored } from '../store/records.ts';
import { WRITE_CONCURRENCY } from '../store/store.ts';
import type { Services } from './services.ts';

type Destinations = Pick<Services, 'store' | 'platform'>;

/** Copies a record's pending events to the pool's event log and to the logs, and gives them. The caller then drops them. */
export async function deliverEvents(
  { store, platform }: Destinations,
  poolId: string,
  { outbox: { pending } }: HasOutbox,
): Promise<PendingEvent[]> {
  for (const event of pending.map(toLogged)) {
    const fields = { pool: poolId, machine: event.machine, event: event.type, eventId: event.id };
    if (await store.events.add(poolId, event)) platform.telemetry.log('info', event.message, fields);
  }
  return pending;
}

/** Gives the pool with its outbox emptied, or undefined if it has gone meanwhile. */
export async function flushPoolEvents(to: Destinations, pool: Stored<Pool>): Promise<Stored<Pool> | undefined> {
  const delivered = await deliverEvents(to, pool.id, pool);
  return to.store.pools.modify(pool, (current) => withoutDelivered(current, delivered));
}

/** Gives the machines with their outboxes emptied. */
export function flushMachineEvents(
  to: Destinations,
  poolId: string,
  machines: readonly Stored<Machine>[],
): Promise<Stored<Machine>[]> {
  const flush = async (machine: Stored<Machine>): Promise<Stored<Machine>> => {
    if (machine.outbox.pending.length === 0) return machine;
    const delivered = await deliverEvents(to, poolId, machine);
    return (await to.store.machines.apply(machine, (current) => withoutDelivered(current, delivered))) ?? machine;
  };
  return pMap(machines, flush, { concurrency: WRITE_CONCURRENCY });
}
