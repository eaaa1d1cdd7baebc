import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** The files of one folder, by name. */
export type Image = Map<string, Buffer>;

export interface DiskCall {
  readonly kind: 'create' | 'write' | 'truncate' | 'sync' | 'rename' | 'remove';
  readonly path: string;
}

/** `short` takes half of a write and says so, as a disk that fills up does. */
type Fault = 'fail' | 'short' | undefined;

interface File {
  readonly fd: number;
  synced: Buffer;
}

const SECTOR = 512;
const NOTHING = Buffer.alloc(0);
const real = { ...fs };

/**
 * Stands between this process and the files directly in one folder, which SQLite also reaches through `node:fs`.
 * It knows what has been synced, so it can tell what a power cut would leave. Real syncs are skipped, for speed.
 */
export class WatchedDisk {
  /** Asked before each call that changes the disk. It may return a `Fault`. */
  onCall: (call: DiskCall) => unknown = () => {};
  /** A sync off the event loop ends when this does. */
  syncsWaitFor = Promise.resolve();
  readonly #folder: string;
  readonly #paths = new Map<number, string>();
  /** By inode. Each is kept open, so that no other file gets its number. */
  readonly #files = new Map<number, File>();
  #syncedNames: Map<string, File>;

  constructor(folder: string) {
    this.#folder = folder;
    this.#syncedNames = this.#names();
    for (const file of this.#files.values()) file.synced = contentsOf(file.fd);
    Object.assign(fs, this.#replacements());
    syncBuiltinESMExports();
    onTestFinished(() => this.stop());
  }

  stop(): void {
    for (const name of Object.keys(this.#replacements())) Reflect.set(fs, name, Reflect.get(real, name));
    syncBuiltinESMExports();
    for (const { fd } of this.#files.values()) real.closeSync(fd);
    this.#files.clear();
  }

  /** All that a power cut is sure to leave. */
  syncedImage(): Image {
    return new Map([...this.#syncedNames].map(([name, { synced }]) => [name, synced]));
  }

  /** What a kill would leave now, and what a power cut might: of what is not synced nothing, or any sectors. */
  crashImages(random: () => number): Image[] {
    const anySectors = (now: Buffer, synced: Buffer) => {
      const mixed = Buffer.from(now);
      for (let at = 0; at < now.length; at += SECTOR) {
        if (random() < 0.1)
          synced.subarray(at, at + SECTOR).copy(mixed.fill(0, at, Math.min(at + SECTOR, now.length)), at);
      }
      return mixed;
    };
    const ways: ((now: Buffer, synced: Buffer) => Buffer)[] = [
      (now) => now,
      (_, synced) => synced,
      (now, synced) => (random() < 0.5 ? now : synced),
      anySectors,
    ];
    return [this.#names(), this.#syncedNames].flatMap((names) =>
      ways.map((survivor) => {
        return new Map([...names].map(([name, { fd, synced }]) => [name, survivor(contentsOf(fd), synced)]));
      }),
    );
  }

  #names(): Map<string, File> {
    const files = real.readdirSync(this.#folder, { withFileTypes: true }).filter((entry) => entry.isFile());
    return new Map(
      files.map(({ name }) => {
        const path = join(this.#folder, name);
        const { ino } = real.statSync(path);
        const file = this.#files.get(ino) ?? { fd: real.openSync(path, 'r'), synced: NOTHING };
        this.#files.set(ino, file);
        return [name, file];
      }),
    );
  }

  /** Returns what to do when the sync has ended. It covers only what was written before it began. */
  #beginSync(fd: number): () => void {
    if (!this.#isWatched(this.#paths.get(fd))) return () => {};
    this.#ask('sync', this.#paths.get(fd));
    const names = this.#names();
    const file = this.#files.get(real.fstatSync(fd).ino);
    const contents = file && contentsOf(file.fd);
    return () => {
      if (file && contents) file.synced = contents;
      else this.#syncedNames = names;
    };
  }

  #isWatched(path: string | undefined): path is string {
    return path !== undefined && (path === this.#folder || dirname(path) === this.#folder);
  }

  #ask(kind: DiskCall['kind'], path: string | undefined): Fault {
    const fault = this.#isWatched(path) ? this.onCall({ kind, path }) : undefined;
    if (!fault) return undefined;
    if (fault === 'short' && kind === 'write') return fault;
    throw Object.assign(new Error(`ENOSPC: no space left on device, ${kind}`), { code: 'ENOSPC' });
  }

  #replacements() {
    return {
      openSync: (path: string, flags: string | number = 'r', mode?: number) => {
        if (this.#isWatched(String(path)) && !real.existsSync(path)) this.#ask('create', path);
        const fd = real.openSync(path, flags, mode);
        this.#paths.set(fd, String(path));
        return fd;
      },
      closeSync: (fd: number) => {
        this.#paths.delete(fd);
        real.closeSync(fd);
      },
      writeSync: (fd: number, ...rest: [Buffer, number, number, number]) => {
        if (this.#ask('write', this.#paths.get(fd))) rest[2] = Math.ceil(rest[2] / 2) - Number(rest[2] === 1);
        return real.writeSync(fd, ...rest);
      },
      ftruncateSync: (fd: number, length: number) => {
        this.#ask('truncate', this.#paths.get(fd));
        real.ftruncateSync(fd, length);
      },
      renameSync: (from: string, to: string) => {
        this.#ask('rename', from);
        real.renameSync(from, to);
      },
      unlinkSync: (path: string) => {
        this.#ask('remove', String(path));
        real.unlinkSync(path);
      },
      fsyncSync: (fd: number) => this.#beginSync(fd)(),
      fdatasync: (fd: number, done: (error: unknown) => void) => {
        const sync = async () => {
          const end = this.#beginSync(fd);
          await new Promise((resolve) => setImmediate(resolve));
          await this.syncsWaitFor;
          end();
        };
        sync().then(() => done(null), done);
      },
    };
  }
}

export function imageOf(folder: string): Image {
  const files = real.readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  return new Map(files.map(({ name }) => [name, real.readFileSync(join(folder, name))]));
}

/** In place of all that the folder holds. */
export function writeImage(folder: string, image: Image): void {
  real.rmSync(folder, { recursive: true, force: true });
  real.mkdirSync(folder);
  for (const [name, contents] of image) real.writeFileSync(join(folder, name), contents);
}

function contentsOf(fd: number): Buffer {
  const contents = Buffer.alloc(real.fstatSync(fd).size);
  real.readSync(fd, contents, 0, contents.length, 0);
  return contents;
}
