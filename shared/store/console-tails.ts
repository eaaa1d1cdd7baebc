import * as z from 'zod';
import { DAY } from '../domain/duration.ts';
import { Records } from './records.ts';
import type { Key, Table } from './table.ts';

const consoleTailSchema = z.object({
  readAt: z.number(),
  lines: z.array(z.string()),
  /** Why there are no lines, if the console could not be read. */
  error: z.string().optional(),
});
export type ConsoleTail = z.infer<typeof consoleTailSchema>;

/** A machine is shown for a day after its deletion, which can itself take a while. */
const RETENTION_MS = 2 * DAY;

/** The last console lines of machines that failed. Records are read by the thousand, so these lie apart from them. */
export class ConsoleTailStore {
  readonly #records: Records<ConsoleTail>;

  constructor(table: Table) {
    this.#records = new Records(table, consoleTailSchema, 'consoleTail');
  }

  get(machine: string): Promise<ConsoleTail | undefined> {
    return this.#records.get(keyOf(machine));
  }

  async keep(machine: string, tail: ConsoleTail): Promise<void> {
    await this.#records.insert(keyOf(machine), tail, tail.readAt + RETENTION_MS);
  }
}

function keyOf(machine: string): Key {
  return { pk: `console#${machine}`, sk: 'tail' };
}
