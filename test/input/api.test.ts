import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MAX_BODY_BYTES, ROUTES, type Route } from '../../shared/domain/api/routes.ts';
import { FORMAT_VERSION } from '../../shared/domain/messages.ts';
import type { RequestOptions } from '../support/api.ts';
import { startWorld } from '../support/test-world.ts';
import { damaged, json, seeded, word } from './arbitraries.ts';
import { fullPool } from './full-pool.ts';

const BODIES: Record<string, object> = {
  scalePool: { replicas: 1 },
  pausePool: { paused: true },
  markMachine: { scaleDown: 'first' },
};

/** A pool with one machine, whose messages are then dropped, so that whatever is written is the API's doing. */
async function startStage() {
  const world = await startWorld({ provider: 'openstack', sweepEverySeconds: false, cloud: { bootSeconds: () => 1 } });
  await world.pools.applyAndSettle();
  await world.advance(60);
  world.interceptMessages(() => ({ drop: true }));
  const [{ name: machine = '' } = {}] = await world.pools.machines();

  /** Sends a request, and holds the reply to what the API promises of every one. */
  async function judge(method: string, path: string, options: RequestOptions) {
    const writes = world.table.writes();
    const { status, headers, body } = await world.api(method, path, options);
    expect(status).toBeLessThan(500);
    if (status >= 400) {
      expect(headers['content-type']).toBe('application/problem+json');
      expect(body).toMatchObject({ status, detail: expect.stringMatching(/\w/) });
      expect(world.table.writes()).toBe(writes);
    }
    return { status, detail: body.detail };
  }
  return { world, machine, judge };
}

it('never fails, and writes nothing when it refuses, whatever a path, query, header or body holds', async () => {
  const { machine, judge } = await startStage();
  const segment = fc.oneof(
    word.map((text) => text.replace(/[^!-~]|[?/]/g, '%')),
    word.map((text) => encodeURIComponent(Buffer.from(text).toString())),
  );
  const mostly = <Usual, Odd>(usual: Usual, odd: fc.Arbitrary<Odd>) =>
    fc.oneof({ weight: 3, arbitrary: fc.constant(usual) }, odd);
  const token = fc.oneof(word, fc.constantFrom('0', '9:', '0:x', ':', 'x'.repeat(300))).map((text) => {
    return Buffer.from(`v1:${text}`).toString('base64url');
  });

  const routes = Object.entries<Route>(ROUTES).filter(([name]) => name !== 'deletePool');
  const requests = fc.constantFrom(...routes).chain(([name, { method, path, query }]) => {
    const parameter = fc.oneof(word, ...Object.keys(query?.shape ?? {}).map((key) => fc.constant(key)));
    return fc.record({
      method: mostly(method, fc.constantFrom('GET', 'PUT', 'POST', 'PATCH', 'HEAD', 'OPTIONS', 'TRACE')),
      path: fc
        .tuple(mostly('workers', segment), mostly(machine, segment))
        .map(([pool, machine]) => path.replace('{pool}', () => pool).replace('{machine}', () => machine)),
      query: fc.array(fc.tuple(parameter, fc.oneof(word, token)), { maxLength: 1 }).map(Object.fromEntries),
      headers: mostly({}, fc.record({ 'if-match': word })),
      rawBody: fc.oneof(
        word,
        fc.oneof(json, damaged(BODIES[name] ?? { a: 1 })).map((it) => JSON.stringify(it)),
      ),
    });
  });

  const statuses = new Set<number>();
  const property = fc.asyncProperty(requests, async ({ method, path, ...options }) => {
    statuses.add((await judge(method, path, options)).status);
  });
  await fc.assert(property, seeded(300));
  expect([...statuses]).toEqual(expect.arrayContaining([200, 202, 400, 404, 412, 422]));
});

it('never fails on a damaged pool, and can read back each one that it takes', async () => {
  const { world, judge } = await startStage();
  const statuses = new Set<number>();

  const pools = damaged({ ...fullPool(world.cloud.samples), name: 'other' });
  const property = fc.asyncProperty(pools, async (body) => {
    const { status } = await judge('PUT', '/v1/pools/other', { body });
    statuses.add(status);
    if (status >= 400) return;
    const { spec } = await world.pools.get({ name: 'other' });
    const again = await world.api('PUT', '/v1/pools/other', { body: spec, query: { dryRun: true } });
    expect(again).toMatchObject({ status: 200, body: { changes: [] } });
  });
  await fc.assert(property, seeded(100));
  expect([...statuses].sort()).toEqual([200, 201, 422]);
});

it('refuses a body that is too large, too deep or too crowded, and says which', async () => {
  const { judge } = await startStage();
  const put = (rawBody: string) => judge('PUT', '/v1/pools/workers', { rawBody });
  const refusal = (status: number, detail: string) => ({ status, detail: expect.stringContaining(detail) });

  expect(await put(`"${'é'.repeat(MAX_BODY_BYTES / 2)}"`)).toEqual(refusal(413, '256 KiB'));
  expect(await put(`{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`)).toEqual(refusal(422, '32 deep'));
  expect(await put(`{"a":[${Array(100_000).fill(0)}]}`)).toEqual(refusal(422, '50000 values'));
  expect(await put('['.repeat(MAX_BODY_BYTES))).toEqual(refusal(400, 'JSON object'));
});

it('moves poison messages to the dead-letter queues, and handles the rest of their batch at once', async () => {
  const world = await startWorld({ provider: 'openstack', sweepEverySeconds: false, cloud: { bootSeconds: () => 1 } });
  const poisons = ['not JSON', 'null', '{}', JSON.stringify({ format: FORMAT_VERSION, pool: '../..', machine: 7 })];
  world.allowErrors('A message failed');

  for (const queue of ['pool', 'machine'] as const) {
    // Each real message is sent again in the midst of the poison.
    const stop = world.interceptMessages((delivery) => (delivery.queue === queue ? { drop: true } : undefined));
    await world.pools.apply({ name: queue });
    const { body } = await world.until(() => world.deliveries.find((it) => it.queue === queue && it.fault));
    stop();
    const batch = poisons.toSpliced(2, 0, JSON.stringify(body));
    for (const text of batch) await world.sendMessage(queue, text, { delaySeconds: 1 });

    await world.pools.settle({ name: queue, withinSeconds: 60 });
    const batches = world.invocations.map(({ event }) => (event as { Records?: { body: string }[] }).Records ?? []);
    expect(batches.map((records) => records.map((it) => it.body))).toContainEqual(batch);
    await world.advance(2 * 3600);
    expect((await world.deadLetters(queue)).sort()).toEqual(poisons.toSorted());
  }
});
