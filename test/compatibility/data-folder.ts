import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ClassicLevel } from 'classic-level';
import { writeStored } from '../../local/data-folder.ts';
import { type Embedded, startEmbedded } from '../../local/embedded.ts';
import { listen } from '../../local/simulators/connect.ts';
import { simulateCloud } from '../../local/simulators/registry.ts';
import { sleep } from '../support/virtual-time.ts';
import type { FolderSnapshot } from './fixtures.ts';

const FILES = ['format', 'token', 'secrets/greeting', 'last-commit'];

/** EC2, because its account does not depend on the endpoint's port, which differs in each run. */
export async function startCloudFor(dataDir: string) {
  const cloud = await simulateCloud('ec2', { bootSeconds: () => 1, deleteSeconds: 0 });
  const { url, close } = await listen(cloud);
  await writeStored(dataDir, 'credentials', 'cloud', cloud.credentials(url));
  return { cloud, close };
}

export async function request({ url, token }: Embedded, method: string, path: string, body?: unknown) {
  const reply = await fetch(url + path, {
    method,
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  });
  return JSON.parse(await reply.text());
}

/** Two machines hold an address each, and have sent a create that never arrived. */
export async function captureFolder(): Promise<FolderSnapshot> {
  const dataDir = await mkdtemp(join(tmpdir(), 'poolwright-fixture-'));
  const { cloud, close } = await startCloudFor(dataDir);
  try {
    await writeFile(join(dataDir, 'token'), 'not-a-secret');
    await writeStored(dataDir, 'secrets', 'greeting', 'hello');
    cloud.failNext('createVm', { lose: 'request', times: Infinity });
    const embedded = await startEmbedded({ dataDir, port: 0, sweepEveryMs: 60_000 });
    const { template, addressPrefix } = cloud.samples;
    await request(embedded, 'PUT', '/v1/pools/workers', {
      name: 'workers',
      credentials: 'cloud',
      replicas: 2,
      template: { ...template, addresses: `${addressPrefix}.10-${addressPrefix}.11`, userData: '<<SECRET:greeting>>' },
    });
    const haveBothSent = async () => {
      const { items } = await request(embedded, 'GET', '/v1/pools/workers/machines');
      return items.filter((machine: { lastError?: object }) => machine.lastError).length === 2;
    };
    while (!(await haveBothSent())) await sleep(100);
    await embedded.close();

    const files = await Promise.all(FILES.map(async (path) => [path, await readFile(join(dataDir, path), 'utf8')]));
    const sqlite = gzipSync(await readFile(join(dataDir, 'table.sqlite'))).toString('base64');
    return { files: Object.fromEntries(files), table: sqlite };
  } finally {
    await close();
    await rm(dataDir, { recursive: true });
  }
}

export async function restoreFolder({ files, table }: FolderSnapshot, dataDir: string): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dataDir, path)), { recursive: true });
    await writeFile(join(dataDir, path), text);
  }
  if (typeof table === 'string') {
    return writeFile(join(dataDir, 'table.sqlite'), gunzipSync(Buffer.from(table, 'base64')));
  }
  const database = new ClassicLevel<string, unknown>(join(dataDir, 'table'), { valueEncoding: 'json' });
  await database.batch(table.map(([key, value]) => ({ type: 'put', key, value })));
  await database.close();
}
