import { describe, expect, it } from 'vitest';
import type { PoolFields } from '../support/pools.ts';
import { startSettledPool } from './small-pool.ts';

const HOUR = 3600;

async function startCluster(fields: PoolFields = {}) {
  const world = await startSettledPool({ provider: 'openstack', cluster: true }, fields);
  return { ...world, vm: world.vmOf(1) };
}

describe('by default, the drain of a healthy node', () => {
  it('never breaks a disruption budget, says what it waits for, and raises the alarm', async () => {
    const { cloud, cluster, pools, metrics, sweepAfter, condition } = await startCluster({ replicas: 3 });
    const old = cloud.ledger.vms;
    cluster.addBudget({ name: 'db', minAvailable: 2 });
    const pods = old.map(({ name }, index) => cluster.addPod({ name: `db-${index}`, app: 'db', node: name }));

    await pools.apply({ replicas: 3, template: cloud.samples.otherImage });
    await sweepAfter(HOUR, HOUR, HOUR, HOUR, HOUR);

    expect(pods.filter(({ deletedAt }) => !deletedAt)).toHaveLength(2);
    expect(old.filter(({ state }) => state === 'running')).toHaveLength(2);
    expect((await condition('DrainBlocked'))?.message).toContain('disruption budget db');
    expect(metrics.findLast(({ name }) => name === 'PoolUnsettled')?.value).toBe(1);
  });

  it('waits for volumes for as long as they take, and names one', async () => {
    const { cluster, pools, vm, advance, condition } = await startCluster();
    Object.assign(cluster.settings, { terminationSeconds: 0, detachSeconds: 400 });
    cluster.addPod({ name: 'db', node: vm.name, volume: 'pv-1' });

    await pools.scale(0);
    await advance(390);
    expect(vm.deleteRequestedAt).toBeUndefined();
    expect(await condition('DrainBlocked')).toMatchObject({ message: expect.stringContaining('volume pv-1') });

    await pools.settle({ withinSeconds: 60 });
  });
});

describe('a deadline', () => {
  it.each([undefined, '10m'])(
    'does not run while the cluster cannot be read, with timeouts.drain %s',
    async (drain) => {
      const { cluster, pools, vm, sweepAfter } = await startCluster({ timeouts: { drain } });
      const pod = cluster.addPod({ name: 'web', node: vm.name });
      const recover = cluster.failNext('*', { status: 401, times: Infinity });

      await pools.scale(0);
      await sweepAfter(HOUR, HOUR, HOUR);
      expect(vm.deleteRequestedAt).toBeUndefined();
      recover();
      await pools.settle();

      expect(pod.deletedAt).toBeLessThanOrEqual(vm.deleteRequestedAt ?? 0);
    },
  );

  it('stands still during an outage in the middle of a drain', async () => {
    const { cluster, pools, vm, advance, until } = await startCluster({ timeouts: { drain: '2m' } });
    cluster.addBudget({ name: 'db', minAvailable: 1 });
    cluster.addPod({ name: 'db', node: vm.name });
    await pools.scale(0);
    await advance(60);

    const recover = cluster.failNext('*', { status: 503, times: Infinity });
    await advance(600);
    recover();
    const recoveredAt = Date.now();

    expect((await until(() => vm.deleteRequestedAt)) - recoveredAt).toBeGreaterThanOrEqual(60_000);
  });

  it('names every pod and volume that it gives up on', async () => {
    const { cluster, pools, vm, events } = await startCluster({ timeouts: { drain: '1m' } });
    Object.assign(cluster.settings, { terminationSeconds: 0, detachSeconds: Infinity });
    cluster.addBudget({ name: 'db', minAvailable: 2 });
    for (const name of ['db-0', 'db-1']) cluster.addPod({ name, app: 'db', node: vm.name });
    cluster.addPod({ name: 'cache', node: vm.name, volume: 'pv-1' });

    await pools.scale(0);
    await pools.settle();

    expect(await events('DrainTimedOut')).toMatchObject([
      {
        message: expect.stringContaining('It gave up on pod default/db-0, pod default/db-1, volume pv-1.'),
        data: { pods: ['default/db-0', 'default/db-1'], volumes: ['pv-1'] },
      },
    ]);
  });

  it('is two hours for a repair', async () => {
    const { cluster, vm, sweepAfter, advance, events } = await startCluster({ timeouts: { health: '1m' } });
    cluster.addBudget({ name: 'db', minAvailable: 1 });
    cluster.addPod({ name: 'db', node: vm.name });
    cluster.setConditions(vm.name, { KernelDeadlock: 'True' });

    await sweepAfter(0, 60, 2 * HOUR - 120);
    expect(vm.deleteRequestedAt).toBeUndefined();
    await advance(300);

    expect(vm.state).toBe('gone');
    expect(await events('DrainTimedOut')).toMatchObject([{ data: { timeout: '2h', pods: ['default/db'] } }]);
  });
});

it('names the pods that were on a node whose kubelet has died', async () => {
  const { cluster, pools, vm, advance, events } = await startCluster();
  cluster.addPod({ name: 'web', node: vm.name });
  cluster.setConditions(vm.name, { Ready: 'Unknown' });
  await advance(400);

  await pools.scale(0);
  await pools.settle();

  expect(await events('DrainGaveUp')).toMatchObject([{ machine: vm.name, data: { pods: ['default/web'] } }]);
});
