import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { EVENTUALLY, Installation } from '../embedded/installation.ts';
import { startWatchedCloud } from '../embedded/watched-cloud.ts';
import { runGuests } from './guests.ts';
import { type KubeAdmin, type KubeObject, NODES, PODS } from './kubernetes-admin.ts';
import { isCordoned, isHeldBack, isServing, namesOf } from './kubernetes-objects.ts';
import { type KubernetesTestbed, startKubernetes } from './kubernetes-testbed.ts';
import { runScheduler } from './stand-in-scheduler.ts';

let testbed: KubernetesTestbed;
let admin: KubeAdmin;

beforeAll(async () => {
  testbed = await startKubernetes();
  admin = testbed.admin;
});
afterAll(() => testbed?.stop());
beforeEach(() => admin.empty());

async function expectNoNodeOrToken() {
  expect([...(await admin.nodes()), ...(await admin.tokens())]).toEqual([]);
}

describe('nodes of the real Kubernetes, on a simulated cloud', () => {
  async function start() {
    const { cloud, credentials, intercept } = await startWatchedCloud();
    runGuests(testbed, () => cloud.ledger.vms.filter(({ state }) => state === 'running'));
    const poolwright = Installation.forTest();
    await poolwright.serve({ cloud: credentials, cluster: testbed.kubeconfig });
    const template = { ...cloud.samples.template, bootstrap: 'kubeadm' };
    const pool = {
      name: 'workers',
      replicas: 1,
      credentials: 'cloud',
      cluster: 'cluster',
      rollout: { soak: '5s' },
      template,
    };

    /** For each VM that Poolwright deletes, the pods that its node has at that moment. */
    const podsAtDeletion = new Map<string, KubeObject[]>();
    intercept('deleteVm', async (carryOut, { url }) => {
      const vm = cloud.ledger.vms.find(({ id }) => url.endsWith(id));
      if (vm) podsAtDeletion.set(vm.name, await admin.list(`${PODS}?fieldSelector=spec.nodeName=${vm.name}`));
      return carryOut();
    });
    return { cloud, intercept, poolwright, pool, podsAtDeletion };
  }

  async function startWithGuardedPod(settings = {}) {
    const stage = await start();
    await stage.poolwright.apply({ ...stage.pool, ...settings }).succeeds();
    const [node = ''] = namesOf(await admin.nodes());
    await admin.addPod({ name: 'db-0', app: 'db', node });
    await admin.setBudget({ name: 'keep-db', app: 'db', minAvailable: 1 });
    return { ...stage, node };
  }

  it('keep the startup taint while initialize fails, though they are Ready, and lose it after', async () => {
    const { cloud, intercept, poolwright, pool } = await start();
    const heldBackAtInitialize: boolean[] = [];
    cloud.failNext('initialize', { status: 500 });
    intercept('initialize', async (carryOut) => {
      const isReady = ({ status }: KubeObject) => status?.conditions?.some((it) => it.status === 'True');
      heldBackAtInitialize.push(
        isHeldBack(await vi.waitUntil(async () => (await admin.nodes()).find(isReady), EVENTUALLY)),
      );
      return carryOut();
    });

    await poolwright.apply({ ...pool, node: { labels: { 'node-role.kubernetes.io/worker': '' } } }).succeeds();

    expect(heldBackAtInitialize.length).toBeGreaterThanOrEqual(2);
    expect(heldBackAtInitialize).not.toContain(false);
    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ initializedAt: expect.any(Number) }]);
    const nodes = await admin.nodes();
    expect(nodes.map(isHeldBack)).toEqual([false]);
    expect(nodes[0]?.metadata.labels).toMatchObject({
      'node-role.kubernetes.io/worker': '',
      'poolwright.dev/pool': 'workers',
      'poolwright.dev/machine': cloud.ledger.vms[0]?.name,
    });
    expect(await admin.tokens()).toEqual([]);
  });

  it('stay while a budget holds their drain, and go once it allows', async () => {
    const { cloud, poolwright, podsAtDeletion, node } = await startWithGuardedPod();

    const scaling = poolwright.start('scale workers 0 --wait');

    expect(await scaling.prints(/DrainBlocked/)).toMatch(/default\/db-0.*keep-db/);
    expect(await poolwright.run(`describe workers ${node}`)).toMatch(/default\/db-0.*keep-db/);
    expect((await admin.nodes()).map(isCordoned)).toEqual([true]);
    expect(await admin.podState('db-0')).toBe('present');
    expect(cloud.ledger.vms).toMatchObject([{ state: 'running' }]);

    await admin.setBudget({ name: 'keep-db', app: 'db', minAvailable: 0 });

    await scaling.succeeds();
    expect([...podsAtDeletion]).toEqual([[node, []]]);
    expect(cloud.ledger.resources).toEqual([]);
    await expectNoNodeOrToken();
  });

  it('go in spite of a budget once the drain has timed out, and no sooner', async () => {
    const { cloud, poolwright, podsAtDeletion, node } = await startWithGuardedPod({ timeouts: { drain: '4s' } });
    const askedAt = Date.now();

    await poolwright.run('scale workers 0 --wait');

    expect(podsAtDeletion.get(node)?.map(isServing)).toEqual([true]);
    expect(cloud.ledger.vmsEverCreated[0]?.deleteRequestedAt).toBeGreaterThanOrEqual(askedAt + 4000);
    expect(await poolwright.run('events workers')).toMatch(/DrainTimedOut.*timeouts\.drain \(4s\)/);
    expect(cloud.ledger.resources).toEqual([]);
    await expectNoNodeOrToken();
  });

  it('are drained one by one for a new image, under a budget that lets one pod go at a time', async () => {
    const { cloud, poolwright, pool, podsAtDeletion } = await start();
    await poolwright.apply({ ...pool, replicas: 3 }).succeeds();
    const open = async () => (await admin.nodes()).filter(({ spec }) => !spec?.taints?.length);
    await expect.poll(open, EVENTUALLY).toHaveLength(3);
    const oldNodes = namesOf(await admin.nodes());
    runScheduler(admin);
    await testbed.kubectl('create', 'deployment', 'web', '--image=none', '--replicas=6');
    const untilAllServe = () =>
      expect.poll(async () => (await admin.list(PODS)).map(isServing), EVENTUALLY).toEqual(Array(6).fill(true));
    await untilAllServe();
    await admin.setBudget({ name: 'keep-web', app: 'web', minAvailable: 5 });
    const [nodeHistory, podHistory] = [await admin.record(NODES), await admin.record(PODS)];

    await poolwright
      .apply({ ...pool, replicas: 3, template: { ...pool.template, ...cloud.samples.otherImage } })
      .succeeds();

    await untilAllServe();
    const [nodeStates, podStates] = [await nodeHistory(), await podHistory()];
    const counts = (states: KubeObject[][], test: (object: KubeObject) => boolean) =>
      states.map((objects) => objects.filter(test).length);
    expect(Math.max(...counts(nodeStates, isCordoned))).toBe(1);
    expect(Math.min(...counts(nodeStates, (node) => !isCordoned(node) && !isHeldBack(node)))).toBe(3);
    expect(Math.min(...counts(podStates, isServing))).toBe(5);
    expect(Object.fromEntries(podsAtDeletion)).toEqual(Object.fromEntries(oldNodes.map((node) => [node, []])));
    expect(cloud.ledger.vms).toMatchObject(Array(3).fill(cloud.samples.otherImage));
    expect(namesOf(await admin.nodes())).toEqual(cloud.ledger.vms.map(({ name }) => name).sort());
    expect(await admin.tokens()).toEqual([]);
  });
});
