import { closeSync, existsSync, openSync, readFileSync, writeSync } from 'node:fs';
import * as z from 'zod';
import { replaceFile } from './files.ts';
import { seal, unseal } from './seal.ts';

/**
 * The number of the last commit that was acknowledged, in a file of its own. SQLite takes a log that was cut short for
 * one that a crash interrupted, and opens on an older state without a word. This file tells the two apart.
 * It needs no sync of its own: a power cut can only leave it behind the table, which is harmless.
 */
export class LastCommit {
  readonly #file: number;

  constructor(path: string, commit: number) {
    LastCommit.write(path, commit);
    this.#file = openSync(path, 'r+');
  }

  static write(path: string, commit: number): void {
    replaceFile(path, seal(commit));
  }

  /** Undefined if the file is missing or damaged. */
  static read(path: string): number | undefined {
    return existsSync(path) ? unseal(z.int(), readFileSync(path, 'utf8')) : undefined;
  }

  /** In place, since a higher number is never shorter. */
  advance(commit: number): void {
    const bytes = Buffer.from(seal(commit));
    if (writeSync(this.#file, bytes, 0, bytes.length, 0) < bytes.length) throw new Error('the disk took half a write');
  }

  close(): void {
    closeSync(this.#file);
  }
}
