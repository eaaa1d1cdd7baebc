import { describe, expect, it } from 'vitest';
import type { Item } from '../support/test-table.ts';
import { PAST_ANY_LAG_SECONDS, POOL_PATH, type QuickWorld, startSettledPool } from './small-pool.ts';

const timeouts = { orphanGrace: '1m' };
const DAMAGES = {
  'is not JSON': () => 'garbage',
  'has a field of the wrong type': (data: string) => JSON.stringify({ ...JSON.parse(data), createdAt: 'yesterday' }),
};

async function damage(
  { table, recycle, allowErrors }: QuickWorld,
  isIt: (item: Item) => boolean,
  how = DAMAGES['is not JSON'],
) {
  const item = (await table.items()).find(isIt) as Item;
  allowErrors('is damaged');
  await table.put({ ...item, data: how(String(item.data)) });
  recycle();
  return item;
}

describe.each(Object.entries(DAMAGES))('a pool record that %s', (_, how) => {
  async function startDamaged() {
    const world = await startSettledPool({ provider: 'openstack' }, { name: 'broken', replicas: 2 });
    await world.pools.applyAndSettle();
    await damage(world, ({ pk, sk }) => pk === 'pools' && sk === 'broken', how);
    const vmsOf = (pool: string) => world.cloud.ledger.vms.filter(({ name }) => name.startsWith(pool));
    return { ...world, vmsOf };
  }

  it('keeps its VMs, is named in the list, and lets other pools heal', async () => {
    const { api, cloud, pools, vmsOf, sweepAfter } = await startDamaged();
    for (const { id } of vmsOf('workers')) cloud.tamper(id, 'gone');

    await sweepAfter(PAST_ANY_LAG_SECONDS, 3600);
    await pools.settle();

    expect([vmsOf('workers').length, vmsOf('broken').length]).toEqual([1, 2]);
    expect(await api('GET', '/v1/pools')).toMatchObject({
      status: 200,
      body: {
        items: [{ name: 'workers' }],
        unreadable: [{ name: 'broken', message: expect.stringContaining('pools broken') }],
      },
    });
  });

  it('can be deleted by force, with its VMs', async () => {
    const { cloud, pools } = await startDamaged();

    await pools.deleteAndWait({ name: 'broken', force: true });

    expect(cloud.ledger.resources.filter(({ name }) => name.startsWith('broken'))).toEqual([]);
    expect(cloud.ledger.vms).toHaveLength(1);
  });

  it('gives its events new ids once it is deleted by force', async () => {
    const { pools, table } = await startDamaged();

    await pools.deleteAndWait({ name: 'broken', force: true });

    const log = (await table.items()).filter(({ pk }) => pk.startsWith('events#broken'));
    const ids = log.map(({ data }) => JSON.parse(String(data)).id);
    expect(ids).toEqual([...new Set(ids)]);
  });
});

describe('a machine record that cannot be read', () => {
  async function startDamaged() {
    const world = await startSettledPool({ provider: 'openstack' }, { replicas: 2, timeouts });
    const record = await damage(world, ({ pk, sk }) => pk.startsWith('machines#') && Number(sk) === 1);
    return { ...world, record };
  }

  it('still counts, keeps its VM, is named, and lets the rest of its pool heal', async () => {
    const { api, cloud, vmOf, ordinals, sweepAfter, condition } = await startDamaged();
    cloud.tamper(vmOf(2).id, 'gone');

    await sweepAfter(PAST_ANY_LAG_SECONDS, 60, 3600, 60);

    expect(ordinals()).toEqual([1, 3]);
    expect((await condition('RecordUnreadable'))?.message).toContain(vmOf(1).name);
    expect((await api('GET', `${POOL_PATH}/machines`)).body).toMatchObject({ unreadable: [{ name: vmOf(1).name }] });
  });

  it('holds the deletion of its pool until it is mended', async () => {
    const { cloud, pools, table, record, ordinals, sweepAfter } = await startDamaged();

    await pools.delete();
    await sweepAfter(60, 3600);
    expect(ordinals()).toEqual([1]);
    await table.put(record);
    await sweepAfter(60, 60);

    expect(cloud.ledger.resources).toEqual([]);
  });

  it('is replaced when a person deletes it by force, and its VM is collected', async () => {
    const { api, cloud, pools, vmOf, ordinals, sweepAfter } = await startDamaged();

    expect(await api('DELETE', `${POOL_PATH}/machines/${vmOf(1).name}?force`)).toMatchObject({ status: 202 });
    await pools.settle();
    await sweepAfter(0, 60, 60, 60);

    expect(ordinals()).toEqual([2, 3]);
    expect(cloud.ledger.resources).toHaveLength(4);
  });
});

it('reads and deletes a pool whose stored values would be refused as input today', async () => {
  const world = await startSettledPool({ provider: 'openstack' }, {});
  const rewrite = (change: (data: Record<string, object>) => object) => (data: string) => {
    const parsed = JSON.parse(data);
    return JSON.stringify({ ...parsed, ...change(parsed) });
  };
  await damage(
    world,
    ({ pk }) => pk === 'pools',
    rewrite((it) => ({ settings: { ...it.settings, maxInFlight: 9999 } })),
  );
  const longName = 'k'.repeat(2000);
  await damage(
    world,
    ({ pk }) => pk.startsWith('blueprints#'),
    rewrite((it) => ({ template: { ...it.template, image: longName } })),
  );

  expect((await world.pools.get()).spec.maxInFlight).toBe(9999);
  await world.pools.deleteAndWait();

  expect(world.cloud.ledger.resources).toEqual([]);
});
