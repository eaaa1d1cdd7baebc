import { describe, expect, it } from 'vitest';
import { withRemovalRequest } from '../../shared/domain/decisions.ts';
import { planPool } from '../../shared/domain/planner/plan.ts';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { PaperPool } from '../planner/paper-pool.ts';
import type { Item } from '../support/test-table.ts';
import { PAST_ANY_LAG_SECONDS, startSettledPool } from './small-pool.ts';

describe('a VM that the cloud denies while its node is Ready', () => {
  // The simulated Azure takes the delete of a VM that it does not show.
  const providers = PROVIDER_NAMES.filter((name) => name !== 'azure');

  it.each(providers)('keeps its Node on %s, and is deleted once the cloud shows it again', async (provider) => {
    const { cloud, cluster, pools, advance } = await startSettledPool({ provider, cluster: true }, {});
    await advance(PAST_ANY_LAG_SECONDS);
    const { length } = cloud.ledger.resources;

    cloud.settings.denies = () => true;
    await pools.scale(0);
    await advance(180);
    expect([cluster.ledger.nodes.length, cloud.ledger.resources.length]).toEqual([1, length]);
    cloud.settings.denies = () => false;
    await pools.settle();

    expect([cloud.ledger.resources, cluster.ledger.nodes]).toEqual([[], []]);
  });

  it('is kept with its Node when the pool is deleted with keepVms in mid-drain', async () => {
    const world = await startSettledPool({ provider: 'openstack', cluster: true }, {});
    const { cloud, cluster, pools, vmOf } = world;
    await world.advance(PAST_ANY_LAG_SECONDS);
    cluster.addPod({ name: 'web', node: vmOf(1).name, terminationSeconds: 20 });
    await pools.scale(0);
    await world.until(() => cluster.ledger.node(vmOf(1).name)?.cordoned);

    cloud.settings.denies = () => true;
    await pools.delete({ keepVms: true });
    await world.advance(120);
    cloud.settings.denies = () => false;
    await world.advance(120);

    expect(cloud.ledger.vms).toMatchObject([{ state: 'running' }]);
    expect(cluster.ledger.nodes).toMatchObject([{ cordoned: false }]);
  });
});

describe('a replacement that breaks before the old machine has gone', () => {
  it.each([
    [1, 'running'],
    [4, 'running'],
    [4, 'down'],
  ] as const)('is replaced in a pool of %i with one repair at a time, when its VM is %s', (replicas, vm) => {
    const paper = new PaperPool({ replicas, repair: { maxConcurrent: 1 } });
    paper.sicken(paper.ready.slice(0, 1), { vm: 'running' });
    paper.plan();
    const replacements = paper.beingMade;
    paper.bringUp();
    paper.sicken(replacements, { vm });

    expect(paper.plan().removals).toMatchObject([{ machine: { ordinal: replicas + 1 } }]);
    paper.settle();

    expect([paper.ready.length, paper.counted.length]).toEqual([replicas, replicas]);
  });
});

describe('a machine whose record cannot be read', () => {
  const planWithout = ({ pool, machines, now }: PaperPool, ordinal: number) => {
    const readable = machines.filter((machine) => machine.ordinal !== ordinal);
    return planPool(pool, readable, now, { unreadable: 1 });
  };

  it.each([0, 1])('takes the place of no old machine in a rollout with %i canaries', (canary) => {
    const paper = new PaperPool({ replicas: 3, rollout: { maxSurge: 1, maxUnavailable: 0, canary } });
    paper.revise();
    paper.plan();

    expect(planWithout(paper, 4)).toMatchObject({ removals: [], additions: [] });
  });

  it('is no usable replacement', () => {
    const paper = new PaperPool({ replicas: 3 });
    paper.sicken(paper.ready.slice(0, 1), { vm: 'running' });
    paper.plan();

    expect(planWithout(paper, 4)).toMatchObject({ removals: [], additions: [] });
  });

  it.each(['requests', 'removals'] as const)('is removed once mended, if it was among the %s', async (field) => {
    const world = await startSettledPool({ provider: 'openstack' }, { replicas: 2 });
    const { table } = world;
    const items = await table.items();
    const record = items.find(({ pk, sk }) => pk.startsWith('machines#') && Number(sk) === 1) as Item;
    const poolItem = items.find(({ pk }) => pk === 'pools') as Item;
    const pool = JSON.parse(String(poolItem.data));
    const { requests } = withRemovalRequest(pool, 1, { reason: 'requested' });
    world.allowErrors('is damaged');
    await table.put({ ...record, data: 'garbage' });
    await table.put({ ...poolItem, data: JSON.stringify({ ...pool, [field]: requests }) });
    world.recycle();

    await world.sweepAfter(60, 60);
    await table.put(record);
    await world.sweepAfter(60, 60);

    expect(world.ordinals()).toEqual([2, 3]);
  });
});

it('gives a drain that is under way the deadline of a spot warning', async () => {
  const world = await startSettledPool({ provider: 'ec2', cluster: true }, {});
  const { cluster, pools, vmOf } = world;
  const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };
  const pod = cluster.addPod({ name: 'job', node: vmOf(1).name, annotations });
  await pools.scale(0);
  await world.advance(300);
  expect(pod.evictedAt).toBeUndefined();

  await world.invoke('notice', { type: 'interruption', provider: 'ec2', providerId: vmOf(1).providerId });
  await world.advance(20);
  expect(pod.evictedAt).toBeUndefined();
  await world.advance(100);

  expect(pod.evictedAt).toBeDefined();
});

it('uncordons an orphan that drops out of a list in mid-drain', async () => {
  const world = await startSettledPool({ provider: 'cloudstack', cluster: true }, { timeouts: { orphanGrace: '1m' } });
  const { cloud, cluster, sweepAfter } = world;
  const owner = await world.marks();
  const orphan = cloud.plantVm({ name: `${owner.poolId}-90`, owner });
  const node = cluster.plantNode({ name: 'busy', providerId: orphan.providerId, ready: 'False' });
  cluster.addPod({ name: 'db', node: 'busy' });
  cluster.addAdmissionPolicy({ name: 'keep', pod: 'db', message: 'not now', reason: 'Forbidden' });
  await sweepAfter(0, 60, 60);
  expect(node.cordoned).toBe(true);

  cloud.settings.omitFromLists = (vm) => vm === orphan;
  await sweepAfter(60);
  cloud.settings.omitFromLists = () => false;
  cluster.setConditions('busy', { Ready: 'True' });
  await sweepAfter(60, 60);

  expect([orphan.state, node.cordoned, node.deletedAt]).toEqual(['running', false, undefined]);
});

it.each(['comes back', 'stops'])('keeps the Ready Node of an unlisted, drained orphan until it %s', async (end) => {
  const world = await startSettledPool({ provider: 'cloudstack', cluster: true }, { timeouts: { orphanGrace: '1m' } });
  const { cloud, cluster, sweepAfter } = world;
  const owner = await world.marks();
  const orphan = cloud.plantVm({ name: `${owner.poolId}-90`, owner });
  const node = cluster.plantNode({ name: 'busy', providerId: orphan.providerId, ready: 'False' });
  cloud.failNext('deleteVm', { status: 500, times: Infinity });
  await sweepAfter(0, 60, 60, 60);
  expect(await world.events('OrphanStuck')).toHaveLength(1);

  cluster.setConditions('busy', { Ready: 'True' });
  cloud.settings.omitFromLists = (vm) => vm === orphan;
  await sweepAfter(60);
  expect(node.deletedAt).toBeUndefined();

  if (end === 'stops') cluster.setConditions('busy', { Ready: 'Unknown' });
  else cloud.settings.omitFromLists = () => false;
  await sweepAfter(60);

  if (end === 'stops') expect(node.deletedAt).toBeDefined();
  else expect([node.cordoned, node.deletedAt]).toEqual([false, undefined]);
});
