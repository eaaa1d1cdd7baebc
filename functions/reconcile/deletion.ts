import { RemoteError } from '../../shared/domain/errors.ts';
import { poolwright, recordEvent } from '../../shared/domain/events.ts';
import { isLive } from '../../shared/domain/machine/state.ts';
import { holdOn } from '../../shared/domain/planner/holds.ts';
import { type Pool, withObservedFault } from '../../shared/domain/pool.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { flushMachineEvents, flushPoolEvents } from '../../shared/services/event-delivery.ts';
import type { Stored } from '../../shared/store/records.ts';
import { blueprintsInUse, openSource, takeInventory } from './inventory.ts';
import { sweepOrphans } from './orphans.ts';
import type { Snapshot } from './snapshot.ts';
import { tidy, WATCH_MS } from './tidy.ts';

/** Once a deleted pool's machines are gone, removes what they shared and leaves a tombstone. */
export async function finishDeletion(context: InvocationContext, snapshot: Snapshot): Promise<void> {
  const { pool, machines, unreadable } = snapshot;
  if (holdOn(pool) || pool.addition || machines.some(isLive) || unreadable.length > 0) return;

  const retrySeconds = await deleteShared(context, snapshot);
  const now = Date.now();
  const tombstone = recordEvent({ ...pool, deletedAt: now }, { type: 'Deleted', data: {} }, poolwright('planner'), now);
  const isBuried = retrySeconds === undefined && (await context.store.pools.bury(pool, tombstone));
  const stored = isBuried && (await context.store.pools.get(pool.id));
  if (stored) await flushPoolEvents(context, stored);
  else await context.queues.wake(pool.id, retrySeconds ?? 1);
}

/** Undefined once nothing is left; otherwise, the seconds until the next try. */
async function deleteShared(context: InvocationContext, snapshot: Snapshot): Promise<number | undefined> {
  const { pool } = snapshot;
  if (pool.deletion?.keepVms || pool.nextOrdinal === 1) return undefined;
  try {
    const [blueprint] = await blueprintsInUse(context, snapshot);
    if (!blueprint || !(await context.remotes.cloud(blueprint)).driver.deletePool) return undefined;
    const { cloud, scope } = await openSource(context, pool.id, blueprint);
    return (await cloud.driver.deletePool?.(scope)) ? undefined : 2;
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    if (pool.deletion?.force && error.kind !== 'Throttled') return undefined;
    const fault = context.remotes.faultOf(error);
    await context.store.pools.modify(pool, (current) => withObservedFault(current, 'CloudUnreachable', fault));
    return fault.kind === 'Throttled' ? 2 : 30;
  }
}

/** Collects what turns up after a pool has gone, and forgets the pool when the watch is over. */
export async function watchTombstone(context: InvocationContext, pool: Stored<Pool>): Promise<void> {
  const { store } = context;
  await flushPoolEvents(context, pool);
  const { machines, unreadable } = await store.machines.all(pool.id);
  const snapshot = { pool, machines: await flushMachineEvents(context, pool.id, machines), unreadable };
  if (!pool.deletion?.keepVms) await sweepOrphans(context, snapshot, await takeInventory(context, snapshot));
  await tidy(context, snapshot);

  const ageMs = Date.now() - (pool.deletedAt ?? Infinity);
  if (ageMs < WATCH_MS || machines.length + unreadable.length > 0) return;
  const orphans = await store.sightings.get(pool.id);
  if (orphans.sightings.length > 0 && ageMs < 2 * WATCH_MS) return;

  await store.sightings.set(pool.id, orphans, { sightings: [], outbox: { ...orphans.outbox, pending: [] } });
  // The tombstone goes first: with it gone, nothing can look for a blueprint that has.
  await store.pools.forget(pool);
  await store.blueprints.removeAll(pool.id);
}
