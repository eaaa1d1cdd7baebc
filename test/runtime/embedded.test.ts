import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  deleteStored,
  FOLDER_FORMAT,
  findServer,
  listStored,
  readStored,
  writeStored,
} from '../../local/data-folder.ts';
import { startEmbedded } from '../../local/embedded.ts';
import { listen } from '../../local/simulators/connect.ts';
import { simulateCloud } from '../../local/simulators/registry.ts';
import { MAX_BODY_BYTES } from '../../shared/domain/api/routes.ts';
import { nodeTransport } from '../../shared/http/node-transport.ts';

const PATIENTLY = { timeout: 90_000, interval: 200 };

async function newFolder() {
  const parent = await mkdtemp(join(tmpdir(), 'poolwright-embedded-'));
  onTestFinished(() => rm(parent, { recursive: true, force: true }));
  return join(parent, 'data');
}

async function start(dataDir: string) {
  const embedded = await startEmbedded({ dataDir, port: 0, sweepEveryMs: 60_000 });
  onTestFinished(embedded.close, 60_000);
  return embedded;
}

function spawnServer(dataDir: string) {
  const child = spawn(process.execPath, ['--import', 'tsx', join(import.meta.dirname, 'embedded-process.ts'), dataDir]);
  const [exited, complaints] = [once(child, 'exit'), text(child.stderr)];
  onTestFinished(async () => void (child.kill('SIGKILL') && (await exited)));
  const failed = exited.then(async () => Promise.reject(new Error(await complaints)));
  return { child, exited, ready: Promise.race([once(child.stdout, 'data'), failed]) };
}

async function call(dataDir: string, method: string, path: string, body?: unknown, headers = {}) {
  const server = await findServer(dataDir);
  const reply = await nodeTransport({
    method,
    url: `${server?.url}${path}`,
    headers: { authorization: `Bearer ${server?.token}`, 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
    timeoutMs: 60_000,
  });
  return { ...reply, body: JSON.parse(reply.body) };
}

async function startCloud(dataDir: string) {
  const cloud = await simulateCloud('openstack', { bootSeconds: () => 2, deleteSeconds: 0 });
  const listener = await listen(cloud);
  onTestFinished(listener.close);
  await writeStored(dataDir, 'credentials', 'cloud', cloud.credentials(listener.url));
  const pool = { name: 'workers', credentials: 'cloud', template: cloud.samples.template, replicas: 3 };
  const isSettled = async () => (await call(dataDir, 'GET', '/v1/pools/workers')).body.status.settled;
  return { cloud, pool, settle: () => expect.poll(isSettled, PATIENTLY).toBe(true) };
}

describe('the API', () => {
  it('refuses a wrong token, Host or Origin and a large body, as problems', async () => {
    const dataDir = await newFolder();
    const { url, token } = await start(dataDir);
    const refusals = [
      [401, { authorization: '' }],
      [401, { authorization: token }],
      [401, { authorization: `Bearer ${token.slice(1)}` }],
      [403, { host: 'elsewhere.test' }],
      [403, { host: '127.0.0.1.elsewhere.test' }],
      [403, { origin: 'http://elsewhere.test' }],
      [403, { origin: 'null' }],
      [413, {}, 'x'.repeat(8 * MAX_BODY_BYTES)],
    ] as const;

    for (const [status, headers, body] of refusals) {
      expect(await call(dataDir, 'POST', '/v1/sweep', body, headers)).toMatchObject({
        status,
        headers: { 'content-type': 'application/problem+json' },
        body: { status, detail: expect.any(String) },
      });
    }
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(await call(dataDir, 'POST', '/v1/sweep', undefined, { origin: url })).toMatchObject({ status: 202 });
  });

  it('takes a pool from 0 to 3 to 0', async () => {
    const dataDir = await newFolder();
    const { cloud, pool, settle } = await startCloud(dataDir);
    await start(dataDir);

    expect(await call(dataDir, 'PUT', '/v1/pools/workers', pool)).toMatchObject({ status: 201 });
    await settle();
    expect(cloud.ledger.vms.map(({ state }) => state)).toEqual(['running', 'running', 'running']);
    await call(dataDir, 'PUT', '/v1/pools/workers/scale', { replicas: 0 });
    await settle();

    expect(cloud.ledger.resources).toEqual([]);
  });
});

describe('the data folder', () => {
  it('is private, and keeps its token across restarts', async () => {
    const dataDir = await newFolder();
    await writeStored(dataDir, 'secrets', 'a', 'text');
    const first = await start(dataDir);
    await first.close();
    expect(await findServer(dataDir)).toBeUndefined();

    const { url, token } = await start(dataDir);

    expect(token).toBe(first.token);
    expect(await findServer(dataDir)).toEqual({ url, token });
    for (const name of ['.', ...(await readdir(dataDir, { recursive: true }))]) {
      const entry = await stat(join(dataDir, name));
      expect([name, entry.mode & 0o777]).toEqual([name, entry.isDirectory() ? 0o700 : 0o600]);
    }
  });

  it('is refused, and left as it is, if a newer release wrote it', async () => {
    const dataDir = await newFolder();
    await writeStored(dataDir, 'secrets', 'a', 'text');
    await writeFile(join(dataDir, 'format'), `${FOLDER_FORMAT + 1}`);

    await expect(start(dataDir)).rejects.toThrow('Upgrade Poolwright');

    expect((await readdir(dataDir)).sort()).toEqual(['.gitignore', 'format', 'secrets']);
    expect(await readFile(join(dataDir, 'format'), 'utf8')).toBe(`${FOLDER_FORMAT + 1}`);
  });

  it('stores, lists and deletes by names that cannot leave it', async () => {
    const dataDir = await newFolder();
    await writeStored(dataDir, 'credentials', 'b', 'old');
    await writeStored(dataDir, 'credentials', 'b', 'new\n');
    await writeStored(dataDir, 'credentials', 'a', 'other');

    expect(await readStored(dataDir, 'credentials', 'b')).toBe('new\n');
    expect(await listStored(dataDir, 'credentials')).toEqual(['a', 'b']);
    expect(await listStored(dataDir, 'secrets')).toEqual([]);
    expect(await deleteStored(dataDir, 'credentials', 'a')).toBe(true);
    expect(await deleteStored(dataDir, 'credentials', 'a')).toBe(false);
    await expect(readStored(dataDir, 'secrets', '../credentials/b')).rejects.toThrow('must be at most 64 letters');
  });
});

it('refuses a second server, carries on after SIGKILL, and lets its process end once closed', async () => {
  const dataDir = await newFolder();
  const { cloud, pool, settle } = await startCloud(dataDir);
  const first = spawnServer(dataDir);
  await first.ready;
  await expect(start(dataDir)).rejects.toThrow(`already running on ${dataDir}, at ${(await findServer(dataDir))?.url}`);

  await call(dataDir, 'PUT', '/v1/pools/workers', pool);
  // Killed between storing an intent and sending its create, it would rightly wait minutes for that VM.
  await expect.poll(() => cloud.ledger.vms.length, PATIENTLY).toBe(3);
  first.child.kill('SIGKILL');
  await first.exited;
  expect(await findServer(dataDir)).toBeUndefined();

  const second = spawnServer(dataDir);
  await second.ready;
  await settle();
  expect(cloud.ledger.vmsEverCreated).toHaveLength(3);

  second.child.kill('SIGTERM');
  expect(await second.exited).toEqual([0, null]);
});

describe('a data folder', () => {
  it('is the same table after a restart, and a restored one once it has been copied', async () => {
    const [dataDir, copy] = [await newFolder(), await newFolder()];
    const installationIn = async (folder: string) => {
      const embedded = await start(folder);
      const { body } = await call(folder, 'GET', '/v1/installation');
      await embedded.close();
      return body;
    };
    const { id } = await installationIn(dataDir);

    await cp(dataDir, copy, { recursive: true, preserveTimestamps: true });

    expect(await installationIn(dataDir)).toEqual({ id, restored: false });
    expect(await installationIn(copy)).toEqual({ id, restored: true, afterConfirmation: [] });
  });
});
