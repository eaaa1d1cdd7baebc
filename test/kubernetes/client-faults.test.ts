import { readFile } from 'node:fs/promises';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { directTransport } from '../../local/simulators/connect.ts';
import { failure } from '../../local/simulators/kubernetes/endpoint.ts';
import { type ClusterSettings, ClusterSimulator } from '../../local/simulators/kubernetes/simulator.ts';
import type { Mishap } from '../../local/simulators/simulated-server.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import { STARTUP_TAINT } from '../../shared/domain/node.ts';
import type { HttpRequest, HttpResponse } from '../../shared/http/transport.ts';
import { NEEDED_RIGHTS, type Right } from '../../shared/kubernetes/rights.ts';
import { connect } from './stage.ts';

const ORIGIN = 'https://cluster.test';
const IDENTITY = { pool: 'workers', machine: 'workers-1' };
const TOKEN = { id: 'abc123', machine: 'workers-1', expiresAt: Date.parse('2099-01-01') };

type Interceptor = (request: HttpRequest) => HttpResponse | undefined;

async function start(settings: Partial<ClusterSettings> = {}, intercept?: Interceptor) {
  const simulator = new ClusterSimulator({ terminationSeconds: Infinity, ...settings });
  const transport = directTransport(new Map([[ORIGIN, simulator]]));
  const cluster = connect(simulator.credentials(ORIGIN), async (request) => intercept?.(request) ?? transport(request));
  simulator.registerNode({ name: 'n', taints: [STARTUP_TAINT], ready: 'True' });
  const addPods = (count: number, app: string) => {
    for (let index = 0; index < count; index++) simulator.addPod({ name: `${app}-${index}`, app, node: 'n' });
  };
  return { simulator, transport, cluster, addPods, node: (await cluster.getNode('n')) ?? expect.unreachable() };
}

afterEach(() => {
  vi.useRealTimers();
});

describe('a cluster that cannot be seen', () => {
  it.each<[Mishap, string]>([
    [{ status: 404 }, 'Transient'],
    [{ status: 502 }, 'Transient'],
    [{ status: 500 }, 'Transient'],
    [{ status: 410 }, 'Transient'],
    [{ status: 429 }, 'Throttled'],
    [{ status: 403 }, 'Unauthorized'],
    [{ lose: 'request' }, 'Transient'],
    [{ garble: true }, 'Transient'],
  ])('turns %j into a %s error, never into "gone" or "done"', async (mishap, kind) => {
    const { simulator, cluster, node } = await start();
    simulator.mishapFor = () => mishap;

    const calls = [
      cluster.identity(),
      cluster.getNode('n'),
      cluster.listNodes('unclaimed'),
      cluster.configureNode(node, IDENTITY, { labels: {}, taints: [] }),
      cluster.evictPods(node),
      cluster.attachedVolumes(node),
      cluster.ensureToken(TOKEN),
      cluster.deleteToken(TOKEN),
      cluster.deleteNode(node),
      cluster.missingRights(),
    ];

    const error = { kind, message: expect.stringMatching(/^cluster: /) };
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(error)));
  });

  it('fails a list whose second page fails', async () => {
    const { simulator, cluster } = await start({ pageSize: 1 });
    simulator.registerNode({ name: 'other' });
    simulator.mishapFor = () => (simulator.callsTo('listNodes').length === 2 ? { status: 410 } : undefined);

    await expect(cluster.listNodes('unclaimed')).rejects.toMatchObject({ kind: 'Transient' });
  });

  it('does not take a conflict on a node that is still there for a deletion', async () => {
    const { simulator, cluster, node } = await start();
    simulator.failNext('deleteNode', { status: 409 });

    await expect(cluster.deleteNode(node)).rejects.toMatchObject({ kind: 'Transient' });
  });

  it('cuts secrets from an error that quotes the request', async () => {
    const echo: Interceptor = ({ body, headers }) =>
      body ? failure(422, 'Invalid', `${headers.authorization} ${/"token-secret":"\w+"/.exec(body)}`) : undefined;
    const { cluster } = await start({}, echo);

    await expect(cluster.ensureToken(TOKEN)).rejects.toThrow('Bearer [redacted] "token-secret":"[redacted]"');
  });
});

describe('access', () => {
  it('asks who the cluster is once a minute, and tells it from another', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { simulator, transport, cluster } = await start();

    const [identity] = [await cluster.identity(), await cluster.identity()];
    expect(simulator.callsTo('identify')).toHaveLength(1);
    vi.setSystemTime(Date.now() + 61_000);
    await cluster.identity();
    expect(simulator.callsTo('identify')).toHaveLength(2);

    expect(await connect(simulator.credentials(ORIGIN, { elsewhere: true }), transport).identity()).not.toBe(identity);
  });

  it("calls a server under its path, and gives nodes the scheme's port", async () => {
    const { simulator, transport } = await start({ publishedServer: undefined });
    const cluster = connect(simulator.credentials('https://proxy.test/clusters/c-1'), (request) =>
      transport({ ...request, url: request.url.replace('https://proxy.test/clusters/c-1', ORIGIN) }),
    );

    expect(await cluster.joinInfo()).toMatchObject({ apiServerEndpoint: 'proxy.test:443' });
  });

  it('takes the CA from cluster-info, and says so when neither it nor the kubeconfig has one', async () => {
    const { simulator, transport, cluster } = await start();
    const withoutCa = simulator.credentials(ORIGIN).replace(/^ +certificate-authority-data:.*\n/m, '');
    expect(await connect(withoutCa, transport).joinInfo()).toEqual(await cluster.joinInfo());

    simulator.settings.deniedRights = ['get configmaps'];
    await expect(connect(withoutCa, transport).joinInfo()).rejects.toThrow('certificate-authority-data');
  });

  it('reads cluster-info as YAML, and says so when it is not', async () => {
    const { simulator } = await start();
    const joinInfoFrom = (kubeconfig: string) =>
      connect(simulator.credentials(ORIGIN), async () =>
        jsonResponse(200, { kind: 'ConfigMap', data: { kubeconfig } }),
      ).joinInfo();
    const kubeconfig = `# server: https://old.test, certificate-authority-data: b2xk
clusters: [{ cluster: { server: 'https://[fd00::1]:6443' } }]`;

    expect(await joinInfoFrom(kubeconfig)).toMatchObject({ apiServerEndpoint: '[fd00::1]:6443' });
    await expect(joinInfoFrom('clusters: [')).rejects.toThrow('kube-public/cluster-info: line 1');
  });

  it('names the rights that are missing', async () => {
    const { cluster } = await start({ deniedRights: ['patch nodes', 'create pods/eviction', 'delete secrets'] });

    expect(await cluster.missingRights()).toEqual([
      'patch nodes',
      'create pods/eviction',
      'delete secrets in kube-system',
    ]);
  });

  it('checks exactly the rights that examples/rbac.yaml grants', async () => {
    type Rule = Record<'apiGroups' | 'resources' | 'verbs' | 'resourceNames', string[]>;
    const manifest = await readFile(new URL('../../examples/rbac.yaml', import.meta.url), 'utf8');
    const granted = parseAllDocuments(manifest)
      .map((document) => document.toJS())
      .flatMap(({ metadata, rules = [] }) =>
        rules.flatMap(({ apiGroups, resources, resourceNames, verbs }: Rule) =>
          verbs.map((verb) => [verb, apiGroups, resources, metadata.namespace, resourceNames].join(' ')),
        ),
      );
    const line = ({ verb, group, resource, subresource, namespace, name }: Right) =>
      [verb, group, subresource ? `${resource}/${subresource}` : resource, namespace, name].join(' ');

    expect(granted.sort()).toEqual(NEEDED_RIGHTS.map(line).sort());
  });
});

describe('writes that meet trouble', () => {
  it('gives the token whose reply was lost, with the groups asked for', async () => {
    const { simulator, cluster } = await start();
    const request = { ...TOKEN, groups: ['system:bootstrappers:a', 'system:bootstrappers:b'] };
    simulator.failNext('createToken', { lose: 'reply' });

    await expect(cluster.ensureToken(request)).rejects.toMatchObject({ kind: 'Transient' });
    const token = await cluster.ensureToken(request);

    expect(simulator.acceptsToken(token ?? '')).toBe(true);
    expect(simulator.ledger.tokensEverCreated).toMatchObject([
      { data: { 'auth-extra-groups': request.groups.join() } },
    ]);
  });

  it.each([
    { rivalWrites: 3, outcome: 'fulfilled', taints: ['rival-0', 'rival-1', 'rival-2'] },
    { rivalWrites: Infinity, outcome: 'rejected', taints: expect.arrayContaining([STARTUP_TAINT.key]) },
  ])('is $outcome when a rival gets in first $rivalWrites times', async ({ rivalWrites, outcome, taints }) => {
    const { simulator, cluster, node } = await start();
    let writes = 0;
    simulator.mishapFor = ({ role }) => {
      if (role !== 'patchNode' || writes >= rivalWrites) return;
      simulator.addTaint('n', { key: `rival-${writes++}`, effect: 'NoSchedule' });
    };

    const [result] = await Promise.allSettled([cluster.configureNode(node, IDENTITY, { labels: {}, taints: [] })]);

    expect(result.status).toBe(outcome);
    expect(simulator.ledger.node('n')?.taints.map(({ key }) => key)).toEqual(taints);
  });
});

describe('evictions', () => {
  it('costs one call when nothing is left', async () => {
    const { simulator, cluster, node } = await start();
    simulator.addPod({ name: 'proxy', node: 'n', owner: 'DaemonSet' });
    const before = simulator.calls.length;

    expect(await cluster.evictPods(node)).toEqual({ done: true });
    expect(simulator.calls.slice(before)).toMatchObject([{ role: 'listPods' }]);
  });

  it('bounds one round, and reaches the pods behind many blocked ones', async () => {
    const { simulator, cluster, node, addPods } = await start({ terminationSeconds: 0 });
    addPods(130, 'blocked');
    addPods(20, 'free');
    simulator.addBudget({ name: 'blocked', minAvailable: 130 });

    await cluster.evictPods(node);
    expect(simulator.callsTo('evict')).toHaveLength(128);

    for (let round = 0; round < 25; round++) await cluster.evictPods(node);
    expect(simulator.ledger.pods.filter(({ app }) => app === 'free')).toEqual([]);
  });

  it('stops at a rate limit, eight calls at a time, and does not call it a budget', async () => {
    const { simulator, cluster, node, addPods } = await start({ callMs: 2 });
    addPods(50, 'web');
    simulator.failNext('evict', { status: 429, times: Infinity, retryAfterSeconds: 7 });

    await expect(cluster.evictPods(node)).rejects.toMatchObject({ kind: 'Throttled', retryAfterSeconds: 7 });
    expect(simulator.callsTo('evict')).toHaveLength(8);
  });

  it("evicts the other pods before it reports one pod's failure", async () => {
    const { simulator, cluster, node, addPods } = await start();
    addPods(20, 'web');
    simulator.failNext('evict', { status: 500 });

    await expect(cluster.evictPods(node)).rejects.toThrow('cluster: cannot evict pod default/web-0');
    expect(simulator.ledger.evictions).toHaveLength(19);
  });

  it.each([
    [failure(400, undefined, 'admission webhook "vm.test" denied the request: migrating'), true, 'webhook "vm.test"'],
    [failure(404, 'NotFound', 'admission webhook "vm.test" denied the request: no such VM'), true, '(no such VM)'],
    [
      failure(403, 'Forbidden', 'poddisruptionbudget.policy "db" is forbidden: pdb disruptions allowed is negative'),
      true,
      'budget db',
    ],
    [failure(403, 'Forbidden', 'no', { causes: [{ reason: 'NamespaceTerminating' }] }), false, 'to stop'],
  ])('waits on refusal %#', async (refusal, blocked, words) => {
    const { cluster, node, addPods } = await start({}, ({ method }) => (method === 'POST' ? refusal : undefined));
    addPods(1, 'web');

    expect(await cluster.evictPods(node)).toEqual({ done: false, blocked, waitingFor: expect.stringContaining(words) });
  });
});
