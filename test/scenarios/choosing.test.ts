import { describe, expect, it } from 'vitest';
import { expandZone } from '../../shared/domain/template.ts';
import { POOL_PATH, type QuickWorld, startQuickWorld, startSettledPool } from './small-pool.ts';

const minutes = (count: number): number[] => Array(count).fill(60);
const inCluster = { provider: 'openstack', cluster: true } as const;
const POD_GUARDS = [
  { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' },
  { 'karpenter.sh/do-not-disrupt': 'true' },
];
const NODE_GUARDS = ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt'];

describe('a scale-down', () => {
  it.each(POD_GUARDS)('takes the node of a pod with %o last, and then waits for the pod', async (annotations) => {
    const { cluster, pools, vmOf, ordinals, advance, condition } = await startSettledPool(inCluster, { replicas: 3 });
    const pod = cluster.addPod({ name: 'job', node: vmOf(1).name, annotations });
    for (const name of ['a', 'b', 'c']) cluster.addPod({ name, node: vmOf(2).name });

    await pools.applyAndSettle({ replicas: 1 });
    expect(ordinals()).toEqual([1]);
    await pools.scale(0);
    await advance(600);

    expect(pod.evictedAt).toBeUndefined();
    expect((await condition('DrainBlocked'))?.message).toContain(
      `default/job, whose eviction is blocked by its annotation`,
    );
  });

  it.each(NODE_GUARDS)('takes a node with %s last, and then waits for the annotation to go', async (key) => {
    const { cluster, pools, vmOf, ordinals, advance, condition } = await startSettledPool(inCluster, { replicas: 2 });
    const annotate = (annotations: Record<string, string>) =>
      cluster.ledger.nodeStore.update(cluster.ledger.node(vmOf(1).name) ?? expect.unreachable(), { annotations });
    annotate({ [key]: 'true' });

    await pools.applyAndSettle({ replicas: 1 });
    await pools.scale(0);
    await advance(600);
    expect(ordinals()).toEqual([1]);
    expect((await condition('DrainBlocked'))?.message).toContain(key);
    annotate({});

    await pools.settle();
  });

  it('takes a marked machine, then one that takes no pods, then the emptiest', async () => {
    const { api, cluster, pools, vmOf, ordinals, sweepAfter } = await startSettledPool(inCluster, { replicas: 4 });
    for (const ordinal of [1, 3, 4]) cluster.addPod({ name: `web-${ordinal}`, node: vmOf(ordinal).name });
    cluster.addTaint(vmOf(3).name, { key: 'example.com/maintenance', effect: 'NoSchedule' });
    await api('PUT', `${POOL_PATH}/machines/${vmOf(4).name}/scale-down`, { body: { scaleDown: 'first' } });
    await sweepAfter(0);

    const left = [];
    for (const replicas of [3, 2, 1]) left.push(await pools.applyAndSettle({ replicas }).then(ordinals));

    expect(left).toEqual([[1, 2, 3], [1, 2], [1]]);
  });

  it('lists the pods once to choose, and a pool at rest lists none', async () => {
    const { calls, pools, sweepAfter } = await startSettledPool(inCluster, { replicas: 6 });
    const lists = () => calls.filter((call) => call.role === 'listPods' && call.function === 'reconcile');
    await sweepAfter(60, 60);
    expect(calls.filter(({ role }) => role === 'listPods')).toEqual([]);

    await pools.applyAndSettle({ replicas: 2 });

    expect(lists()).toHaveLength(1);
  });
});

describe('zones', () => {
  const countsByZone = ({ cloud: { ledger, samples } }: QuickWorld): number[] =>
    samples.zones.map(
      (entry) => ledger.vms.filter(({ zone, state }) => zone === expandZone(entry).name && state === 'running').length,
    );

  async function startInZones() {
    const world = await startQuickWorld({ provider: 'openstack' });
    const { zones } = world.cloud.samples;
    const last = zones.map(expandZone).at(-1)?.name;
    const setLastFull = (isFull: boolean) =>
      Object.assign(world.cloud.settings, {
        capacity: ({ zone }: { zone?: string }) => (isFull && zone === last ? 0 : Infinity),
      });
    return { ...world, zones, setLastFull };
  }

  it.each([1, 3])('keep their spread in a rollout with surge %i while one is full', async (maxSurge) => {
    const world = await startInZones();
    const { cloud, pools, zones, setLastFull, sweepAfter, condition } = world;
    const fields = { replicas: 3, zones, rollout: { maxSurge } };
    await pools.applyAndSettle(fields);
    setLastFull(true);

    await pools.apply({ ...fields, template: cloud.samples.otherImage });
    await sweepAfter(...minutes(10));
    expect(countsByZone(world)).toEqual([1, 1, 1]);
    expect((await pools.get()).status.updated).toBe(2);
    expect(await condition('RolloutStalled')).toMatchObject({ reason: 'OutOfCapacity' });
    setLastFull(false);
    await pools.settle();

    expect(countsByZone(world)).toEqual([1, 1, 1]);
  });

  it.each([{}, { maxSurge: 0, maxUnavailable: 1 }])(
    'say when they are uneven, and rebalance evens them out with %o',
    async (rollout) => {
      const world = await startInZones();
      const { cloud, pools, zones, setLastFull, sweepAfter, condition } = world;
      setLastFull(true);
      await pools.applyAndSettle({ replicas: 6, zones });
      setLastFull(false);
      await sweepAfter(...minutes(4));
      expect(countsByZone(world)).toEqual([3, 3, 0]);
      expect(await condition('ZonesUneven')).toMatchObject({ reason: 'NotRebalanced' });
      const made = cloud.ledger.vmsEverCreated.length;

      const { status } = await pools.applyAndSettle({ replicas: 6, zones, rollout, rebalance: true });

      expect([countsByZone(world), cloud.ledger.vmsEverCreated.length - made, status.conditions]).toEqual([
        [2, 2, 2],
        2,
        [],
      ]);
    },
  );

  it('lose no machine to rebalancing while the short zone stays full', async () => {
    const world = await startInZones();
    world.setLastFull(true);
    await world.pools.applyAndSettle({ replicas: 3, zones: world.zones });
    const running = world.cloud.ledger.vms;

    await world.pools.apply({ replicas: 3, zones: world.zones, rebalance: true });
    await world.sweepAfter(...minutes(20));

    expect(running.map(({ state }) => state)).toEqual(Array(3).fill('running'));
    expect(countsByZone(world).toSorted()).toEqual([0, 1, 2]);
  });
});

describe('health over time', () => {
  async function flap(unhealthyMinutes: number, healthyMinutes: number) {
    const world = await startSettledPool({ ...inCluster, kubelets: { joinSeconds: 0 } }, {});
    const { name } = world.vmOf(1);
    world.kubelets.settings.joinSeconds = 200;
    for (let minute = 0; minute < 60 && world.cluster.ledger.node(name); minute++) {
      const isUnhealthy = minute % (unhealthyMinutes + healthyMinutes) < unhealthyMinutes;
      world.cluster.setConditions(name, { Ready: isUnhealthy ? 'False' : 'True' });
      await world.sweepAfter(60);
    }
    return world.cloud.ledger.vmsEverCreated.map(({ state }) => state);
  }

  it.each([
    [8, 1],
    [1, 1],
  ])('replaces, once, a node that is unhealthy for %i minutes and then well for %i', async (bad, good) => {
    expect(await flap(bad, good)).toEqual(['gone', 'running']);
  });

  it('keeps a node that is unhealthy a fifth of the time', async () => {
    expect(await flap(2, 8)).toEqual(['running']);
  });

  it('replaces a node for a condition of repair.conditions, after its own timeout', async () => {
    const repair = { conditions: [{ type: 'GpuHealthy', status: false, timeout: '2m' }] };
    const { cluster, pools, vmOf, ordinals, sweepAfter, phases } = await startSettledPool(inCluster, { repair });

    cluster.setConditions(vmOf(1).name, { GpuHealthy: 'False' });
    await sweepAfter(0, 60);
    expect(await phases()).toEqual({ Unhealthy: 1 });
    await sweepAfter(60);
    await pools.settle();

    expect(ordinals()).toEqual([2]);
  });
});
