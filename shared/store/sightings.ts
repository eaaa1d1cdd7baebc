import * as z from 'zod';
import { emptyOutbox, outboxSchema } from '../domain/events.ts';
import { sightingSchema } from '../domain/planner/orphans.ts';
import { orUnreadable, Records, type Stored, UnreadableRecordError } from './records.ts';
import type { Key, Table } from './table.ts';

const sightingsSchema = z.object({
  sightings: z.array(sightingSchema),
  /** The last sweep, while any grace is running. */
  sweptAt: z.number().optional(),
  outbox: outboxSchema,
});
export type Sightings = z.infer<typeof sightingsSchema>;

/** The resources that a pool's last sweep found with no owner. A pool that has none has no record. */
export class SightingStore {
  readonly #records: Records<Sightings>;

  constructor(table: Table) {
    this.#records = new Records(table, sightingsSchema, 'sightings');
  }

  /** A damaged record is dropped. The next sweep sees the same orphans, and their grace starts again. */
  async get(poolId: string): Promise<Sightings | Stored<Sightings>> {
    const read = await orUnreadable(this.#records.get(keyOf(poolId)));
    if (read instanceof UnreadableRecordError) {
      if (read.isFromLaterRelease) throw read;
      await this.#records.remove(keyOf(poolId));
    } else if (read) return read;
    return { sightings: [], outbox: emptyOutbox(`${poolId}.orphans-${Date.now().toString(36)}`) };
  }

  /** Undefined if another sweep has written since `read`. That one then acts on the orphans, and this one does not. */
  async set(poolId: string, read: Sightings | Stored<Sightings>, next: Sightings): Promise<Sightings | undefined> {
    const key = keyOf(poolId);
    const isEmpty = next.sightings.length === 0 && next.outbox.pending.length === 0;
    if (!('version' in read)) return isEmpty ? read : this.#records.insert(key, next);
    if (!isEmpty) return this.#records.replace(key, read, next);
    return (await this.#records.remove(key, read)) ? { sightings: [], outbox: next.outbox } : undefined;
  }
}

function keyOf(poolId: string): Key {
  return { pk: `orphans#${poolId}`, sk: 'sightings' };
}
