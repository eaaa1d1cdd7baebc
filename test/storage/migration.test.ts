import { cpSync, existsSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { expect, it, onTestFinished } from 'vitest';
import { readStoredTable, replaceStoredTable } from '../../local/storage/stored-table.ts';
import { restoreFolder } from '../compatibility/data-folder.ts';
import { folderOf } from '../compatibility/fixtures.ts';
import { seededRandom } from '../support/randomness.ts';
import { newFolder, reopen } from './stage.ts';
import { type Image, WatchedDisk, writeImage } from './watched-disk.ts';

const FIXTURE = folderOf('0.1.0');
const ENTRIES = FIXTURE.table as [string, unknown][];
const ITEMS = new Set(ENTRIES.filter(([key]) => key.startsWith('item-')).map(([, item]) => item));

const itemsIn = async (folder: string) => new Set((await reopen(folder)).rows.map(({ json }) => JSON.parse(json)));
const formatOf = (folder: string) => readFileSync(join(folder, 'format'), 'utf8').trim();

async function oldFolder() {
  const folder = newFolder();
  await restoreFolder(FIXTURE, folder);
  const placed = join(folder, 'table', 'PLACED');
  writeFileSync(placed, '');
  // What DescribeTable gave in that release.
  const arn = 'arn:aws:dynamodb:us-east-1:000000000000:table/poolwright';
  return { folder, identity: { arn, createdAt: Math.floor(statSync(placed).ctimeMs) } };
}

it('keeps every item and the identity, shuts 0.1.0 out, and sets its files aside', async () => {
  const { folder, identity } = await oldFolder();

  expect(await itemsIn(folder)).toEqual(ITEMS);

  expect(ITEMS.size).toBe(10);
  expect((await reopen(folder)).identity).toEqual(identity);
  expect(formatOf(folder)).toBe('2');
  expect(['table', 'table-0.1.0'].map((name) => existsSync(join(folder, name)))).toEqual([false, true]);
});

it('is finished by the next start, wherever it was cut off', async () => {
  let lastCall = 0;
  for (let calls = 0; lastCall <= calls; lastCall++) {
    const { folder, identity } = await oldFolder();
    const disk = new WatchedDisk(folder);
    calls = 0;
    disk.onCall = () => (calls++ >= lastCall ? 'fail' : undefined);
    await reopen(folder).catch(() => {});
    disk.onCall = () => {};

    // 0.1.0 may start again only while there is no new table that it would leave behind.
    if (formatOf(folder) === '1') expect(existsSync(join(folder, 'table.sqlite'))).toBe(false);
    expect(await itemsIn(folder), `cut off at call ${lastCall}`).toEqual(ITEMS);
    expect((await reopen(folder)).identity).toEqual(identity);
    disk.stop();
  }
  expect(lastCall).toBeGreaterThan(40);
});

it('survives a power cut at any moment', async () => {
  const [{ folder }, { folder: untouched }, afterwards] = [await oldFolder(), await oldFolder(), newFolder()];
  const [disk, random] = [new WatchedDisk(folder), seededRandom(1)];
  const crashes: { image: Image; hasOldTable: boolean }[] = [];
  disk.onCall = ({ kind }) => {
    const hasOldTable = existsSync(join(folder, 'table'));
    const images = kind === 'write' ? [] : [disk.syncedImage(), ...disk.crashImages(random).slice(2, 4)];
    crashes.push(...images.map((image) => ({ image, hasOldTable })));
  };
  await reopen(folder);

  for (const { image, hasOldTable } of crashes) {
    writeImage(afterwards, image);
    if (hasOldTable) cpSync(join(untouched, 'table'), join(afterwards, 'table'), { recursive: true });
    expect(await itemsIn(afterwards)).toEqual(ITEMS);
  }
  expect(new Set(crashes.map(({ hasOldTable }) => hasOldTable)).size).toBe(2);
});

it('is started neither by a backup nor under a server of 0.1.0 that still runs', async () => {
  const { folder } = await oldFolder();
  const backup = (await readStoredTable(folder)) ?? expect.fail('no table was read');
  const running = new ClassicLevel(join(folder, 'table'));
  await running.open();
  onTestFinished(() => running.close());

  await expect(reopen(folder)).rejects.toThrow('Another Poolwright is already running');
  await expect(replaceStoredTable(folder, backup)).rejects.toThrow('Another Poolwright is already running');

  expect(backup.rows).toHaveLength(ITEMS.size);
  expect(formatOf(folder)).toBe('1');
});

it('does not take an old table that it cannot open for an empty one', async () => {
  const { folder } = await oldFolder();
  truncateSync(join(folder, 'table', 'CURRENT'), 3);

  await expect(reopen(folder)).rejects.toThrow(/table cannot be used: Corruption.*poolwright restore/);

  expect(formatOf(folder)).toBe('1');
});
