import { describe, expect, it } from 'vitest';
import type { Call } from '../support/calls.ts';
import { POOL_PATH, type QuickWorld, startQuickWorld, startSettledPool } from './small-pool.ts';

const provider = 'openstack';
const writesTo = (partition: string) => (call: Call) =>
  call.operation === 'PutItem' && JSON.stringify(call.input.Item).includes(`"pk":{"S":"${partition}`);

async function countBlueprints({ table }: QuickWorld) {
  return (await table.items()).filter(({ pk }) => pk.startsWith('blueprints#')).length;
}

describe('an event', () => {
  it.each(['before', 'after'] as const)('is logged exactly once if each sender dies %s delivering it', async (die) => {
    const world = await startQuickWorld({ provider });
    const tried = new Set<string>();
    world.intercept((call) => {
      const key = writesTo('events#')(call) && JSON.stringify(Reflect.get(call.input.Item as object, 'sk'));
      if (!key || tried.has(key)) return undefined;
      tried.add(key);
      return { die };
    });

    await world.pools.apply().catch(() => {});
    await world.sweepAfter(0, 60, 60, 60, 60);
    await world.pools.scale(0).catch(() => {});
    await world.sweepAfter(0, 60, 60, 60);

    const { items } = (await world.api('GET', `${POOL_PATH}/events`)).body;
    const types = items.map(({ type }: { type: string }) => type);
    expect(types.toSorted()).toEqual(['Adding', 'Created', 'Removing', 'Running', 'Scaled']);
  });

  it('has an id, an actor and its details as data', async () => {
    const { pools, events, vmOf } = await startSettledPool({ provider }, { replicas: 3 });

    await pools.scale(1);
    await pools.settle();

    expect(await events('Scaled')).toMatchObject([
      { id: expect.any(String), actor: { kind: 'user' }, data: { replicas: 1 } },
    ]);
    expect(await events('Removing')).toMatchObject([
      { machine: vmOf(1).name, actor: { name: 'planner' }, data: { ordinals: [1, 2], reason: 'scale-down' } },
    ]);
  });
});

describe('blueprints', () => {
  it('go when no kept revision and no machine has them, and the last good revision stays', async () => {
    const world = await startSettledPool({ provider }, { paused: false });
    const { api, pools, sweepAfter } = world;
    for (let edit = 0; edit < 15; edit++) await pools.apply({ paused: true, template: { userData: `edit ${edit}` } });
    expect(await countBlueprints(world)).toBe(16);

    await sweepAfter(60, 3600);

    const history = (await api('GET', `${POOL_PATH}/rollout/history`)).body.items;
    expect(history.map(({ revision }: { revision: number }) => revision)).toEqual([
      16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 1,
    ]);
    expect(await countBlueprints(world)).toBe(12);
    await api('POST', `${POOL_PATH}/rollout/undo?toRevision=1`);
    await api('PUT', `${POOL_PATH}/pause`, { body: { paused: false } });
    await pools.settle();
    expect(world.ordinals()).toEqual([1]);
  });

  it('go when the creation of their pool lost a race', async () => {
    const world = await startQuickWorld({ provider, latencyMs: { dynamodb: 5 } });

    await Promise.all([1, 2, 3].map(() => world.pools.apply({ replicas: 0 })));

    expect(await countBlueprints(world)).toBe(1);
  });

  it('go when the creation of their pool crashed', async () => {
    const world = await startQuickWorld({ provider });
    world.failNext(writesTo('pools"'), { die: 'before' });
    await world.pools.apply().catch(() => {});
    expect(await countBlueprints(world)).toBe(1);

    await world.sweepAfter(60, 3600);

    expect((await world.table.items()).filter(({ ttl }) => !ttl).map(({ pk }) => pk)).toEqual(['installation']);
  });
});

it('says which removals wait, why, and until when', async () => {
  const { api, cloud, pools, vmOf, sweepAfter } = await startSettledPool({ provider }, { replicas: 2 });
  cloud.tamper(vmOf(1).id, 'stopped');
  await sweepAfter(0);
  const lookAgainAt = new Date(Date.now() + 600_000).toISOString();
  expect((await pools.get()).status.blocked).toMatchObject([
    { machine: vmOf(1).name, gate: 'HealthTimeout', lookAgainAt },
  ]);

  await api('PUT', `${POOL_PATH}/pause`, { body: { paused: true } });
  await api('DELETE', `${POOL_PATH}/machines/${vmOf(2).name}`);

  expect((await pools.get()).status.blocked).toMatchObject([
    { reason: 'requested', gate: 'Paused' },
    { reason: 'unhealthy', gate: 'Paused' },
  ]);
});

it("takes a VM whose name is not its machine's key through a whole life", async () => {
  const world = await startQuickWorld({ provider, cluster: true });
  const { cloud, cluster, pools, table } = world;
  world.interceptMessages(({ queue }) => (queue === 'machine' && Date.now() < renamedAt ? { drop: true } : undefined));
  const renamedAt = Date.now() + 5000;
  await pools.apply({ timeouts: { orphanGrace: '1s' } });
  await world.advance(5);
  for (const item of (await table.items()).filter(({ pk }) => pk.startsWith('machines#'))) {
    await table.put({ ...item, data: JSON.stringify({ ...JSON.parse(String(item.data)), vmName: 'legacy-7' }) });
  }

  await world.sweepAfter(0, 60, 60, 60);
  expect(await pools.machines()).toMatchObject([{ phase: 'Running', nodeName: 'legacy-7' }]);
  expect(cloud.ledger.resources.map(({ name }) => name)).toEqual(['legacy-7', 'legacy-7']);
  await pools.deleteAndWait();

  expect([...cloud.ledger.resources, ...cluster.ledger.nodes, ...cluster.ledger.tokens]).toEqual([]);
});
