import { describe, expect, it } from 'vitest';
import { blueprintSchema } from '../../shared/domain/blueprint.ts';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import type { Call } from '../support/calls.ts';
import { POOL_PATH, startQuickWorld, startSettledPool, watchExtremes } from './small-pool.ts';

// Ways in which machine controllers are known to lose, leak or wrongly delete VMs.

const WITH_FIXED_ADDRESSES = ['azure', 'cloudstack', 'ec2', 'openstack'] as const;
const WITH_INITIALIZATION = ['anexia', 'cloudstack', 'ec2', 'openstack'] as const;
const WITH_PART_BEFORE_VM = ['azure', 'openstack'] as const;

describe.each(PROVIDER_NAMES)('creating on %s', (provider) => {
  it('makes one VM though three invocations in a row die before storing its id', async () => {
    const { cloud, pools, failNext, invocations } = await startQuickWorld({ provider });
    const meetsTheVm = ({ function: name, role = '' }: Call) =>
      name === 'create' && (role === 'createVm' || (cloud.ledger.vms.length > 0 && /Vms?$/.test(role)));
    failNext(meetsTheVm, { die: 'after', times: 3 });

    await pools.applyAndSettle();

    expect(invocations.filter(({ outcome }) => outcome === 'died')).toHaveLength(3);
    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }]);
  });

  it('removes the VM that a failed create leaves behind, though the delete too replies with an error', async () => {
    const { cloud, pools, vmOf } = await startQuickWorld({ provider });
    cloud.failNextBoots(1);
    cloud.failNext('deleteVm', { status: 500, afterEffect: true });

    await pools.applyAndSettle();

    expect(vmOf(1)).toMatchObject({ failure: 'error', state: 'gone' });
    expect(cloud.ledger.resources.filter(({ name }) => name.startsWith(vmOf(1).name))).toEqual([]);
  });

  it('leaves alone a VM that sweeps see before its record has the id', async () => {
    const { cloud, pools, failNext, until, sweepAfter, events } = await startQuickWorld({ provider });
    failNext({ role: 'createVm' }, { delaySeconds: 8, afterEffect: true });
    await pools.apply({ timeouts: { orphanGrace: '1s' } });
    await until(() => cloud.ledger.vms.length);

    await sweepAfter(0, 2, 2);
    expect(await pools.machines()).toMatchObject([{ phase: 'Creating' }]);
    await pools.settle();

    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }]);
    expect(await events('OrphanFound')).toEqual([]);
  });

  it('brings five machines up through a limit of two calls a second that nobody declared', async () => {
    const { cloud, pools } = await startQuickWorld({ provider, cloud: { callsPerSecond: 2 } });

    await pools.applyAndSettle({ replicas: 5, timeouts: { creation: '2m' } });

    expect(cloud.throttledCalls).not.toEqual([]);
    expect(await pools.machines({ deleted: true })).toHaveLength(5);
    expect(cloud.ledger.vmsEverCreated.map(({ state }) => state)).toEqual(Array(5).fill('running'));
  });

  it('asks a cloud with no capacity ever more seldom for an hour, and still deletes', async () => {
    const world = await startSettledPool({ provider }, {});
    const { api, cloud, pools, vmOf } = world;
    cloud.settings.capacity = () => 0;

    await pools.scale(3);
    await world.sweepAfter(1800);
    const createsAtHalfTime = cloud.callsTo('createVm').length;
    await api('DELETE', `${POOL_PATH}/machines/${vmOf(1).name}`);
    await world.sweepAfter(60);
    expect(vmOf(1).state).toBe('gone');
    await world.sweepAfter(1740);

    // About one try in five minutes, however many machines are wanted.
    expect(cloud.callsTo('createVm').length - createsAtHalfTime).toBeGreaterThanOrEqual(4);
    expect(cloud.callsTo('createVm').length - createsAtHalfTime).toBeLessThanOrEqual(8);
    expect(cloud.throttledCalls).toEqual([]);
    await world.until(async () => (await world.condition('BackingOff'))?.reason === 'OutOfCapacity', {
      withinSeconds: 300,
      everySeconds: 60,
    });
  });
});

it.each(WITH_INITIALIZATION)('initializes a VM that %s at first reports as not found', async (provider) => {
  const { cloud, pools } = await startQuickWorld({ provider });
  cloud.failNext('initialize', { status: 404 });

  await pools.applyAndSettle();

  expect(cloud.callsTo('initialize').length).toBeGreaterThan(1);
  expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running', initializedAt: expect.any(Number) }]);
});

describe.each(WITH_PART_BEFORE_VM)('a port or NIC made before its VM on %s', (provider) => {
  it('does not pile up over twenty rounds in a full cloud', async () => {
    const { cloud, pools, until, condition } = await startSettledPool({ provider, cloud: { capacity: () => 1 } }, {});
    const countParts = () => cloud.ledger.resources.filter(({ kind }) => kind === 'port' || kind === 'nic').length;
    let mostParts = 0;
    cloud.ledger.on('change', () => {
      mostParts = Math.max(mostParts, countParts());
    });

    await pools.scale(2);
    await until(() => cloud.callsTo('createVm').length > 20, { withinSeconds: 7200 });

    const [, first = 0, second = 0, ...later] = cloud.callsTo('createVm').map(({ at }) => at);
    expect(mostParts).toBe(2);
    expect(Math.max(...later) - Math.max(...later.slice(0, -1))).toBeGreaterThan(10 * (second - first));
    expect(await condition('BackingOff')).toMatchObject({ reason: 'OutOfCapacity' });
  });

  it('goes, with its address, when the VM was refused and the machine is removed', async () => {
    const { cloud, pools, until, condition } = await startQuickWorld({ provider, cloud: { quota: 0 } });
    const address = `${cloud.samples.addressPrefix}.10`;
    await pools.apply({ template: { addresses: [address] } });
    await until(() => condition('BackingOff'));
    expect(cloud.ledger.resources).toHaveLength(1);

    await pools.scale(0);
    await pools.settle();
    expect(cloud.ledger.resources).toEqual([]);
    cloud.settings.quota = Infinity;
    await pools.scale(1);
    await pools.settle({ withinSeconds: 60 });

    expect(cloud.ledger.vms).toMatchObject([{ addresses: [address] }]);
  });
});

describe.each(WITH_FIXED_ADDRESSES)('a range of one address on %s', (provider) => {
  it("tracks the replacement that gets a dead VM's address and node name", async () => {
    const world = await startQuickWorld({ provider, cluster: true, kubelets: { nodeName: 'address' } });
    const { cloud, cluster, pools, vmOf } = world;
    const template = { addresses: [`${cloud.samples.addressPrefix}.10`] };
    await pools.applyAndSettle({ template, timeouts: { health: '1s', orphanGrace: '1s' } });

    cloud.tamper(vmOf(1).id, 'gone');
    await world.sweepAfter(400);
    await pools.settle();
    await world.sweepAfter(2, 2);

    const [old, replacement] = cluster.ledger.nodesEverRegistered;
    expect(replacement?.name).toBe(old?.name);
    expect(cluster.ledger.nodes).toMatchObject([{ vmId: vmOf(2).id, cordoned: false }]);
    expect([world.ordinals(), await world.phases()]).toEqual([[2], { Running: 1 }]);
  });

  it('is not free while the VM of a create that was reported as failed exists', async () => {
    const { api, cloud, pools, until, advance, vmOf } = await startQuickWorld({
      provider,
      cloud: { deleteSeconds: 9 },
    });
    const template = { addresses: [`${cloud.samples.addressPrefix}.10`] };
    cloud.failNext('createVm', { status: 500, afterEffect: true });
    await pools.apply({ template });
    await until(() => cloud.ledger.vms.length);

    await api('DELETE', `${POOL_PATH}/machines/${vmOf(1).name}`);
    await advance(0);
    await pools.settle();

    const requestsForIt = cloud.calls.filter(({ role, at }) => /^create/.test(role) && at > vmOf(1).createdAt);
    expect(Math.min(...requestsForIt.map(({ at }) => at))).toBeGreaterThanOrEqual(vmOf(1).deletedAt ?? Infinity);
    expect(cloud.ledger.vms).toMatchObject([{ name: vmOf(2).name, addresses: template.addresses }]);
  });
});

it('reserves a fresh address when the first reservation has lapsed before the retry', async () => {
  const { cloud, pools } = await startQuickWorld({ provider: 'anexia', cloud: { maxReservationSeconds: 60 } });
  cloud.failNext('createVm', { status: 429, retryAfterSeconds: 90 });

  await pools.applyAndSettle();

  expect(cloud.callsTo('reserve').at(-1)?.at).toBeGreaterThanOrEqual((cloud.calls[0]?.at ?? Infinity) + 90_000);
  expect(await pools.machines({ deleted: true })).toHaveLength(1);
  expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }]);
});

describe.each(PROVIDER_NAMES)('removing on %s', (provider) => {
  const inCluster = { provider, cluster: true };

  it('is started by a sweep when its execution could not be', async () => {
    const { pools, failNext, interceptMessages, advance, sweep, vmOf } = await startSettledPool({ provider }, {});
    failNext({ operation: 'StartExecution' }, { status: 403 });
    interceptMessages(({ receiveCount }) => (receiveCount > 1 ? { drop: true } : undefined));

    await pools.scale(0);
    await advance(600);
    expect(vmOf(1).state).toBe('running');
    await sweep();
    await pools.settle();

    expect(vmOf(1).state).toBe('gone');
  });

  it('deletes the VM at the deadline of a drain whose evicted pods never end', async () => {
    const { cluster, pools, vmOf } = await startSettledPool(inCluster, { timeouts: { drain: '10s' } });
    const pod = cluster.addPod({ name: 'stubborn', node: vmOf(1).name, terminationSeconds: Infinity });

    await pools.scale(0);
    await pools.settle({ withinSeconds: 60 });

    expect((vmOf(1).deleteRequestedAt ?? 0) - (pod.evictedAt ?? Infinity)).toBeGreaterThanOrEqual(10_000);
    expect(vmOf(1).state).toBe('gone');
  });

  it('names the pod whose eviction is refused, and carries on with the other machines', async () => {
    const world = await startSettledPool(inCluster, { replicas: 2, timeouts: { drain: 'never' } });
    const { cluster, pools, vmOf } = world;
    cluster.addPod({ name: 'ledger-0', app: 'ledger', node: vmOf(1).name });
    cluster.addBudget({ name: 'ledger', minAvailable: 1 });

    await pools.scale(0);
    await world.advance(20);

    expect(await world.condition('DrainBlocked')).toMatchObject({ message: expect.stringContaining('ledger-0') });
    expect(world.ordinals()).toEqual([1]);
  });

  it('ends at the right size with no cordoned node when the pool grows again in mid-drain', async () => {
    const { cloud, cluster, pools, until, vmOf } = await startSettledPool(inCluster, {});
    cluster.addPod({ name: 'web', node: vmOf(1).name });
    await pools.scale(0);
    await until(() => cluster.ledger.nodes.some(({ cordoned }) => cordoned));

    await pools.scale(1);
    await pools.settle();

    expect(cloud.ledger.vms).toHaveLength(1);
    expect(cluster.ledger.nodes).toMatchObject([{ cordoned: false }]);
  });

  it('takes no old machine that the limits need while the new one is unready and the size changes', async () => {
    const world = await startSettledPool(inCluster, { replicas: 2 });
    const { cloud, pools, advance } = world;
    const extremes = watchExtremes(world);
    world.kubelets.settings.readySeconds = Infinity;

    await pools.apply({ template: cloud.samples.otherImage });
    await advance(10);
    expect([world.ordinals(), extremes.fewestServing]).toEqual([[1, 2, 3], 2]);
    await pools.scale(1);
    await advance(15);

    expect(world.ordinals()).toEqual([2, 3]);
  });
});

describe.each(PROVIDER_NAMES)('a sweep on %s', (provider) => {
  const timeouts = { health: '1m', orphanGrace: '1s' };

  it('deletes nothing while the cluster refuses or fails, and then starts the timers again', async () => {
    const world = await startSettledPool({ provider, cluster: true }, { timeouts });
    const { cluster, sweepAfter, vmOf } = world;
    cluster.setConditions(vmOf(1).name, { Ready: 'False' });
    await sweepAfter(0);

    for (const status of [401, 503]) {
      const recover = cluster.failNext('*', { status, times: Infinity });
      await sweepAfter(120);
      expect(await world.condition('ClusterUnreachable')).toBeDefined();
      recover();
    }
    await sweepAfter(60, 59);
    expect(await world.phases()).toEqual({ Unhealthy: 1 });
    await sweepAfter(1);

    expect(await world.phases()).toMatchObject({ Unhealthy: 1 });
    expect(await world.pools.machines()).toHaveLength(2);
  });

  it('replaces none of many nodes that are not Ready for half an hour and then recover one by one', async () => {
    const world = await startSettledPool({ provider, cluster: true }, { replicas: 3, timeouts });
    const { cloud, cluster, sweepAfter } = world;
    const names = cluster.ledger.nodes.map(({ name }) => name);

    for (const name of names) cluster.setConditions(name, { Ready: 'Unknown' });
    await sweepAfter(0, 1800);
    expect(await world.condition('RepairPaused')).toBeDefined();
    for (const name of names) {
      cluster.setConditions(name, { Ready: 'True' });
      await sweepAfter(20);
    }

    expect((await world.pools.get()).status).toMatchObject({ settled: true, conditions: [] });
    expect(cloud.ledger.vmsEverCreated).toHaveLength(3);
  });

  it('neither adds nor deletes when the list of records fails, is empty or stops short', async () => {
    const world = await startSettledPool({ provider }, { replicas: 2, timeouts });
    const isListOfMachines = ({ operation, input }: Call) =>
      operation === 'Query' && JSON.stringify(input).includes('machines#');
    const upTo = (input: Call['input'], sk: string) => ({
      ...input,
      KeyConditionExpression: 'pk = :pk AND sk <= :sk',
      ExpressionAttributeValues: { ...Object(input.ExpressionAttributeValues), ':sk': { S: sk } },
    });
    world.allowErrors('so nothing is decided');

    for (const lastKey of [undefined, '0', '000000001']) {
      const mend = world.intercept((call) => {
        if (!isListOfMachines(call)) return undefined;
        return lastKey ? { input: upTo(call.input, lastKey) } : { status: 403 };
      });
      await world.sweepAfter(2, 2);
      mend();
    }
    await world.sweepAfter(2);

    expect(world.calls.filter(({ fault }) => fault).length).toBeGreaterThanOrEqual(6);
    expect(world.cloud.ledger.vmsEverCreated.map(({ state }) => state)).toEqual(['running', 'running']);
  });
});

// Azure's is the one template that has a field with a default.
it('replaces nothing after a release gives a template field a default', async () => {
  const { cloud, pools, table, recycle, sweepAfter } = await startSettledPool({ provider: 'azure' }, {});
  const { spec } = await pools.get();
  expect(Object.keys(spec.template).length).toBeGreaterThan(Object.keys(cloud.samples.template).length);

  // As a release that knew none of the defaulted fields would have stored it.
  for (const item of (await table.items()).filter(({ pk }) => pk.startsWith('blueprint'))) {
    const blueprint = blueprintSchema.parse(JSON.parse(String(item.data)));
    await table.put({ ...item, data: JSON.stringify({ ...blueprint, template: cloud.samples.template }) });
  }
  recycle();
  await sweepAfter(0);
  const { status } = await pools.applyAndSettle();

  expect(status.revision).toBe(1);
  expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }]);
});
