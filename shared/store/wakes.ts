import { HOUR, SECOND } from '../domain/duration.ts';
import { formatOf } from './formats/upgrades.ts';
import { type Key, type Table, ttlAfter } from './table.ts';

/** A request that is this overdue is taken for lost. */
const LOST_AFTER_MS = 15 * SECOND;

/** Remembers that a pool is about to be reconciled, so that a thousand requests become one message. */
export class WakeStore {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  /** True if no request that is due as soon is on its way, so the caller must send one. */
  request(poolId: string, dueAt: number): Promise<boolean> {
    return this.#table.put(
      { ...keyOf(poolId), format: formatOf('wake'), dueAt, ttl: ttlAfter(dueAt + HOUR) },
      {
        if: 'attribute_not_exists(#pk) OR #dueAt > :dueAt OR #dueAt < :lost',
        values: { dueAt, lost: Date.now() - LOST_AFTER_MS },
      },
    );
  }

  /** Called before the pool is read, so that whatever changes after that read asks anew. */
  async clear(poolId: string): Promise<void> {
    await this.#table.delete(keyOf(poolId));
  }
}

function keyOf(poolId: string): Key {
  return { pk: `wake#${poolId}`, sk: 'wake' };
}
