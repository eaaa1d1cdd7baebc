import { expect, it } from 'vitest';
import { CONTAINER_IMAGE } from '../testbeds/guest.ts';
import { type KubeObject, NODES, PODS } from './kubernetes-admin.ts';
import { isCordoned, isHeldBack, isServing, namesOf } from './kubernetes-objects.ts';
import { startWithGuests } from './qemu-stage.ts';

const ROLE = 'node-role.kubernetes.io/worker';
const NO_LOAD_BALANCERS = 'node.kubernetes.io/exclude-from-external-load-balancers';
const TAINT = { key: 'dedicated', value: 'web', effect: 'NoSchedule' };

/** One pod that needs a moment to stop, and says so if it was given that moment. */
const DEPLOYMENT = {
  metadata: { name: 'web' },
  spec: {
    selector: { matchLabels: { app: 'web' } },
    template: {
      metadata: { labels: { app: 'web' } },
      spec: {
        tolerations: [TAINT],
        terminationGracePeriodSeconds: 600,
        containers: [
          {
            name: 'web',
            image: CONTAINER_IMAGE,
            imagePullPolicy: 'Never',
            command: [
              '/bin/sh',
              '-c',
              `trap '/bin/sleep 3; printf finished >/dev/termination-log; exit 0' TERM; /bin/sleep 1d & wait`,
            ],
          },
        ],
      },
    },
  },
};

// One story, since each boot takes minutes.
it('joins a real guest, replaces it within a disruption budget, and drains and removes the second', async () => {
  const stage = await startWithGuests();
  const { admin, cloud, intercept, poolwright, until, untilSucceeded, onlyMachine } = stage;
  const pool = { ...stage.pool, node: { labels: { [ROLE]: '' }, taints: [TAINT] } };
  const [nodeHistory, podHistory] = [await admin.record(NODES), await admin.record(PODS)];
  const podsOn = (node: string) => admin.list(`${PODS}?fieldSelector=spec.nodeName=${node}`);
  const untilPodServesOn = (node: string) =>
    until(`a pod runs on ${node}`, async () => (await podsOn(node)).find(isServing));

  const atDeletion = new Map<string, { node: KubeObject | undefined; pods: KubeObject[] }>();
  intercept('deleteVm', async (carryOut, { url }) => {
    const { name } = cloud.ledger.vms.find(({ id }) => url.endsWith(id)) ?? {};
    if (name) atDeletion.set(name, { node: await admin.find(`${NODES}/${name}`), pods: await podsOn(name) });
    return carryOut();
  });

  async function expectJoined({ name, addresses, providerId }: ReturnType<typeof onlyMachine>): Promise<void> {
    const registered = (await nodeHistory()).flat().find(({ metadata }) => metadata.name === name);
    expect(registered && isHeldBack(registered)).toBe(true);
    const nodes = await admin.nodes();
    expect(nodes).toMatchObject([
      {
        metadata: { name, labels: { [ROLE]: '', 'poolwright.dev/pool': 'workers', 'poolwright.dev/machine': name } },
        spec: { providerID: providerId, taints: [TAINT] },
        status: { addresses: expect.arrayContaining([{ type: 'InternalIP', address: addresses[0] }]) },
      },
    ]);
    expect(await admin.tokens()).toEqual([]);
  }

  async function expectDrained({ name }: ReturnType<typeof onlyMachine>, pod: KubeObject): Promise<void> {
    const lastState = (await podHistory()).flat().findLast(({ metadata }) => metadata.uid === pod.metadata.uid);
    expect(lastState?.status).toMatchObject({
      conditions: expect.arrayContaining([expect.objectContaining({ reason: 'EvictionByEvictionAPI' })]),
      containerStatuses: [{ state: { terminated: { exitCode: 0, message: 'finished' } } }],
    });
    expect(atDeletion.get(name)).toMatchObject({
      node: { metadata: { labels: { [NO_LOAD_BALANCERS]: expect.any(String) } }, spec: { unschedulable: true } },
      pods: [],
    });
  }

  // A guest joins, and runs the pod that was waiting for it.
  await admin.call('POST', '/apis/apps/v1/namespaces/default/deployments', DEPLOYMENT);
  await untilSucceeded(poolwright.apply(pool));

  const first = onlyMachine();
  const firstPod = await untilPodServesOn(first.name);
  await expectJoined(first);

  // A second guest joins to replace it, but the budget keeps the first.
  await admin.setBudget({ name: 'keep-web', app: 'web', minAvailable: 1 });
  const rollout = poolwright.apply({ ...pool, template: { ...pool.template, ...cloud.samples.otherImage } });
  await until('the drain is blocked', () => rollout.hasEnded || rollout.transcript.includes('DrainBlocked'));

  expect(await rollout.prints(/DrainBlocked/)).toMatch(new RegExp(`${firstPod.metadata.name}.*keep-web`));
  expect(cloud.ledger.vms).toMatchObject([{ state: 'running' }, { state: 'running' }]);
  expect(namesOf((await admin.nodes()).filter(isCordoned))).toEqual([first.name]);
  expect(namesOf((await admin.list(PODS)).filter(isServing))).toEqual([firstPod.metadata.name]);

  // The budget gives way, and the pod moves.
  await admin.setBudget({ name: 'keep-web', app: 'web', minAvailable: 0 });
  await untilSucceeded(rollout);

  const second = onlyMachine();
  const secondPod = await untilPodServesOn(second.name);
  expect(second).toMatchObject(cloud.samples.otherImage);
  await expectJoined(second);
  await expectDrained(first, firstPod);

  // The second is drained and removed, and nothing is left.
  await untilSucceeded(poolwright.start('scale workers 0 --wait'));

  await expectDrained(second, secondPod);
  expect(cloud.ledger.vmsEverCreated).toHaveLength(2);
  expect(cloud.ledger.resources).toEqual([]);
  expect([...(await admin.nodes()), ...(await admin.tokens())]).toEqual([]);
});
