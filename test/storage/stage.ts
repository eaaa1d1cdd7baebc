import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { type Contents, TABLE_NAME, type Table } from '../../local/runtime/table.ts';
import { openStoredTable } from '../../local/storage/stored-table.ts';

export function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'poolwright-storage-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function call(table: Table, operation: string, input: object) {
  return table.serve({ service: 'dynamodb', operation, body: JSON.stringify({ TableName: TABLE_NAME, ...input }) });
}

export const keyOf = (sk: string) => ({ pk: { S: 'test' }, sk: { S: sk } });

/** Short enough to read in a failure. */
export function stateOf({ rows }: Pick<Contents, 'rows'>) {
  return rows.map(({ sk, json }) => `${sk}:${crc32(json)}`).join(' ');
}

/** What a start finds in the folder. */
export async function reopen(folder: string) {
  const { table, close } = await openStoredTable(folder);
  return table.contents().finally(close);
}

/** Rounds of writes that are sent together, with its own record of what the table must then hold. */
export class Writer {
  /** After each round that was sent. */
  readonly #states = [''];
  readonly #items = new Map<string, string>();
  readonly #itemBytes: number;
  #acknowledged = 0;

  constructor(itemBytes = 1500) {
    this.#itemBytes = itemBytes;
  }

  /** All that was acknowledged, with or without the whole of a round that was not. */
  get allowedStates() {
    return this.#states.slice(this.#acknowledged);
  }

  /** Each round adds an item, changes another twice, and deletes a third. */
  async write(table: Table, rounds: number) {
    for (let left = rounds; left > 0; left--) {
      const round = this.#states.length;
      const put = (sk: string, text: string) => {
        const Item = { ...keyOf(sk), data: { S: `${text} ü ${round} `.padEnd(this.#itemBytes, text) } };
        this.#items.set(sk, JSON.stringify(Item));
        return call(table, 'PutItem', { Item });
      };
      const doomed = `new-${round % 2 ? round - 2 : 0}`;
      this.#items.delete(doomed);
      const replies = [
        put(`new-${round}`, 'a'),
        put('changing', 'b'),
        put('changing', 'c'),
        call(table, 'DeleteItem', { Key: keyOf(doomed) }),
      ];
      const rows = [...this.#items.keys()]
        .sort()
        .map((sk) => ({ pk: 'test', sk, json: this.#items.get(sk) ?? '', bytes: 0 }));
      this.#states.push(stateOf({ rows }));
      // One put's reply is a promise about the whole round. The delete may have found nothing to do.
      const outcomes = Promise.allSettled(replies);
      await Promise.race(replies.slice(0, 3));
      this.#acknowledged = round;
      await outcomes;
    }
  }

  /** From an empty folder, through a restart, to a clean stop. */
  async liveIn(folder: string, rounds: number) {
    for (const _ of ['first start', 'restart']) {
      const { table, close } = await openStoredTable(folder);
      await this.write(table, rounds).finally(close);
    }
  }
}
