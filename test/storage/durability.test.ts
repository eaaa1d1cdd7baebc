import { crc32 } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DamagedTableError, openStoredTable, replaceStoredTable } from '../../local/storage/stored-table.ts';
import { seededRandom } from '../support/randomness.ts';
import { call, keyOf, newFolder, reopen, stateOf, Writer } from './stage.ts';
import { type DiskCall, type Image, imageOf, WatchedDisk, writeImage } from './watched-disk.ts';

/** Gathers what a crash could leave before each call that `isChosen`, with the states that would be right then. */
function watchCrashes(folder: string, allowedStates: () => string[], isChosen = (_: DiskCall) => true) {
  const disk = new WatchedDisk(folder);
  const random = seededRandom(1);
  const crashes = new Map<string, { image: Image; allowed: string[]; before: string }>();
  const note = (before: string) => {
    const allowed = allowedStates();
    for (const image of disk.crashImages(random)) {
      const files = [...image].filter(([name]) => !name.startsWith('.draft'));
      crashes.set(`${allowed} ${files.map(([name, bytes]) => name + crc32(bytes))}`, { image, allowed, before });
    }
  };
  disk.onCall = (it) => void (isChosen(it) && note(`${it.kind} ${it.path}`));
  return () => {
    note('the end');
    disk.onCall = () => {};
    return [...crashes.values()];
  };
}

describe('a crash', () => {
  it.each([
    { moment: 'any call to the disk', itemBytes: 1500, rounds: 3, atLeast: 150 },
    // SQLite copies its log into the file at 4 MB, and then writes over the log.
    { moment: 'any sync while the log wraps round', itemBytes: 300_000, rounds: 9, atLeast: 80, kind: 'sync' },
  ])('before $moment loses nothing that was acknowledged', async ({ itemBytes, rounds, atLeast, kind }) => {
    const [folder, afterwards, writer] = [newFolder(), newFolder(), new Writer(itemBytes)];
    const isChosen = (it: DiskCall) => !kind || (it.kind === kind && it.path.includes('sqlite'));
    const finish = watchCrashes(folder, () => writer.allowedStates, isChosen);
    await writer.liveIn(folder, rounds);
    const crashes = finish();

    for (const { image, allowed, before } of crashes) {
      writeImage(afterwards, image);
      expect(allowed, `before ${before}`).toContain(await reopen(afterwards).then(stateOf, String));
    }
    expect(crashes.length).toBeGreaterThan(atLeast);
  });

  it('in a restore leaves the old table, the new one, or a refusal that another restore ends', async () => {
    const [folder, afterwards, writer] = [newFolder(), newFolder(), new Writer()];
    const { table, close } = await openStoredTable(afterwards);
    await writer.write(table, 1);
    const backup = await table.contents();
    await writer.write(table, 2);
    // As a kill leaves it, with a log.
    writeImage(folder, imageOf(afterwards));
    await close();

    const finish = watchCrashes(folder, () => []);
    await replaceStoredTable(folder, backup);

    const outcomes = new Set();
    for (const { image } of finish()) {
      writeImage(afterwards, image);
      const found = await reopen(afterwards).then(stateOf, (error) => error.name);
      outcomes.add(found);
      await replaceStoredTable(afterwards, backup);
      expect(stateOf(await reopen(afterwards))).toBe(stateOf(backup));
    }
    expect(outcomes).toEqual(new Set([...writer.allowedStates, DamagedTableError.name, stateOf(backup)]));
  });
});

it.each([
  { fault: 'fail', isLasting: false },
  { fault: 'short', isLasting: false },
  { fault: 'fail', isLasting: true },
] as const)('keeps what it acknowledged when each call to the disk fails in turn: %o', async ({ fault, isLasting }) => {
  const [folder, afterwards] = [newFolder(), newFolder()];
  let refusals = 0;
  for (let failing = 0, calls = 0; failing <= calls; failing++) {
    writeImage(folder, new Map());
    const [disk, writer] = [new WatchedDisk(folder), new Writer()];
    calls = 0;
    disk.onCall = () => (calls++ === failing || (isLasting && calls > failing) ? fault : undefined);
    await writer.liveIn(folder, 2).catch((error) => {
      expect(error.message, `call ${failing}`).toMatch(/cannot be (opened|written)|no space left/);
      refusals++;
    });
    disk.onCall = () => {};

    writeImage(afterwards, disk.syncedImage());
    for (const place of [folder, afterwards]) {
      expect(writer.allowedStates, `call ${failing}`).toContain(await reopen(place).then(stateOf, String));
    }
    disk.stop();
  }
  expect(refusals).toBeGreaterThan(80);
});

async function openWatched() {
  const folder = newFolder();
  const disk = new WatchedDisk(folder);
  const stored = await openStoredTable(folder);
  onTestFinished(stored.close);
  return { ...stored, disk, put: (sk: string) => call(stored.table, 'PutItem', { Item: keyOf(sk) }) };
}

it('answers nothing more after one failed write, though the disk has room again', async () => {
  const { table, disk, put, failed } = await openWatched();
  await put('before');
  disk.onCall = () => {
    disk.onCall = () => {};
    return 'fail';
  };

  await expect(put('refused')).rejects.toThrow('cannot be written');

  expect((await failed).message).toMatch(/cannot be written: .* MiB free/);
  await expect(put('later')).rejects.toThrow('cannot be written');
  await expect(call(table, 'GetItem', { Key: keyOf('before') })).rejects.toThrow('cannot be written');
});

it('tells nobody of a write before it is on disk, and holds up no other item', async () => {
  const { table, disk, put } = await openWatched();
  let endSyncs = () => {};
  disk.syncsWaitFor = new Promise((resolve) => {
    endSyncs = resolve;
  });
  const answered: string[] = [];
  const replies = Object.entries({
    write: put('a'),
    read: call(table, 'GetItem', { Key: keyOf('a') }),
    refusal: call(table, 'PutItem', { Item: keyOf('a'), ConditionExpression: 'attribute_not_exists(pk)' }),
    query: call(table, 'Query', {
      KeyConditionExpression: 'pk = :p',
      ExpressionAttributeValues: { ':p': { S: 'test' } },
    }),
    backup: table.contents(),
    other: call(table, 'GetItem', { Key: keyOf('b') }),
  }).map(([name, reply]) => reply.then(() => answered.push(name)));

  for (let turn = 0; turn < 10; turn++) await new Promise((resolve) => setImmediate(resolve));
  const early = [...answered];
  endSyncs();
  await Promise.all(replies);

  expect(early).toEqual(['other']);
});

it('shares one sync among the writes that arrive together', async () => {
  const { disk, put } = await openWatched();
  let syncs = 0;
  disk.onCall = ({ kind }) => void (kind === 'sync' && syncs++);

  await Promise.all(Array.from({ length: 200 }, (_, index) => put(`item-${index}`)));

  expect(syncs).toBe(1);
});
