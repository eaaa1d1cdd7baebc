import { closeSync, existsSync, fdatasync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import sqlite from 'node-sqlite3-wasm';
import * as z from 'zod';
import type { Change } from '../dynamodb/operations.ts';
import { type Row, rowOf } from '../dynamodb/rows.ts';
import { identitySchema } from '../runtime/table.ts';
import { syncFolder } from './files.ts';
import { seal, unseal } from './seal.ts';

const headerSchema = z.object({
  /** Rises by one with each commit. */
  commit: z.int(),
  identity: identitySchema,
  /** Where the table last ran. */
  place: z.string(),
});
export type Header = z.infer<typeof headerSchema>;

/** SQLite checks a file's structure but not its contents, so the header has the sum of the rows' checksums. */
const storedHeaderSchema = headerSchema.extend({ checksum: z.int() });
const storedRowSchema = z.object({ key: z.string(), json: z.string() });

const SCHEMA = `
  CREATE TABLE header (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
  CREATE TABLE items (key TEXT PRIMARY KEY, json TEXT NOT NULL);`;

/**
 * The table's rows in a SQLite file with a write-ahead log. Whoever opens one must hold the data folder's lock.
 * SQLite runs as WebAssembly, so it installs wherever Node does, and tests can fail each of its writes.
 */
export class TableFile {
  readonly #path: string;
  readonly #database: sqlite.Database;
  readonly #statements = new Map<string, sqlite.Statement>();
  #checksum = 0;
  #log: number | undefined;

  private constructor(path: string) {
    // This build of SQLite locks a file by making a folder beside it, which a kill leaves behind.
    rmSync(`${path}.lock`, { recursive: true, force: true });
    this.#path = path;
    this.#database = new sqlite.Database(path);
  }

  /** Makes a whole file that is on disk, in place of whatever a crash left at that path. */
  static create(path: string, header: Header, rows: readonly Row[]): void {
    for (const suffix of ['', '-wal', '-journal']) rmSync(path + suffix, { force: true });
    const file = new TableFile(path);
    try {
      file.#database.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; BEGIN; ${SCHEMA} COMMIT;`);
      file.#write(
        header,
        rows.map((row) => ({ ...row, before: undefined, after: row })),
      );
      file.#useLog();
    } finally {
      file.close();
    }
  }

  /** Reads and checks all of it, and throws if anything is amiss. */
  static open(path: string): { file: TableFile; header: Header; rows: Row[] } {
    if (!existsSync(path)) throw new Error('it is missing');
    const file = new TableFile(path);
    try {
      return { file, ...file.#read() };
    } catch (error) {
      file.close();
      throw error;
    }
  }

  /**
   * All or nothing, and on disk when it resolves. `synchronous = FULL` would make the same sync of the log, but block
   * the event loop for it.
   */
  async commit(header: Header, changes: readonly Change[]): Promise<void> {
    this.#write(header, changes);
    if (this.#log === undefined) {
      this.#log = openSync(`${this.#path}-wal`, 'r+');
      syncFolder(dirname(this.#path));
    }
    const log = this.#log;
    await new Promise<void>((resolve, reject) => fdatasync(log, (error) => (error ? reject(error) : resolve())));
  }

  /** Writes the log into the file anew. After a failed sync, the kernel may show a log that never reached the disk. */
  checkpoint(): void {
    this.#database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  }

  close(): void {
    if (this.#log !== undefined) closeSync(this.#log);
    for (const statement of this.#statements.values()) {
      try {
        statement.finalize();
      } catch {
        // It only repeats the error of the statement's last run.
      }
    }
    this.#database.close();
  }

  #read(): { header: Header; rows: Row[] } {
    this.#database.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL');
    const verdict = this.#database.get('PRAGMA integrity_check(1)')?.integrity_check;
    if (verdict !== 'ok') throw new Error(`SQLite reports: ${String(verdict).replaceAll('\n', ' ')}`);

    const stored = unseal(storedHeaderSchema, this.#database.get('SELECT json FROM header')?.json);
    const items = z.array(storedRowSchema).safeParse(this.#database.all('SELECT * FROM items ORDER BY key')).data;
    for (const { key, json } of items ?? []) this.#checksum = (this.#checksum + checksumOf(key, json)) >>> 0;
    if (!stored || !items || stored.checksum !== this.#checksum) throw new Error('its checksum is wrong');
    this.#useLog();
    // One wrong bit in SQLite's own header makes the file read-only.
    this.#database.exec('BEGIN IMMEDIATE; DELETE FROM header WHERE 0; ROLLBACK');
    return { header: stored, rows: items.map(({ json }) => rowOf(JSON.parse(json), json)) };
  }

  #useLog(): void {
    const [result] = this.#database.all('PRAGMA journal_mode = WAL');
    if (result?.journal_mode !== 'wal') throw new Error('SQLite cannot keep a write-ahead log');
  }

  #write(header: Header, changes: readonly Change[]): void {
    this.#run('BEGIN');
    for (const { pk, sk, before, after } of changes) {
      const key = JSON.stringify([pk, sk]);
      if (after) this.#run('INSERT INTO items VALUES (?, ?) ON CONFLICT DO UPDATE SET json = ?2', key, after.json);
      else this.#run('DELETE FROM items WHERE key = ?', key);
      this.#checksum = (this.#checksum - checksumOf(key, before?.json) + checksumOf(key, after?.json)) >>> 0;
    }
    this.#run('REPLACE INTO header VALUES (1, ?)', seal({ ...header, checksum: this.#checksum }));
    this.#run('COMMIT');
  }

  #run(sql: string, ...values: string[]): void {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    statement.run(values);
  }
}

function checksumOf(key: string, json: string | undefined): number {
  return json === undefined ? 0 : crc32(json, crc32(key));
}
