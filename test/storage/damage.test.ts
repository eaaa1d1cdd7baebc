import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { startEmbedded } from '../../local/embedded.ts';
import { DamagedTableError, openStoredTable } from '../../local/storage/stored-table.ts';
import { request } from '../compatibility/data-folder.ts';
import { seededRandom } from '../support/randomness.ts';
import { newFolder, reopen, stateOf, Writer } from './stage.ts';
import { imageOf, WatchedDisk, writeImage } from './watched-disk.ts';

type Damage = [how: string, contents: Buffer | undefined];

function* damagesTo(file: Buffer, places: readonly number[]): Iterable<Damage> {
  yield ['deleted', undefined];
  yield ['emptied', Buffer.alloc(0)];
  yield ['zeroed', Buffer.alloc(file.length)];
  yield ['with more at its end', Buffer.concat([file, Buffer.alloc(5000, 'x')])];
  for (const at of places.filter((it) => it < file.length)) {
    yield [`cut at ${at}`, file.subarray(0, at)];
    yield [`with a bit flipped at ${at}`, Buffer.from(file).fill(file.readUInt8(at) ^ (1 << (at % 8)), at, at + 1)];
    yield [`with zeros from ${at}`, Buffer.from(file).fill(0, at, Math.min(at + 512, file.length))];
  }
}

/** Every byte of the headers, the start of each page, and some anywhere. */
function placesIn({ length }: Buffer): number[] {
  const random = seededRandom(length);
  const count = (size: number, place: (index: number) => number) => Array.from({ length: size }, (_, it) => place(it));
  const pages = count(Math.ceil(length / 4096), (page) => page * 4096 + (page % 12));
  return [...new Set([...count(100, (at) => at), ...pages, ...count(60, () => Math.floor(random() * length))])];
}

/** While any folder is watched, no sync is real. */
const skipSyncs = () => new WatchedDisk(newFolder());

/** The folder at an earlier moment, as a kill leaves it, and after a clean stop. */
async function history() {
  const [folder, writer] = [newFolder(), new Writer()];
  skipSyncs();
  await writer.liveIn(folder, 2);
  const { table, close } = await openStoredTable(folder);
  await writer.write(table, 1);
  const earlier = imageOf(folder);
  await writer.write(table, 3);
  const killed = imageOf(folder);
  await close();
  return { folder, earlier, killed, stopped: imageOf(folder), state: writer.allowedStates[0] };
}

it.each(['killed', 'stopped'] as const)('finds every write or refuses, whatever befalls a file: %s', async (ending) => {
  const { folder, earlier, state, [ending]: image } = await history();
  const refusals = new Set<string>();

  for (const [name, file] of image) {
    const damages: Damage[] = [...damagesTo(file, placesIn(file)), ['as it was earlier', earlier.get(name)]];
    for (const [how, contents] of damages) {
      const others = [...image].filter(([other]) => other !== name);
      writeImage(folder, new Map(contents ? [...others, [name, contents]] : others));
      const found = await reopen(folder).then(stateOf, (error) =>
        error instanceof DamagedTableError ? 'refused' : error,
      );
      expect([state, 'refused'], `${name} ${how}`).toContain(found);
      if (found === 'refused') refusals.add(name);
    }
  }

  expect([...refusals]).toEqual(ending === 'killed' ? ['table.sqlite', 'table.sqlite-wal'] : ['table.sqlite']);
});

it('says how to go on from a log that was cut short, and is then a restored table', async () => {
  const { folder, killed, earlier } = await history();
  const { identity } = await reopen(folder);
  for (const name of ['table.sqlite', 'last-commit']) writeFileSync(join(folder, name), killed.get(name) ?? '');
  writeFileSync(join(folder, 'table.sqlite-wal'), earlier.get('table.sqlite-wal') ?? '');

  const advice = /lacks the last 3 of its \d+ commits.*`poolwright restore FILE`, or delete .*last-commit/;
  for (const _ of ['first', 'second']) await expect(reopen(folder)).rejects.toThrow(advice);
  rmSync(join(folder, 'last-commit'));

  expect((await reopen(folder)).identity).not.toEqual(identity);
});

describe('a table', () => {
  it('is another one under another path, as a clone of its volume is, and then stays that one', async () => {
    const parent = newFolder();
    const [first, second] = [join(parent, 'first'), join(parent, 'second')];
    writeImage(first, new Map());
    const { identity } = await reopen(first);
    expect((await reopen(first)).identity).toEqual(identity);

    renameSync(first, second);

    const moved = await reopen(second);
    expect(moved.identity).not.toEqual(identity);
    expect((await reopen(second)).identity).toEqual(moved.identity);
  });

  it('is another one when a copy is put back in its place', async () => {
    const [folder, copy] = [newFolder(), newFolder()];
    const { identity } = await reopen(folder);
    cpSync(folder, copy, { recursive: true, preserveTimestamps: true });
    const changedAt = (place: string) => Math.floor(statSync(join(place, 'placed')).ctimeMs);
    const before = changedAt(folder);

    // The file system's clock is coarse.
    while (changedAt(folder) === before) cpSync(copy, folder, { recursive: true, preserveTimestamps: true });

    expect((await reopen(folder)).identity).not.toEqual(identity);
  });
});

it('serves the same installation, or names the file, whatever befalls the files beside the table', async () => {
  const dataDir = newFolder();
  skipSyncs();
  const installationId = async () => {
    const embedded = await startEmbedded({ dataDir, port: 0, sweepEveryMs: 60_000 });
    return (await request(embedded, 'GET', '/v1/installation').finally(embedded.close)).id;
  };
  const id = await installationId();
  const names = readdirSync(dataDir, { recursive: true, encoding: 'utf8' }).filter((it) => it !== 'table.sqlite');
  const paths = names.map((name) => join(dataDir, name)).filter((path) => statSync(path).isFile());
  expect(id).toEqual(expect.any(String));
  expect(names).toEqual(expect.arrayContaining(['format', 'token', 'last-commit', 'lock/CURRENT']));

  for (const path of paths.filter(existsSync)) {
    const whole = readFileSync(path);
    for (const [how, contents] of damagesTo(whole, [1])) {
      if (contents) writeFileSync(path, contents);
      else rmSync(path, { force: true });
      const found = await installationId().catch((error) => (error.message.includes(path) ? 'named' : error));
      expect([id, 'named'], `${path} ${how}`).toContain(found);
      if (found === 'named') writeFileSync(path, whole);
    }
  }
});
