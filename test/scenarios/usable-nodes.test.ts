import { describe, expect, it } from 'vitest';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { conditionsOf, only, startBriskWorld } from './brisk-world.ts';
import { startQuickWorld, startSettledPool } from './small-pool.ts';

const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
const CLUSTER = { provider: 'openstack', cluster: true } as const;
const withKubeletArgs = (kubeletArgs: object) => ({ template: { bootstrap: { type: 'kubeadm', kubeletArgs } } });

describe('a node that is Ready but takes no pods', () => {
  it('costs no old machine in a rollout, and the pool names the obstacle', async () => {
    const world = await startBriskWorld({ cluster: true, sweepEverySeconds: 60 });
    const { cloud, cluster, kubelets, pools, advance } = world;
    await pools.applyAndSettle({ replicas: 6 });
    for (let pod = 0; pod < 12; pod++) cluster.addPod({ name: `web-${pod}`, app: 'web', owner: 'ReplicaSet' });
    const old = cloud.ledger.vms;
    kubelets.keepTaint(UNINITIALIZED);

    await pools.apply({ replicas: 6, template: cloud.samples.otherImage });
    await advance(5 * 60);

    const obstacle = expect.stringMatching(/uninitialized:NoSchedule.*cloud controller manager/);
    expect((await pools.machines()).at(-1)).toMatchObject({ phase: 'Joining', progress: obstacle });
    expect(await conditionsOf(world)).toMatchObject([
      { type: 'NodeNotUsable', reason: 'Tainted', message: obstacle },
      { type: 'RolloutStalled', message: obstacle },
    ]);

    await advance(40 * 60);
    expect(old.filter((vm) => vm.deleteRequestedAt)).toEqual([]);
    expect(cluster.ledger.pods.filter(({ node }) => node)).toHaveLength(12);
    expect((await pools.get()).status).toMatchObject({ ready: 6, updated: 0, settled: false });
  });

  it.each([
    [
      'an unknown taint',
      { key: 'example.com/setup', effect: 'NoExecute' },
      /example.com\/setup:NoExecute.*ignoreTaints/,
    ],
    ["Cilium's taint", { key: 'node.cilium.io/agent-not-ready', effect: 'NoSchedule' }, /Cilium/],
    ["another value of the pool's taint", { key: 'gpu', value: 't4', effect: 'NoExecute' }, /gpu=t4/],
  ])('is not Running with %s, and is once that goes', async (_, taint, progress) => {
    const { cluster, pools, advance } = await startBriskWorld({ cluster: true, kubelets: { keptTaints: [taint] } });
    await pools.apply({ node: { taints: [{ key: 'gpu', value: 'a100', effect: 'NoSchedule' }] } });
    await advance(60);
    expect(only(await pools.machines())).toMatchObject({ phase: 'Joining', progress: expect.stringMatching(progress) });

    cluster.removeTaint(only(cluster.ledger.nodes).name, taint.key);

    expect((await pools.settle()).status.conditions).toEqual([]);
  });

  it.each([
    ['is cordoned', { cordoned: true }, 'Cordoned'],
    ['has no room for a pod', { maxPods: 0 }, 'NoRoom'],
    [
      'has no network',
      { conditions: { Ready: { status: 'True', changedAt: 0 }, NetworkUnavailable: { status: 'True', changedAt: 0 } } },
      'Unhealthy',
    ],
  ] as const)('is not Running while it %s', async (_, change, reason) => {
    const world = await startBriskWorld({ cluster: true, kubelets: { readySeconds: 10 } });
    await world.pools.apply();
    world.cluster.ledger.nodeStore.update(await world.until(() => world.cluster.ledger.nodes[0]), change);

    await world.advance(120);

    expect(only(await world.pools.machines()).phase).toBe('Joining');
    expect(await conditionsOf(world)).toMatchObject([{ type: 'NodeNotUsable', reason }]);
  });

  it("waits for a startup taint in the kubelet's flags, but not for a lasting one", async () => {
    const { cluster, pools, advance } = await startBriskWorld({ cluster: true });
    const taints = 'dedicated=ci:NoSchedule,ebs.csi.aws.com/agent-not-ready:NoExecute';
    await pools.apply(withKubeletArgs({ 'register-with-taints': taints }));
    await advance(60);
    expect(only(await pools.machines()).progress).toContain('agent-not-ready');

    cluster.removeTaint(only(cluster.ledger.nodes).name, 'ebs.csi.aws.com/agent-not-ready');
    await pools.settle();

    expect(only(cluster.ledger.nodes).taints).toMatchObject([{ key: 'dedicated' }]);
  });
});

describe('taints that are no obstacle', () => {
  it.each(['nvidia.com/gpu', 'nvidia.com/', 'nvidia.com/*'])(
    'include those that ignoreTaints has as %s',
    async (entry) => {
      const { cloud, kubelets, pools, advance } = await startBriskWorld({ cluster: true });
      kubelets.keepTaint('nvidia.com/gpu');
      await pools.apply({ node: { ignoreTaints: ['amd.com/'] } });
      await advance(60);
      expect(only(await pools.machines()).phase).toBe('Joining');

      await pools.applyAndSettle({ node: { ignoreTaints: [entry] } });

      expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    },
  );

  it('include a mere preference', async () => {
    const keptTaints = [{ key: 'spot', effect: 'PreferNoSchedule' }];
    const { pools } = await startBriskWorld({ cluster: true, kubelets: { keptTaints } });

    expect((await pools.applyAndSettle()).status.ready).toBe(1);
  });
});

describe('a running node that a person taints or cordons', () => {
  it('is not replaced', async () => {
    const { cloud, cluster, pools, sweepAfter } = await startSettledPool(CLUSTER, { replicas: 2 });
    const [tainted, cordoned] = cluster.ledger.nodes;
    cluster.addTaint(tainted.name, { key: 'debugging', effect: 'NoSchedule' });
    cluster.ledger.nodeStore.update(cordoned, { cordoned: true });

    await sweepAfter(60, 3600, 60);

    expect((await pools.get()).status).toMatchObject({ ready: 2, settled: true, conditions: [] });
    expect(cloud.ledger.vmsEverCreated).toHaveLength(2);
  });

  it('does not stand in for an old machine in a rollout', async () => {
    const world = await startSettledPool({ ...CLUSTER, kubelets: { joinSeconds: 20 } }, { replicas: 3 });
    const { cloud, cluster, pools, until, sweepAfter, condition, ordinals } = world;
    await pools.apply({ replicas: 3, template: cloud.samples.otherImage });
    await until(() => cloud.ledger.vmsEverCreated.length === 5);
    const fresh = only(cluster.ledger.nodes.filter(({ name }) => name.endsWith('-4')));
    cluster.addTaint(fresh.name, { key: 'broken-driver', effect: 'NoSchedule' });

    await sweepAfter(0, 600);
    expect(ordinals()).toEqual([2, 3, 4, 5]);
    expect((await condition('RolloutStalled'))?.message).toContain('broken-driver');

    cluster.removeTaint(fresh.name, 'broken-driver');
    await sweepAfter(0);
    await pools.settle();
    expect(ordinals()).toEqual([4, 5, 6]);
  });
});

describe.each(PROVIDER_NAMES)('the provider id of a node on %s', (provider) => {
  it('comes from Poolwright where there is no cloud controller', async () => {
    const kubelets = { providerIdSeconds: Infinity };
    const { cluster, pools } = await startBriskWorld({ provider, cluster: true, kubelets });

    await pools.applyAndSettle();

    const { providerId } = only(await pools.machines());
    expect(providerId).toBeDefined();
    expect(only(cluster.ledger.nodes).providerId).toBe(providerId);
  });

  it('lets the cloud controller initialize a node that is named after its machine', async () => {
    const kubelets = { providerIdSeconds: 20 };
    const { cloud, cluster, pools } = await startBriskWorld({ provider, cluster: true, kubelets });

    await pools.applyAndSettle(withKubeletArgs({ 'cloud-provider': 'external' }));

    const { providerId } = only(cloud.ledger.vmsEverCreated);
    expect(only(cluster.ledger.nodes)).toMatchObject({ providerId, taints: [] });
  });

  it.each(['k3s', 'rke2'] as const)("may be in %s's own scheme", async (distribution) => {
    const { cloud, cluster, pools, sweepAfter } = await startQuickWorld({ provider, cluster: true });
    await pools.applyAndSettle({ replicas: 2, template: { bootstrap: distribution } });
    await sweepAfter(60, 3600);
    expect(cloud.ledger.vmsEverCreated).toHaveLength(2);

    await pools.deleteAndWait();

    expect(cluster.ledger.nodes).toEqual([]);
  });
});

describe('a Node of the right name that is refused', () => {
  it.each([
    [{ providerId: 'openstack:///0e5a7c00-0000-4000-8000-00000000dead' }, "is another VM's"],
    [{ providerId: 'k3s://earlier' }, 'is older than the VM'],
    [{ labels: { 'poolwright.dev/machine': 'other-abcdef-1' } }, 'belongs to machine other-abcdef-1'],
  ])('is named with the reason: %j', async (fields, reason) => {
    const world = await startBriskWorld({ cluster: true });
    const { id } = await world.pools.apply({ replicas: 0 });
    world.cluster.plantNode({ name: `${id}-1`, ...fields });
    await world.advance(30);

    await world.pools.scale(1);

    expect(await world.untilCondition('NodeNotUsable')).toMatchObject({ reason: 'NodeRefused' });
    expect(only(await world.pools.machines()).progress).toContain(reason);
  });
});

describe('a node that registers again', () => {
  it('loses the labels and taints that its pool has dropped since its first start', async () => {
    const node = { labels: { old: 'yes' }, taints: [{ key: 'old', effect: 'NoSchedule' }] };
    const { cloud, cluster, pools, sweepAfter, vmOf } = await startSettledPool(CLUSTER, { node });
    await pools.apply({ node: {} });
    await sweepAfter(5);

    cluster.removeNode(vmOf(1).name);
    cloud.tamper(vmOf(1).id, 'stopped');
    cloud.tamper(vmOf(1).id, 'running');
    await sweepAfter(5);

    expect(only(cluster.ledger.nodes).taints).toEqual([]);
    expect(only(cluster.ledger.nodes).labels).not.toHaveProperty('old');

    cluster.addTaint(vmOf(1).name, { key: 'old', effect: 'NoSchedule' });
    await sweepAfter(60);
    expect(only(cluster.ledger.nodes).taints, 'a taint that a person has set since').toHaveLength(1);
  });
});

describe('a node that comes up sooner than the one before it', () => {
  it.each([
    ['joined', { boot: 4, join: 400 }],
    ['booted', { boot: 400, join: 1 }],
  ])('is released within seconds, though that one %s slowly', async (_, slow) => {
    const { cloud, cluster, kubelets, pools } = await startBriskWorld({
      cluster: true,
      cloud: { bootSeconds: () => slow.boot },
      kubelets: { joinSeconds: slow.join },
    });
    await pools.applyAndSettle();
    cloud.settings.bootSeconds = () => 4;
    kubelets.settings.joinSeconds = 12;

    await pools.applyAndSettle({ replicas: 2 });

    const { registeredAt, untaintedAt = Infinity } = cluster.ledger.nodes[1];
    expect(untaintedAt - registeredAt).toBeLessThanOrEqual(10_000);
  });
});
