import { describe, expect, it } from 'vitest';
import { hasStartupTaint, type LedgerToken } from '../../local/simulators/kubernetes/ledger.ts';
import { MACHINE_LABEL, POOL_LABEL } from '../../shared/domain/node.ts';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import type { WorldOptions } from '../support/world.ts';
import { conditionsOf, only, ordinalsOf, startBriskWorld } from './brisk-world.ts';

const GPU_TAINT = { key: 'gpu', value: 'a100', effect: 'NoSchedule' };
const ROLE_LABEL = 'node-role.kubernetes.io/worker';

function startClusterWorld(options: Partial<WorldOptions> = {}) {
  return startBriskWorld({ cluster: true, ...options });
}

function textOf({ data }: LedgerToken): string {
  return `${data['token-id']}.${data['token-secret']}`;
}

describe.each(PROVIDER_NAMES)('joining from %s', (provider) => {
  it('gives each machine its own token before its VM, and deletes it after the join', async () => {
    const { cloud, cluster, pools } = await startClusterWorld({ provider });

    await pools.applyAndSettle({ replicas: 2 });

    for (const vm of cloud.ledger.vms) {
      const token = only(cluster.ledger.tokensEverCreated.filter((it) => vm.userData?.includes(textOf(it))));
      const node = only(cluster.ledger.nodes.filter(({ vmId }) => vmId === vm.id));
      expect(token.labels[MACHINE_LABEL]).toBe(vm.name);
      expect(token.createdAt).toBeLessThanOrEqual(vm.createdAt);
      expect(token.deletedAt).toBeGreaterThanOrEqual(node.registeredAt);
      expect(node).toMatchObject({ taints: [], labels: { [POOL_LABEL]: 'workers', [MACHINE_LABEL]: vm.name } });
    }
    expect(cluster.ledger.tokensEverCreated).toHaveLength(2);
    expect(await pools.machines()).toMatchObject([{ nodeName: expect.any(String) }, { nodeName: expect.any(String) }]);
  });

  it('keeps an early node tainted until its VM is provisioned and initialized', async () => {
    const options = { provider, cloud: { bootSeconds: () => 15 }, kubelets: { joinsEarly: true } };
    const { cloud, cluster, pools } = await startClusterWorld(options);
    cloud.failNext('initialize', { status: 500, times: 2 });

    await pools.applyAndSettle();

    const [vm, node] = [only(cloud.ledger.vms), only(cluster.ledger.nodes)];
    expect(node.registeredAt).toBeLessThan(vm.bootEndsAt);
    expect(node.untaintedAt).toBeGreaterThanOrEqual(vm.initializedAt ?? Infinity);
  });

  it('finds the node of a VM that was adopted after a lost reply, whatever its name', async () => {
    const { cloud, cluster, pools } = await startClusterWorld({ provider, kubelets: { nodeName: 'address' } });
    cloud.failNext('createVm', { lose: 'reply' });

    await pools.applyAndSettle();

    const node = only(cluster.ledger.nodes);
    expect(node).toMatchObject({ vmId: only(cloud.ledger.vmsEverCreated).id, name: expect.stringMatching(/^ip-/) });
    expect(only(await pools.machines()).nodeName).toBe(node.name);
  });

  it('never untaints an early node whose VM does not finish, and replaces it at the creation timeout', async () => {
    const bootTimes = [Infinity];
    const cloudSettings = { bootSeconds: () => bootTimes.shift() ?? 4, taskTimeoutSeconds: 60 };
    const world = await startClusterWorld({ provider, cloud: cloudSettings, kubelets: { joinsEarly: true } });

    await world.pools.applyAndSettle({ timeouts: { creation: '30s' } });

    const [early] = world.cluster.ledger.nodesEverRegistered;
    expect(early && hasStartupTaint(early)).toBe(true);
    expect(ordinalsOf(world.cluster.ledger.nodes)).toEqual([2]);
    expect(world.cluster.ledger.tokens).toEqual([]);
  });
});

describe('a bootstrap token', () => {
  it('is the same on every try of the create', async () => {
    const { cloud, cluster, pools, failNext } = await startClusterWorld();
    failNext({ role: 'createToken' }, { die: 'after' });
    cloud.failNext('createVm', { status: 400, times: 2 });

    await pools.applyAndSettle();

    expect(only(cloud.ledger.vms).userData).toContain(textOf(only(cluster.ledger.tokensEverCreated)));
  });

  it('outlasts its first expiry while the creation timeout stands still', async () => {
    const { cloud, cluster, pools, advance, until } = await startClusterWorld({ kubelets: { joinSeconds: 780 } });
    await pools.apply({ timeouts: { creation: '1m' } });
    await until(() => cloud.ledger.vms.length === 1);
    const firstExpiry = Date.parse(only(cluster.ledger.tokens).data.expiration ?? '');

    const recover = cloud.failNext('getVm', { status: 503, times: Infinity });
    await advance(800);
    recover();
    await pools.settle();

    expect(only(cluster.ledger.nodesEverRegistered).registeredAt).toBeGreaterThan(firstExpiry);
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
  });

  it('goes with a machine that never joined', async () => {
    const { cluster, pools, untilMachine } = await startClusterWorld({ kubelets: { neverJoins: () => true } });
    await pools.apply();
    await untilMachine('Joining');
    expect(cluster.ledger.tokens).toHaveLength(1);

    await pools.deleteAndWait();

    expect(cluster.ledger.tokens).toEqual([]);
  });

  it('is not made when the user data asks for none', async () => {
    const { cluster, pools } = await startClusterWorld({ kubelets: { needsToken: false } });
    const userData = '#!/bin/sh\n/opt/join --register-with-taints <<STARTUP_TAINT>>\n';

    await pools.applyAndSettle({ template: { bootstrap: undefined, userData } });

    expect(cluster.ledger.tokensEverCreated).toEqual([]);
    expect(only(cluster.ledger.nodes).untaintedAt).toBeDefined();
  });

  it("reaches another installer through the placeholders, with the template's groups", async () => {
    const { cluster, pools } = await startClusterWorld();
    const userData = '#!/bin/sh\n/opt/join --token <<BOOTSTRAP_TOKEN>> --register-with-taints <<STARTUP_TAINT>>\n';
    const bootstrap = { type: 'custom', tokenGroups: ['system:bootstrappers:edge'] };

    const { status } = await pools.applyAndSettle({ template: { bootstrap, userData } });

    expect(only(cluster.ledger.tokensEverCreated).data['auth-extra-groups']).toBe('system:bootstrappers:edge');
    expect(status.conditions).toEqual([]);
  });
});

describe('bootstrap: kubeadm', () => {
  it("takes overrides, and combines with the owner's user data", async () => {
    const { cloud, pools } = await startClusterWorld();
    const bootstrap = { type: 'kubeadm', apiServerEndpoint: '10.0.0.10:6443', kubeletArgs: { 'max-pods': 64 } };

    await pools.applyAndSettle({ template: { bootstrap, userData: '#!/bin/sh\necho pool <<POOL_NAME>>\n' } });

    const { userData } = only(cloud.ledger.vms);
    for (const part of ['10.0.0.10:6443', 'max-pods', 'echo pool workers']) expect(userData).toContain(part);
  });
});

describe('the startup taint', () => {
  it("goes without waiting for Ready, once the pool's labels and taints are set, and Running waits", async () => {
    const { cluster, pools, advance, until } = await startClusterWorld({ kubelets: { readySeconds: Infinity } });
    let whenUntainted: unknown;
    cluster.ledger.on('change', (entry) => {
      if (entry.kind === 'node' && !hasStartupTaint(entry)) whenUntainted ??= structuredClone(entry);
    });
    await pools.apply({ node: { labels: { [ROLE_LABEL]: '' }, taints: [GPU_TAINT] } });

    expect(await until(() => whenUntainted)).toMatchObject({
      labels: { [ROLE_LABEL]: '', [POOL_LABEL]: 'workers', [MACHINE_LABEL]: expect.any(String) },
      taints: expect.arrayContaining([GPU_TAINT]),
    });
    await advance(10);
    expect(only(await pools.machines())).toMatchObject({ phase: 'Joining', progress: expect.stringMatching(/Ready/) });

    cluster.setConditions(only(cluster.ledger.nodes).name, { Ready: 'True' });
    await pools.settle();
  });

  it('goes without undoing a taint that another controller writes at the same moment', async () => {
    const { cluster, pools, intercept } = await startClusterWorld();
    const theirs = { key: 'example.com/storage-not-ready', effect: 'NoSchedule' };
    const stop = intercept(({ role }) => {
      if (role !== 'patchNode') return undefined;
      cluster.addTaint(only(cluster.ledger.nodes).name, theirs);
      return void stop();
    });

    await pools.applyAndSettle({ node: { ignoreTaints: [theirs.key] } });

    expect(only(cluster.ledger.nodes).taints).toEqual([theirs]);
  });

  it('is missed aloud when a node registers without it', async () => {
    const { pools } = await startClusterWorld({ kubelets: { omitsStartupTaint: true } });

    const { status } = await pools.applyAndSettle();

    expect(status.conditions).toMatchObject([{ type: 'StartupTaintMissing' }]);
  });
});

describe('matching a node', () => {
  it('goes by name while it has no provider id', async () => {
    const { cluster, pools } = await startClusterWorld({ kubelets: { providerIdSeconds: Infinity } });

    await pools.applyAndSettle();

    expect(only(cluster.ledger.nodes)).toMatchObject({ untaintedAt: expect.any(Number) });
  });

  it.each([
    ["another VM's provider id", 'openstack:///0e5a7c00-0000-4000-8000-00000000dead'],
    ['no provider id', undefined],
  ])("never takes an older Node that has the machine's name and %s", async (_, providerId) => {
    const { cluster, pools, advance } = await startClusterWorld();
    const { id } = await pools.apply({ replicas: 0, timeouts: { creation: '20s' } });
    const stale = cluster.plantNode({ name: `${id}-1`, providerId });
    await advance(30);

    await pools.scale(1);
    await pools.settle();

    expect(only(await pools.machines()).nodeName).toBe(`${id}-2`);
    expect(stale).toMatchObject({ cordoned: false, labels: expect.not.objectContaining({ [POOL_LABEL]: 'workers' }) });
    expect(stale.deletedAt).toBeUndefined();
  });

  it('never takes the Node of an earlier VM that had its address', async () => {
    const options = { provider: 'ec2', kubelets: { nodeName: 'address' } } as const;
    const { cloud, cluster, pools, advance, untilMachine } = await startClusterWorld(options);
    const address = `${cloud.samples.addressPrefix}.10`;
    const name = `ip-${address.replaceAll('.', '-')}.ec2.internal`;
    const stale = cluster.plantNode({ name, ready: 'True', providerId: 'aws:///eu-central-1a/i-0000000000000dead' });

    await pools.apply({ template: { addresses: [address] } });
    await untilMachine('Joining');
    await advance(20);
    expect(only(await pools.machines()).phase).toBe('Joining');

    await pools.deleteAndWait();
    expect(cluster.ledger.nodes).toEqual([stale]);
    expect(stale.cordoned).toBe(false);
  });
});

describe("the pool's labels and taints", () => {
  it("change on running nodes with no rollout, and leave other people's alone", async () => {
    const { cloud, cluster, pools, advance } = await startClusterWorld();
    await pools.applyAndSettle({ node: { labels: { tier: 'gold', old: 'yes' }, taints: [GPU_TAINT] } });
    const node = only(cluster.ledger.nodes);
    const theirs = { key: 'theirs', effect: 'NoExecute' };
    cluster.addTaint(node.name, theirs);

    await pools.apply({ node: { labels: { tier: 'silver' } } });
    await advance(5);

    expect(node).toMatchObject({ taints: [theirs], labels: { tier: 'silver', 'kubernetes.io/hostname': node.name } });
    expect(node.labels).not.toHaveProperty('old');
    expect((await pools.get()).status).toMatchObject({ revision: 1, settled: true });
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
  });
});

describe('a cluster that cannot be reached', () => {
  it('is a condition, and costs no machine that cannot be seen joining', async () => {
    const { cloud, cluster, pools, advance, until } = await startClusterWorld();
    await pools.apply({ timeouts: { creation: '20s' } });
    await until(() => cloud.ledger.vms.length === 1);

    const recover = cluster.failNext('*', { lose: 'request', times: Infinity });
    await advance(20 * 60);
    expect(await conditionsOf({ pools })).toMatchObject([{ type: 'ClusterUnreachable' }]);
    recover();

    expect((await pools.settle()).status.conditions).toEqual([]);
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    expect(cluster.ledger.tokens).toEqual([]);
  });

  it('holds new VMs back, since they could not join', async () => {
    const { cloud, cluster, pools, advance } = await startClusterWorld();
    cluster.failNext('*', { status: 503, times: Infinity });

    await pools.apply({ timeouts: { creation: '10s' } });
    await advance(60);

    expect(cloud.ledger.everCreated).toEqual([]);
    expect(await pools.machines({ deleted: true })).toMatchObject([{ phase: 'Pending' }]);
    expect(await conditionsOf({ pools })).toMatchObject([{ type: 'ClusterUnreachable' }]);
  });
});
