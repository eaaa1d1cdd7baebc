import { describe, expect, it } from 'vitest';
import { boot } from '../../local/simulators/kubernetes/guest-boot.ts';
import { readJoinInstructions } from '../../local/simulators/kubernetes/join-instructions.ts';
import { hasStartupTaint, type LedgerNode } from '../../local/simulators/kubernetes/ledger.ts';
import type { CheckView } from '../../shared/domain/api/views.ts';
import { POOL_LABEL } from '../../shared/domain/node.ts';
import { HOSTILE_VALUE, OWN_MULTIPART } from '../kubernetes/join-request.ts';
import type { World, WorldOptions } from '../support/world.ts';
import { conditionsOf, only, ordinalsOf, startBriskWorld } from './brisk-world.ts';

const INSTALLERS = ['kubeadm', 'k3s', 'rke2'] as const;
const SOON = { withinSeconds: 120 };
const GPU_TAINT = { key: 'gpu', value: 'a100', effect: 'NoSchedule' };

function startClusterWorld(options: Partial<WorldOptions> = {}) {
  return startBriskWorld({ cluster: true, ...options });
}

function instructionsIn({ cloud, kubelets }: Pick<World, 'cloud' | 'kubelets'>) {
  return readJoinInstructions(only(cloud.ledger.vms).userData ?? '', kubelets.settings.image);
}

it("joins after the cloud's own runcmd, and does not displace it", async () => {
  const { cluster, pools } = await startClusterWorld({ kubelets: { image: 'cloud-init-with-vendor-runcmd' } });

  await pools.applyAndSettle({}, SOON);

  expect(cluster.ledger.nodes).toHaveLength(1);
});

describe('on Flatcar', () => {
  const startFlatcarWorld = () => startClusterWorld({ provider: 'anexia', kubelets: { image: 'flatcar' } });

  it.each(INSTALLERS)('%s joins with no user data', async (bootstrap) => {
    const world = await startFlatcarWorld();

    await world.pools.applyAndSettle({ template: { bootstrap } }, SOON);

    expect(world.cluster.ledger.nodes).toHaveLength(1);
    expect(instructionsIn(world).installer).toBe(bootstrap);
  });

  it("runs the parts of the owner's MIME multipart too", async () => {
    const { cloud, pools } = await startFlatcarWorld();

    await pools.applyAndSettle({ template: { userData: OWN_MULTIPART.replace('echo own', '/opt/bin/own') } }, SOON);

    expect(boot(only(cloud.ledger.vms).userData ?? '', 'flatcar').scripts).toEqual([
      '#!/bin/sh\n/opt/bin/own >>log',
      expect.stringContaining('kubeadm join'),
    ]);
  });

  it.each(INSTALLERS)('%s joins beside Ignition, in which a secret stays data', async (bootstrap) => {
    const { cloud, cluster, pools, secrets } = await startFlatcarWorld();
    const secret = `${HOSTILE_VALUE}%41"}]}`;
    secrets.set('registry', secret);
    const files = [
      { path: '/etc/by-hand', contents: { source: 'data:,<<SECRET:registry>>' } },
      { path: '/etc/by-butane', contents: { source: 'data:,%3C%3CPOOL_NAME%3E%3E%20%3C%3CSECRET%3Aregistry%3E%3E' } },
    ];
    const passwd = { users: [{ name: 'core', passwordHash: '<<SECRET:registry>>' }] };
    const userData = JSON.stringify({ ignition: { version: '3.3.0' }, passwd, storage: { files } });

    await pools.applyAndSettle({ template: { bootstrap, userData } }, SOON);

    const sent = only(cloud.ledger.vms).userData ?? '';
    expect(cluster.ledger.nodes).toHaveLength(1);
    expect(JSON.parse(sent).passwd).toEqual({ users: [{ name: 'core', passwordHash: secret }] });
    expect(Object.fromEntries(boot(sent, 'flatcar').files)).toMatchObject({
      '/etc/by-hand': secret,
      '/etc/by-butane': `workers ${secret}`,
    });
  });
});

describe.each([
  ['k3s', 'cluster.test:6443'],
  ['rke2', 'cluster.test:9345'],
])('bootstrap: %s', (type, endpoint) => {
  async function startAgentWorld() {
    const world = await startClusterWorld({ cluster: { publishedServer: undefined } });
    reachClusterAt(world, 'https://cluster.test:6443');
    return world;
  }

  it("joins the supervisor with a token of its own that pins the cluster's CA", async () => {
    const world = await startAgentWorld();

    await world.pools.applyAndSettle({ template: { bootstrap: type } }, SOON);

    const { cloud, cluster } = world;
    expect(instructionsIn(world)).toMatchObject({ installer: type, endpoint, caFileHash: expect.any(String) });
    expect(only(cluster.ledger.nodes).name).toBe(only(cloud.ledger.vms).name);
    expect(only(cluster.ledger.tokensEverCreated)).toMatchObject({
      data: { 'auth-extra-groups': `system:bootstrappers:${type}:default-node-token` },
      deletedAt: expect.any(Number),
    });
  });

  it("registers behind the startup taint, and keeps the labels and taints of the owner's flags and file", async () => {
    const { cluster, pools, until } = await startAgentWorld();
    let registered: LedgerNode | undefined;
    cluster.ledger.on('change', (entry) => {
      if (entry.kind === 'node') registered ??= structuredClone(entry);
    });
    const kubeletArgs = { 'node-labels': 'a=1,b=2', 'register-with-taints': 'flag:NoSchedule' };
    const content = 'node-label: [file=1]\nnode-taint: ["file:NoSchedule"]\n';
    const userData = `#cloud-config\n${JSON.stringify({ write_files: [{ path: `/etc/rancher/${type}/config.yaml`, content }] })}`;

    await pools.apply({ node: { taints: [GPU_TAINT] }, template: { bootstrap: { type, kubeletArgs }, userData } });
    const node = await until(() => registered, SOON);

    expect(hasStartupTaint(node)).toBe(true);
    expect(node.taints.map(({ key }) => key)).toEqual(expect.arrayContaining(['file', 'flag', 'gpu']));
    expect(node.labels).toMatchObject({ a: '1', b: '2', file: '1', [POOL_LABEL]: 'workers' });
  });
});

describe('the address that nodes join', () => {
  it.each([
    ['https://10.0.0.10:6443', 'https://127.0.0.1:6443', '10.0.0.10:6443'],
    ['https://10.0.0.10:6443', 'https://proxy.test', '10.0.0.10:6443'],
    ['https://127.0.0.1:6443', 'https://proxy.test', 'proxy.test:443'],
  ])('with %s published and %s in the kubeconfig is %s', async (publishedServer, server, endpoint) => {
    const world = await startClusterWorld({ cluster: { publishedServer } });
    reachClusterAt(world, server);

    await world.pools.applyAndSettle({}, SOON);

    expect(instructionsIn(world).endpoint).toBe(endpoint);
  });

  it.each([
    ['k3s', 'https://127.0.0.1:6443'],
    ['k3s', 'https://0.0.0.0:6443'],
    ['rke2', 'https://[::1]:6443'],
    ['kubeadm', 'https://localhost:6443'],
  ])('is asked for when %s knows only %s, and nothing is made until it is given', async (type, server) => {
    const world = await startClusterWorld({ cluster: { publishedServer: undefined } });
    const { cloud, cluster, pools, advance } = world;
    reachClusterAt(world, server);
    const namesTheField = expect.stringContaining('template.bootstrap.apiServerEndpoint');

    await pools.apply({ template: { bootstrap: type } });
    await advance(60);

    expect(cloud.ledger.vmsEverCreated).toEqual([]);
    expect(cluster.ledger.tokensEverCreated).toEqual([]);
    expect(await conditionsOf(world)).toMatchObject([{ message: namesTheField }]);
    expect(await failedChecks(world)).toMatchObject([{ check: 'join', message: namesTheField }]);

    await pools.applyAndSettle({ template: { bootstrap: { type, apiServerEndpoint: '10.0.0.10:6443' } } });

    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    expect(await failedChecks(world)).toEqual([]);
  });

  it("is the owner's word, even on loopback, where an image may run a proxy", async () => {
    const { cluster, pools, until } = await startClusterWorld();

    await pools.apply({ template: { bootstrap: { type: 'kubeadm', apiServerEndpoint: '127.0.0.1:6443' } } });

    expect(await until(() => cluster.ledger.refusedJoins[0], SOON)).toMatchObject({
      reason: '127.0.0.1:6443 is the VM itself',
    });
  });

  it('does not matter to another installer', async () => {
    const world = await startClusterWorld({ cluster: { publishedServer: undefined } });
    reachClusterAt(world, 'https://127.0.0.1:6443');
    const userData = '#!/bin/sh\n/opt/join --token <<BOOTSTRAP_TOKEN>> --register-with-taints <<STARTUP_TAINT>>\n';

    await world.pools.applyAndSettle({ template: { bootstrap: 'custom', userData } }, SOON);

    expect(await failedChecks(world)).toEqual([]);
  });
});

// An upgrade does this to a create that the release before left open.
it.each(['ec2', 'azure'] as const)('on %s, a create repeated with other user data keeps its VM', async (provider) => {
  const { cloud, cluster, pools, failNext, recycle, until } = await startClusterWorld({
    provider,
    cloud: { hideNewVmsSeconds: 20 },
  });
  failNext({ role: 'createVm' }, { lose: 'reply' });
  await pools.apply();
  const { userData } = await until(() => cloud.ledger.vms[0]);

  cluster.settings.publishedServer = 'https://10.0.0.11:6443';
  recycle();
  await pools.settle();

  expect(cloud.callsTo('createVm').length).toBeGreaterThan(1);
  expect(only(cloud.ledger.vmsEverCreated).userData).toBe(userData);
  expect(ordinalsOf(await pools.machines())).toEqual([1]);
});

function reachClusterAt(
  { hosts, credentials, cluster }: Pick<World, 'hosts' | 'credentials' | 'cluster'>,
  url: string,
) {
  hosts.set(url, { service: 'cluster', simulator: cluster });
  credentials.set('cluster', cluster.credentials(url));
}

async function failedChecks({ api }: Pick<World, 'api'>): Promise<CheckView[]> {
  const { body } = await api<{ items: CheckView[] }>('GET', '/v1/pools/workers/doctor');
  return body.items.filter(({ ok }) => !ok);
}
