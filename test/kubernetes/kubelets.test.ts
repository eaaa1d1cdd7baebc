import { install } from '@sinonjs/fake-timers';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { directTransport } from '../../local/simulators/connect.ts';
import { type KubeletSettings, runKubelets } from '../../local/simulators/kubernetes/kubelets.ts';
import { hasStartupTaint, isReady } from '../../local/simulators/kubernetes/ledger.ts';
import { ClusterSimulator } from '../../local/simulators/kubernetes/simulator.ts';
import { Ledger, type LedgerVm } from '../../local/simulators/ledger.ts';
import { STARTUP_TAINT } from '../../shared/domain/node.ts';
import { joinUserData } from '../../shared/kubernetes/join/user-data.ts';
import { JOIN_REQUEST } from './join-request.ts';
import { connect } from './stage.ts';

const ORIGIN = 'https://cluster.test';

// Vitest's own fake clock slows to a crawl with thousands of timers.
let clock: ReturnType<typeof install>;
const pass = (seconds: number) => clock.tick(seconds * 1000);

beforeEach(() => {
  clock = install({ now: 0, toFake: ['Date', 'setTimeout', 'clearTimeout'] });
});
afterEach(() => {
  clock.uninstall();
});

async function start(settings: Partial<KubeletSettings> = {}, tokenSeconds = 600) {
  const cloud = { ledger: new Ledger() };
  const simulator = new ClusterSimulator();
  const cluster = connect(simulator.credentials(ORIGIN), directTransport(new Map([[ORIGIN, simulator]])));
  runKubelets(cloud, simulator, settings);
  const token = (await cluster.ensureToken({ id: 'abc123', machine: 'm', expiresAt: tokenSeconds * 1000 })) ?? '';

  const setState = (vm: LedgerVm, state: LedgerVm['state']) => cloud.ledger.update(vm, { state });
  const create = (name = 'm', text?: string) => {
    const userData = text ?? joinUserData({ ...JOIN_REQUEST, token, identity: { pool: 'workers', machine: name } });
    const fields = { id: name, name, providerId: `test:///${name}`, addresses: ['10.0.0.5'], userData };
    const rest = { zone: undefined, size: 'small', image: 'blank', createdAt: Date.now(), bootEndsAt: Infinity };
    return cloud.ledger.add<LedgerVm>({ kind: 'vm', state: 'booting', ...fields, ...rest });
  };
  const boot = (name?: string, text?: string) => {
    const vm = create(name, text);
    setState(vm, 'running');
    return vm;
  };
  const read = async (name = 'm') => (await cluster.getNode(name)) ?? expect.unreachable(`no node ${name}`);
  return { simulator, ledger: simulator.ledger, cluster, token, create, boot, setState, read };
}

describe('simulated kubelets', () => {
  it('registers 30 seconds after the boot, as the user data says, and is Ready soon after', async () => {
    const { ledger, create, setState, read } = await start();
    const vm = create();
    pass(100);
    setState(vm, 'running');

    pass(30);
    expect(ledger.nodes).toMatchObject([{ name: 'm', registeredAt: 130_000, vmId: 'm', providerId: 'test:///m' }]);
    expect(await read()).toMatchObject({ ready: false, labels: { tier: 'gold', 'poolwright.dev/pool': 'workers' } });
    pass(5);
    expect(await read()).toMatchObject({ ready: true, taints: [STARTUP_TAINT, ...JOIN_REQUEST.settings.taints] });
  });

  it('reads free text, and registers with the startup taint only if it is there', async () => {
    const { token, boot, read } = await start();
    boot(
      'a',
      `install --token ${token} --node-name=own --node-labels=a=1,b= --taint '${STARTUP_TAINT.key}:NoSchedule'`,
    );
    boot('b', `token: ${token}`);
    pass(35);

    expect(await read('own')).toMatchObject({ taints: [STARTUP_TAINT], labels: { a: '1', b: '' } });
    expect(await read('b')).toMatchObject({ taints: [] });
  });

  it('does not join with a token that has expired, is wrong or is absent', async () => {
    const { ledger, boot } = await start({}, 40);
    boot('wrong', 'abc123.0000000000000000');
    boot('plain', '#cloud-config');
    pass(20);
    boot('late');
    pass(600);

    expect(ledger.nodes).toEqual([]);
    expect(ledger.refusedJoins.map(({ vmId }) => vmId)).toEqual(['wrong', 'late']);
  });

  it('can join early, by address, untainted and with its provider id late', async () => {
    const knobs = { joinsEarly: true, nodeName: 'address', omitsStartupTaint: true, providerIdSeconds: 60 } as const;
    const { ledger, create } = await start(knobs);
    create();

    pass(30);
    expect(ledger.nodes).toMatchObject([{ name: 'ip-10-0-0-5.ec2.internal', providerId: undefined }]);
    expect(ledger.nodes.map(hasStartupTaint)).toEqual([false]);
    pass(60);
    expect(ledger.nodes).toMatchObject([{ providerId: 'test:///m' }]);
  });

  it('does not join when told never to, or once its VM has gone', async () => {
    const { ledger, boot, setState } = await start({ neverJoins: ({ name }) => name === 'never' });
    boot('never');
    boot('fine');
    setState(boot('gone'), 'gone');
    pass(600);

    expect(ledger.nodes.map(({ name }) => name)).toEqual(['fine']);
  });

  it('follows its VM down and up, and stays when the VM has gone', async () => {
    const { ledger, boot, setState } = await start();
    const vm = boot();
    const readiness = (['running', 'stopped', 'running', 'gone'] as const).flatMap((state) => {
      setState(vm, state);
      pass(60);
      return ledger.nodes.map(isReady);
    });

    expect(readiness).toEqual([true, false, true, false]);
  });

  it('moves into a stale Node of its name, which keeps its old provider id', async () => {
    const { simulator, boot, read } = await start();
    const { uid } = simulator.plantNode({ name: 'm', providerId: 'test:///old' });
    boot();
    pass(35);

    expect(await read()).toMatchObject({ uid, providerId: 'test:///old', ready: true, taints: [] });
  });

  it('serves 5,000 nodes in pages', async () => {
    const { simulator, cluster, token, boot } = await start();
    for (let ordinal = 0; ordinal < 5000; ordinal++) boot(`m-${ordinal}`, token);
    pass(35);

    const nodes = await cluster.listNodes('unclaimed');
    expect(new Set(nodes.filter(({ ready }) => ready).map(({ name }) => name)).size).toBe(5000);
    expect(simulator.callsTo('listNodes')).toHaveLength(10);
  });
});

describe('simulated workloads', () => {
  it("records each moment of a node's life", async () => {
    const { ledger, cluster, boot, read } = await start();
    boot();
    pass(40);
    await cluster.configureNode(await read(), JOIN_REQUEST.identity, JOIN_REQUEST.settings);
    pass(10);
    await cluster.cordon(await read());
    pass(10);
    await cluster.deleteNode(await read());

    expect(ledger.nodesEverRegistered).toMatchObject([
      { registeredAt: 30_000, untaintedAt: 40_000, cordonedAt: 50_000, deletedAt: 60_000 },
    ]);
  });

  it('ends an evicted pod only while its kubelet lives, and then detaches its volume', async () => {
    const { simulator, cluster, read } = await start();
    simulator.registerNode({ name: 'm', ready: 'Unknown' });
    simulator.addPod({ name: 'db', node: 'm', volume: 'pv-1' });
    const node = await read();
    await cluster.evictPods(node);
    pass(600);
    expect(await cluster.evictPods(node)).toMatchObject({ done: false });

    simulator.setConditions('m', { Ready: 'True' });
    expect(await cluster.evictPods(node)).toEqual({ done: true });
    expect(await cluster.attachedVolumes(node)).toEqual(['pv-1']);
    pass(5);
    expect(await cluster.attachedVolumes(node)).toEqual([]);
  });

  it("holds a drain under a budget until the first pod's replacement has a node", async () => {
    const { simulator, ledger, cluster, read } = await start();
    simulator.registerNode({ name: 'm', ready: 'True' });
    for (const name of ['web-a', 'web-b']) simulator.addPod({ name, app: 'web', owner: 'ReplicaSet' });
    simulator.addBudget({ name: 'web', minAvailable: 1 });
    await cluster.cordon(await read());
    expect(await cluster.evictPods(await read())).toMatchObject({ blocked: true });

    simulator.registerNode({ name: 'new', ready: 'True' });
    expect(await cluster.evictPods(await read())).toMatchObject({ blocked: false });
    pass(5);

    expect(ledger.pods.map(({ node }) => node)).toEqual(['new', 'new']);
    expect(ledger.evictions.map(({ refusedBy }) => refusedBy)).toEqual([[], ['web'], []]);
  });
});
