import * as z from 'zod';
import { HOUR, MINUTE } from '../domain/duration.ts';
import { Memory } from '../http/memory.ts';
import { fingerprint, randomId } from './ids.ts';
import { Records, type Stored } from './records.ts';
import type { Table } from './table.ts';

const installationSchema = z.object({ id: z.string(), table: z.string() });
type Installation = z.infer<typeof installationSchema>;

const KEY = { pk: 'installation', sk: 'installation' };

/** The id that marks this installation's resources. It lives in the table, so an empty table owns nothing. */
export class InstallationStore {
  readonly #table: Table;
  readonly #records: Records<Installation>;
  readonly #memory = new Memory();

  constructor(table: Table) {
    this.#table = table;
    this.#records = new Records(table, installationSchema, 'installation');
  }

  id(): Promise<string> {
    const load = async (): Promise<string> => (await this.#read()).id;
    return this.#memory.recall('id', load, () => HOUR);
  }

  /** A fingerprint of the table in use. */
  table(): Promise<string> {
    const load = async (): Promise<string> => fingerprint(await this.#table.identity());
    return this.#memory.recall('table', load, () => MINUTE / 2);
  }

  /** A table restored from a backup lacks the newer machines, whose VMs would look like orphans. */
  async isRestored(): Promise<boolean> {
    return (await this.#read()).table !== (await this.table());
  }

  async confirmRestore(): Promise<void> {
    const table = await this.table();
    await this.#records.modify(KEY, await this.#read(), (installation) => ({ ...installation, table }));
  }

  async #read(): Promise<Stored<Installation>> {
    const known = await this.#records.get(KEY);
    if (known) return known;
    return (await this.#records.insert(KEY, { id: randomId(12), table: await this.table() })) ?? this.#read();
  }
}
