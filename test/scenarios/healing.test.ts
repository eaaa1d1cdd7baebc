import { describe, expect, it } from 'vitest';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { PAST_ANY_LAG_SECONDS, POOL_PATH, startQuickWorld, startSettledPool } from './small-pool.ts';

const timeouts = { health: '1m' };

describe.each(PROVIDER_NAMES)('on %s', (provider) => {
  it('replaces a VM that is gone at once, and a stopped or failed one after the health timeout', async () => {
    const { cloud, pools, sweepAfter, vmOf, ordinals, phases } = await startSettledPool({ provider }, { timeouts });

    cloud.tamper(vmOf(1).id, 'gone');
    await sweepAfter(PAST_ANY_LAG_SECONDS);
    await pools.settle();
    expect(ordinals()).toEqual([2]);

    cloud.tamper(vmOf(2).id, 'stopped');
    await sweepAfter(0, 59);
    expect(await phases()).toEqual({ Unhealthy: 1 });
    cloud.tamper(vmOf(2).id, 'failed');
    await sweepAfter(1);
    await pools.settle();

    expect(ordinals()).toEqual([3]);
    expect(cloud.ledger.resources.filter(({ name }) => !name.startsWith(vmOf(3).name))).toEqual([]);
  });

  it('takes no VM for gone that lists leave out, or that other credentials cannot see', async () => {
    const world = await startSettledPool({ provider }, { timeouts });
    const { cloud, sweepAfter } = world;

    cloud.settings.omitFromLists = () => true;
    await sweepAfter(PAST_ANY_LAG_SECONDS, 60);
    world.credentials.set('cloud', cloud.credentials(world.cloudUrl, { elsewhere: true }));
    world.recycle();
    await sweepAfter(60, 60);

    expect(await world.condition('CloudUnreachable')).toMatchObject({ reason: 'Unauthorized' });
    expect(await world.phases()).toEqual({ Running: 1 });
    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }]);
  });
});

it.each(['anexia', 'openstack'] as const)(
  'still heals on %s when the lists use up a small budget',
  async (provider) => {
    const world = await startSettledPool({ provider, callsPerSecond: 1 }, { replicas: 2 });

    for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, 'gone');
    await world.sweepAfter(PAST_ANY_LAG_SECONDS);
    await world.advance(30);
    await world.pools.settle();

    expect(world.ordinals()).toEqual([3, 4]);
  },
);

describe('pools that share a call budget', () => {
  async function startPools(count: number, damage: 'gone' | 'stopped', callsPerSecond?: number) {
    const world = await startQuickWorld({ provider: 'openstack', callsPerSecond });
    const names = Array.from({ length: count }, (_, index) => `pool${index}`);
    for (const name of names) await world.pools.applyAndSettle({ name });
    for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, damage);
    await world.advance(PAST_ANY_LAG_SECONDS);
    return { ...world, names };
  }

  it('are all looked at by one sweep, though their lists would not fit into it at once', async () => {
    const { pools, names, sweep, advance } = await startPools(20, 'stopped');

    await sweep();
    await advance(10);

    for (const name of names) expect((await pools.get({ name })).status.phases, name).toEqual({ Unhealthy: 1 });
  });

  it('take turns when it is too small for more than one a sweep', async () => {
    const { cloud, sweepAfter } = await startPools(3, 'gone', 1);

    await sweepAfter(...Array(30).fill(60));

    expect(cloud.ledger.vms).toHaveLength(3);
  });
});

describe('a node', () => {
  const inCluster = { provider: 'cloudstack', cluster: true } as const;

  it('is replaced although the cluster refuses to update another', async () => {
    const world = await startSettledPool(inCluster, { replicas: 2, timeouts });
    const { cluster, pools, sweepAfter, vmOf, ordinals, condition } = world;
    const isRefused = (url: unknown) => String(url).endsWith(vmOf(1).name);
    world.intercept(({ role, input }) => (role === 'patchNode' && isRefused(input.url) ? { status: 422 } : undefined));
    await pools.apply({ timeouts, node: { labels: { tier: 'gold' } } });

    cluster.setConditions(vmOf(2).name, { Ready: 'Unknown' });
    await sweepAfter(0, 60);
    await pools.settle();

    expect(ordinals()).toEqual([1, 3]);
    expect((await condition('NodesNotUpdated'))?.message).toContain(vmOf(1).name);
  });

  it('that recovers returns to Running, and gets at least half its time when it falls ill again', async () => {
    const { cluster, sweepAfter, vmOf, phases, events } = await startSettledPool(inCluster, { timeouts });
    const { name } = vmOf(1);

    cluster.setConditions(name, { Ready: 'False' });
    await sweepAfter(0, 50);
    expect(await phases()).toEqual({ Unhealthy: 1 });
    cluster.setConditions(name, { Ready: 'True' });
    await sweepAfter(5);
    expect(await phases()).toEqual({ Running: 1 });
    cluster.setConditions(name, { Ready: 'False' });
    await sweepAfter(5, 29);

    expect(await phases()).toEqual({ Unhealthy: 1 });
    expect([(await events('Unhealthy')).length, (await events('Recovered')).length]).toEqual([2, 1]);
  });

  it('that reports a bad condition, or has left the cluster, is replaced even if the whole pool is so', async () => {
    const { cluster, pools, sweepAfter, vmOf, ordinals } = await startSettledPool(inCluster, { replicas: 2, timeouts });

    cluster.setConditions(vmOf(1).name, { KernelDeadlock: 'True' });
    cluster.removeNode(vmOf(2).name);
    await sweepAfter(0, 60);
    await pools.settle();

    expect(ordinals()).toEqual([3, 4]);
    expect(cluster.ledger.nodes.map(({ name }) => name).sort()).toEqual([vmOf(3).name, vmOf(4).name]);
  });
});

describe('repair', () => {
  const provider = 'cloudstack';

  it('goes one machine at a time when told to', async () => {
    const fields = { replicas: 2, timeouts, repair: { maxConcurrent: 1 } };
    const { cloud, pools, sweepAfter, vmOf } = await startSettledPool({ provider }, fields);

    for (const { id } of cloud.ledger.vms) cloud.tamper(id, 'stopped');
    await sweepAfter(0, 60);
    await pools.settle();

    expect(vmOf(2).deleteRequestedAt).toBeGreaterThanOrEqual(vmOf(3).provisionedAt ?? Infinity);
  });

  it('holds while the cloud cannot be read, and then starts the timer again', async () => {
    const { cloud, sweepAfter, vmOf, phases, condition } = await startSettledPool({ provider }, { timeouts });
    cloud.tamper(vmOf(1).id, 'stopped');
    await sweepAfter(0, 50);

    const recover = cloud.failNext('*', { status: 503, times: Infinity });
    await sweepAfter(60, 60);
    expect(await condition('CloudUnreachable')).toBeDefined();
    recover();
    await sweepAfter(60, 59);

    expect(await condition('CloudUnreachable')).toBeUndefined();
    expect(await phases()).toEqual({ Unhealthy: 1 });
    await sweepAfter(1);
    expect(vmOf(1).deleteRequestedAt).toBeDefined();
  });

  it('holds while the pool is paused, even for a VM that is gone', async () => {
    const { api, cloud, pools, sweepAfter, vmOf, ordinals } = await startSettledPool({ provider }, {});
    await api('PUT', `${POOL_PATH}/pause`, { body: { paused: true } });

    cloud.tamper(vmOf(1).id, 'gone');
    await sweepAfter(PAST_ANY_LAG_SECONDS, 60);
    expect(ordinals()).toEqual([]);
    await api('PUT', `${POOL_PATH}/pause`, { body: { paused: false } });
    await pools.settle();

    expect(ordinals()).toEqual([2]);
  });
});

describe('keepFailed', () => {
  it('keeps three failed VMs outside the count, safe from orphan collection, until their time is up', async () => {
    const { cloud, pools, sweepAfter, phases } = await startQuickWorld({ provider: 'openstack' });
    const states = () => cloud.ledger.vms.map(({ state }) => state);
    cloud.failNextBoots(4);

    await pools.applyAndSettle({ keepFailed: '1h', timeouts: { orphanGrace: '1s' } });
    await sweepAfter(0, 3000);
    expect(states()).toEqual(['failed', 'failed', 'failed', 'running']);
    expect(await phases()).toEqual({ Failed: 3, Running: 1 });
    await sweepAfter(600);
    await pools.settle();

    expect(cloud.ledger.resources.map(({ kind }) => kind)).toEqual(['port', 'vm']);
    expect(states()).toEqual(['running']);
  });

  it('drains an unhealthy machine that it keeps, and lets it go with the pool', async () => {
    const fields = { keepFailed: '1h', timeouts };
    const world = await startSettledPool({ provider: 'cloudstack', cluster: true }, fields);
    const { cloud, cluster, pools } = world;
    const { name } = world.vmOf(1);
    const pod = cluster.addPod({ name: 'web', node: name });

    cluster.setConditions(name, { KernelDeadlock: 'True', DiskPressure: 'True' });
    await world.sweepAfter(0, 60);
    await pools.settle();
    expect(world.ordinals()).toEqual([1, 2]);
    expect(pod.evictedAt).toBeDefined();
    await pools.deleteAndWait();

    expect([cloud.ledger.resources, cluster.ledger.nodes]).toEqual([[], []]);
  });
});

describe('an execution that is stopped', () => {
  async function startAndStop({ isNoticed }: { isNoticed: boolean }) {
    const world = await startQuickWorld({ provider: 'ec2', cloud: { bootSeconds: () => 20 } });
    if (!isNoticed) world.intercept((call) => (call.function === 'notice' ? { die: 'before' } : undefined));
    await world.pools.apply();
    await world.advance(5);
    for (const { name } of world.executions.running()) world.executions.stop(name);
    await world.advance(60);
    return world;
  }

  it('is started again by its event, with no sweep', async () => {
    const { cloud, phases } = await startAndStop({ isNoticed: true });

    expect(await phases()).toEqual({ Running: 1 });
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
  });

  it('is started again by a sweep, with no event', async () => {
    const { cloud, pools, phases, sweep } = await startAndStop({ isNoticed: false });
    expect(await phases()).toEqual({ Creating: 1 });

    await sweep();
    await pools.settle();

    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
  });
});

describe('a spot interruption', () => {
  const spot = { template: { spot: true } };
  const warning = (providerId: string) => ({ type: 'interruption', provider: 'ec2', providerId });

  it('drains and replaces the machine on its warning, once, with no sweep', async () => {
    const world = await startSettledPool({ provider: 'ec2', cluster: true }, spot);
    const { id, name } = world.vmOf(1);
    const pod = world.cluster.addPod({ name: 'web', node: name });

    await world.invoke('notice', warning(`aws:///${id}`));
    await world.invoke('notice', warning(`aws:///${id}`));
    await world.pools.settle({ withinSeconds: 120 });

    expect(pod.evictedAt).toBeDefined();
    expect(world.ordinals()).toEqual([2]);
    expect(world.cloud.ledger.vmsEverCreated).toHaveLength(2);
  });

  it("of a stranger's instance changes nothing", async () => {
    const { cloud, invoke, table } = await startSettledPool({ provider: 'ec2' }, spot);
    const writes = table.writes();

    await invoke('notice', warning(cloud.plantVm({ name: 'stranger' }).providerId));

    expect(table.writes()).toBe(writes);
  });

  it('with no warning is caught by the next sweep, without waiting for the health timeout', async () => {
    const { cloud, pools, sweepAfter, vmOf, ordinals } = await startSettledPool({ provider: 'ec2' }, spot);

    Object.assign(vmOf(1), { ending: 'spot' });
    cloud.tamper(vmOf(1).id, 'gone');
    await sweepAfter(PAST_ANY_LAG_SECONDS);
    await pools.settle({ withinSeconds: 60 });

    expect(ordinals()).toEqual([2]);
  });
});
