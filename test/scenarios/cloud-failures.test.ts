import { describe, expect, it } from 'vitest';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { withdrawImage } from '../support/withdraw-image.ts';
import { conditionsOf, only, ordinalsOf, startBriskWorld } from './brisk-world.ts';

describe.each(PROVIDER_NAMES)('on %s', (provider) => {
  it('a withdrawn image gives way to its successor, as a new revision that replaces no machine', async () => {
    const { api, cloud, pools } = await startBriskWorld({ provider });
    await pools.applyAndSettle();
    withdrawImage(cloud);

    await pools.scale(2);
    const { status } = await pools.settle({ withinSeconds: 300 });

    expect(status).toMatchObject({ revision: 2, conditions: [] });
    expect((await pools.machines()).map(({ revision }) => revision)).toEqual([1, 2]);
    expect((await api('GET', '/v1/pools/workers/events')).body.items).toContainEqual(
      expect.objectContaining({ type: 'ImageWithdrawn', data: expect.objectContaining({ revision: 2 }) }),
    );
    expect(cloud.callsTo('createVm').length).toBeGreaterThan(2);
    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }, { state: 'running' }]);
  });

  it('a lack of capacity shows on the pool, and deleting it then leaves nothing behind', async () => {
    const { cloud, pools, untilCondition } = await startBriskWorld({ provider, cloud: { capacity: () => 0 } });
    await pools.apply();

    expect(await untilCondition('BackingOff')).toMatchObject({ reason: 'OutOfCapacity' });

    await pools.deleteAndWait();
    expect(cloud.ledger.resources).toEqual([]);
  });
});

describe('Azure', () => {
  it.each([
    ['error', 'OSProvisioningTimedOut'],
    ['capacity', 'AllocationFailed'],
  ] as const)("replaces a VM that fails (%s), and shows %s and Azure's request id", async (failure, code) => {
    const { cloud, pools } = await startBriskWorld({ provider: 'azure' });
    cloud.failNextBoots(1, failure);

    await pools.applyAndSettle();

    const [failed] = await pools.machines({ deleted: true });
    expect(failed?.lastError?.message).toContain(code);
    expect(failed?.lastError?.message).toMatch(/request.*[\da-f]{8}-[\da-f-]{27}/i);
    expect(failed?.timeline.map(({ phase }) => phase)).not.toContain('Running');
    expect(new Set(ordinalsOf(cloud.ledger.resources))).toEqual(new Set([2]));
  });

  it('keeps a VM that is on and slow to provision, and does not call it Running before that', async () => {
    const world = await startBriskWorld({ provider: 'azure', cluster: true, kubelets: { joinsEarly: true } });
    const { cloud, cluster, pools, advance } = world;
    cloud.settings.bootSeconds = () => 15 * 60;
    await pools.apply();

    await advance(14 * 60);
    expect(only(cluster.ledger.nodes).conditions.Ready?.status).toBe('True');
    expect(only(await pools.machines()).phase).toBe('Creating');

    await pools.settle();
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
  });

  it('ends a delete only once a NIC that is reserved for another VM has gone', async () => {
    const { cloud, pools, untilMachine } = await startBriskWorld({ provider: 'azure', cloud: { quota: 0 } });
    await pools.apply();
    await untilMachine('CrashLoopBackOff');

    await pools.scale(0);
    await untilMachine(({ phase, progress }) => phase === 'Deleting' && progress?.includes('NicReservedForAnotherVm'));
    expect(cloud.ledger.resources).toMatchObject([{ kind: 'nic' }]);

    await pools.settle();
    expect(cloud.ledger.resources).toEqual([]);
  });
});

describe('EC2', () => {
  it('replaces an instance that runs out of capacity after it was accepted, and shows the code', async () => {
    const { cloud, pools } = await startBriskWorld({ provider: 'ec2' });
    cloud.failNextBoots(1, 'capacity');

    await pools.applyAndSettle();

    expect((await pools.machines({ deleted: true }))[0]?.lastError).toEqual({
      kind: 'OutOfCapacity',
      message: expect.stringContaining('InsufficientInstanceCapacity'),
    });
    expect(ordinalsOf(cloud.ledger.vms)).toEqual([2]);
  });

  it('takes "not found" on terminating a new instance for not yet', async () => {
    const { cloud, pools, until } = await startBriskWorld({ provider: 'ec2', cloud: { hideNewVmsSeconds: 30 } });
    await pools.apply();
    await until(() => cloud.ledger.vms.length === 1);

    await pools.deleteAndWait();

    expect(cloud.callsTo('deleteVm')[0]?.status).toBe(400);
    expect(cloud.ledger.resources).toEqual([]);
  });
});

describe('CloudStack', () => {
  it('makes one affinity group on demand, keeps it at size 0, and removes it with the pool', async () => {
    const { cloud, pools } = await startBriskWorld({ provider: 'cloudstack' });
    await pools.applyAndSettle({ replicas: 0, template: { affinity: 'spread' } });
    expect(cloud.ledger.resources).toEqual([]);

    for (const replicas of [3, 0]) await pools.scale(replicas).then(() => pools.settle());
    expect(cloud.ledger.resources).toMatchObject([{ kind: 'group' }]);

    await pools.deleteAndWait();
    expect(cloud.ledger.resources).toEqual([]);
    expect(cloud.ledger.everCreated.filter(({ kind }) => kind === 'group')).toHaveLength(1);
  });

  it('removes the affinity groups of earlier revisions too', async () => {
    const { cloud, pools } = await startBriskWorld({ provider: 'cloudstack' });
    await pools.applyAndSettle({ template: { affinity: 'spread' } });
    await pools.applyAndSettle();

    await pools.deleteAndWait();

    expect(cloud.ledger.resources).toEqual([]);
  });

  it('names a full quota, and carries on when it is raised', async () => {
    const { cloud, pools, untilCondition } = await startBriskWorld({ provider: 'cloudstack', cloud: { quota: 0 } });
    await pools.apply();
    expect(await untilCondition('BackingOff')).toMatchObject({ reason: 'OverQuota' });

    cloud.settings.quota = 1;
    await pools.settle();

    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    expect(await conditionsOf({ pools })).toEqual([]);
  });
});
