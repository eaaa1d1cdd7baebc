import { SECOND } from '../../shared/domain/duration.ts';
import { RemoteError } from '../../shared/domain/errors.ts';
import { type NewEvent, poolwright, recordEvent } from '../../shared/domain/events.ts';
import { sightingKey } from '../../shared/domain/planner/orphans.ts';
import type { Pool } from '../../shared/domain/pool.ts';
import { refOf } from '../../shared/domain/vm.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import type { Sightings } from '../../shared/store/sightings.ts';
import type { Item } from './inventory.ts';
import { orRemoteError } from './or-remote-error.ts';

/** Asks the cloud to delete each orphan, and stores the answers. Every sweep that still sees one asks again. */
export async function collectOrphans(
  context: InvocationContext,
  pool: Pool,
  due: readonly Item[],
  record: Sightings,
): Promise<Sightings> {
  let next = record;
  for (const orphan of due) {
    const result = await orRemoteError(startDeleting(context, orphan));
    const event: NewEvent =
      result instanceof RemoteError
        ? { type: 'OrphanStuck', data: { ...refOf(orphan), fault: context.remotes.faultOf(result) } }
        : { type: 'OrphanCollected', data: refOf(orphan) };
    const noted = withOutcome(next, orphan, event);
    if (noted !== next && event.type === 'OrphanCollected') context.platform.telemetry.metric('OrphansCollected', 1);
    next = noted;
  }
  return next === record ? record : ((await context.store.sightings.set(pool.id, record, next)) ?? next);
}

/** A sweep cannot wait for its turn in the call budget. Its few deletes go at once, and are charged all the same. */
async function startDeleting({ store }: InvocationContext, orphan: Item): Promise<void> {
  const { cloud, scope } = orphan.source;
  await cloud.spend(['collect'], 30 * SECOND);
  await cloud.driver.collect(scope, orphan);
  if (orphan.vm) await store.machines.forgetVm(orphan.vm);
}

function withOutcome(record: Sightings, orphan: Item, event: NewEvent): Sightings {
  const outcome = event.type === 'OrphanStuck' ? 'stuck' : 'deleting';
  const sighting = record.sightings.find((it) => sightingKey(it) === sightingKey(orphan));
  if (sighting?.outcome === outcome) return record;
  const sightings = record.sightings.map((it) => (it === sighting ? ({ ...it, outcome } as const) : it));
  return recordEvent({ ...record, sightings }, event, poolwright('sweep'), Date.now());
}
