import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { PoolView } from '../../shared/domain/api/views.ts';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { only, startBriskWorld } from '../scenarios/brisk-world.ts';
import type { RequestOptions } from '../support/api.ts';
import type { PoolFields } from '../support/pools.ts';
import { startWorld, type World } from '../support/world.ts';
import { POOL, problem } from './replies.ts';

const script = (line: string) => ({ template: { userData: `#!/bin/sh\n${line}\n` } });
const kubeadm = (fields: object) => ({ cluster: 'cluster', template: { bootstrap: { type: 'kubeadm', ...fields } } });

const BAD_POOLS: [PoolFields, RegExp][] = [
  [{ name: 'others' }, /^name: .*must be the path's "workers"/],
  [{ name: 'Workers' }, /^name: .*lower-case/],
  [{ name: 'w'.repeat(41) }, /^name: .*at most 40/],
  [{ replicas: -1 }, /^replicas: .*0 to 5000/],
  [{ replicas: 5001 }, /^replicas: .*0 to 5000/],
  [{ replicas: 1.5 }, /^replicas: must be a whole number/],
  [{ replicas: null }, /^replicas: /],
  [{ replica: 3 }, /^replica: unknown field.*"replicas"/],
  [{ replicas: 3, maxReplicas: 2 }, /^replicas: .*maxReplicas \(2\)/],
  [{ minReplicas: 1 }, /^replicas: 0 is out of bounds/],
  [{ minReplicas: 3, maxReplicas: 2 }, /^minReplicas: /],
  [{ credentials: undefined }, /^credentials: is required/],
  [{ credentials: '../token' }, /^credentials: must be/],
  [{ credentials: 'absent' }, /^credentials: .*poolwright credentials set absent/],
  [{ cluster: 'absent' }, /^cluster: nothing is stored/],
  [{ cluster: 'cloud' }, /^cluster: .*cannot be used/],
  [{ timeouts: { creation: 20 } }, /^timeouts\.creation: .*such as 90s/],
  [{ timeouts: { creation: '0s' } }, /^timeouts\.creation: .*from 1s/],
  [{ timeouts: { deregistration: 'never' } }, /^timeouts\.deregistration: .*or 0s/],
  [{ timeouts: { health: 'never' } }, /^timeouts\.health: /],
  [{ rollout: { maxSurge: 0 } }, /^rollout: .*both be zero/],
  [{ rollout: { maxSurge: '0%', maxUnavailable: '0%' } }, /^rollout: .*both be zero/],
  [{ maxInFlight: 0 }, /^maxInFlight: /],
  [{ paused: 'perhaps' }, /^paused: must be true or false/],
  [{ template: { provider: 'opnstack' } }, /^template\.provider: .*"openstack"/],
  [{ template: { flavour: 'small' } }, /^template\.flavour: .*"flavor"/],
  [{ template: { flavor: 'smal' } }, /^template\.flavor: .*Did you mean "small"/],
  [{ template: { network: 'absent' } }, /^template\.network: /],
  [{ template: { url: 'https://elsewhere.test' } }, /^template\.url: unknown field/],
  [{ template: { addresses: ['10.250.200.9-10.250.200.1'] } }, /^template\.addresses/],
  [{ template: { bootstrap: 'kubeadm' } }, /^template\.bootstrap: needs a cluster/],
  [{ node: { labels: { tier: 'gold' } } }, /^node: needs a cluster/],
  [{ cluster: 'cluster', node: { labels: { 'a..b/c': 'x' } } }, /^node\.labels.*Kubernetes key/],
  [{ cluster: 'cluster', node: { labels: { 'poolwright.dev/pool': 'x' } } }, /^node\.labels.*set by Poolwright/],
  [{ cluster: 'cluster', node: { taints: [{ key: 'a', effect: 'Never' }] } }, /^node\.taints\[0\]\.effect: /],
  [kubeadm({ apiServerEndpoint: 'https://api.test' }), /^template\.bootstrap\.apiServerEndpoint: must be host:port/],
  [kubeadm({ kubeletArgs: { 'kube-reserved': { cpu: '1' } } }), /kubeletArgs.*must be one value/],
  [kubeadm({ kubeletArgs: { 'max-pods': null } }), /kubeletArgs.*must be one value/],
  [script('echo <<MACHINE_NAEM>>'), /^template\.userData: .*Did you mean <<MACHINE_NAME>>/],
  [script('echo <<pool_name>>'), /Did you mean <<POOL_NAME>>/],
  [script('echo << POOL_NAME >>'), /Did you mean <<POOL_NAME>>/],
  [script('echo <<STARTUP_TAINT>'), /Did you mean <<STARTUP_TAINT>>/],
  [script('echo <<SECRETS:key>>'), /Did you mean <<SECRET:key>>/],
  [script('echo <<BOOTSTRAP_TOKEN>>'), /^template\.userData: .*needs a cluster/],
  [script('echo <<SECRET:absent>>'), /^template\.userData: .*poolwright secrets set absent/],
  [script('echo <<SECRET:cloud>>'), /^template\.userData: nothing is stored as "cloud"/],
  [script('echo <<SECRET:huge>>'), /^template\.userData: comes to \d+ bytes/],
];

const BAD_REQUESTS: [method: string, path: string, RequestOptions, status: number, RegExp][] = [
  ['PUT', POOL, {}, 400, /^body: must be a JSON object/],
  ['PUT', POOL, { rawBody: '{"name":' }, 400, /^body: /],
  ['PUT', POOL, { rawBody: '[]' }, 400, /^body: /],
  ['PUT', POOL, { rawBody: `${'{"a":'.repeat(5000)}1${'}'.repeat(5000)}` }, 422, /nested/],
  ['PUT', POOL, { body: { name: 'x'.repeat(256 * 1024) } }, 413, /256 KiB/],
  ['PUT', POOL, { body: { name: 'workers', credentials: 'cloud' } }, 422, /^template: is required/],
  ['PUT', `${POOL}/scale`, { body: {} }, 422, /^replicas: /],
  ['PUT', `${POOL}/scale`, { body: { replicas: 11 } }, 422, /^replicas: .*maxReplicas \(10\)/],
  ['PUT', `${POOL}/scale`, { body: { replicas: 1 }, query: { dryRun: true } }, 422, /^dryRun: /],
  ['DELETE', POOL, { query: { keepvms: true } }, 422, /^keepvms: .*"keepVms"/],
  ['DELETE', POOL, { query: { force: 'maybe' } }, 422, /^force: must be true or false/],
  ['DELETE', `${POOL}/machines/nonsense`, {}, 404, /no machine "nonsense"/],
  ['DELETE', `${POOL}/machines/`, {}, 404, /no route/],
  ['GET', '/v1/pools/%E0%A4%A', {}, 404, /no (pool|route)/],
  ['GET', '/v1/pools', { query: { nextToken: 'made-up' } }, 400, /^nextToken: /],
  ['GET', `${POOL}/machines`, { query: { nextToken: btoa('v1:other') } }, 400, /^nextToken: /],
  ['POST', `${POOL}/rollout/undo`, {}, 409, /no earlier revision/],
  ['PATCH', POOL, { body: {} }, 404, /no route PATCH/],
];

describe('bad input', () => {
  let world: World;
  beforeAll(async () => {
    world = await startWorld({ provider: 'openstack', sweepEverySeconds: false });
    world.secrets.set('huge', 'x'.repeat(60_000));
    await world.pools.applyAndSettle({ replicas: 0, maxReplicas: 10 });
    await world.advance(10);
  });
  afterAll(() => world.close());

  async function expectRefusal(method: string, path: string, options: RequestOptions, status: number, detail: RegExp) {
    const writes = world.table.writes();
    expect(await world.api(method, path, options)).toMatchObject(problem(status, detail));
    expect(world.table.writes()).toBe(writes);
  }

  it.each(BAD_POOLS)('in a pool, %j, is 422 and changes nothing', (fields, detail) =>
    expectRefusal('PUT', POOL, { body: world.pools.spec(fields) }, 422, detail),
  );

  it('of more labels than a record should hold is 422 and changes nothing', () => {
    const labels = Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`label-${index}`, '']));
    const body = world.pools.spec({ cluster: 'cluster', node: { labels } });
    return expectRefusal('PUT', POOL, { body }, 422, /^node\.labels: must have at most 100 labels/);
  });

  it.each(BAD_REQUESTS)('in %s %s is refused and changes nothing (%#)', expectRefusal);
});

describe.each(PROVIDER_NAMES)('a template for %s', (provider) => {
  it('is not stored if the cloud refutes it or would not take its user data, and comes back as it went in', async () => {
    const { api, cloud, pools } = await startBriskWorld({ provider });
    const put = (fields: PoolFields) => api('PUT', POOL, { body: pools.spec(fields) });

    expect(await put({ template: cloud.samples.unknownImage })).toMatchObject(problem(422, /^template\.image: /));
    expect(await put(script('#'.repeat(70_000)))).toMatchObject(problem(422, /^template\.userData: .*at most/));
    expect((await api('GET', POOL)).status).toBe(404);

    await pools.apply({ replicas: 0, zones: cloud.samples.zones, ...script('true') });
    const { body, headers } = await api<PoolView>('GET', POOL);
    expect(await api('PUT', POOL, { body: body.spec })).toMatchObject({ status: 200, headers, body });
  });
});

describe('user data', () => {
  it('has its placeholders filled in per machine, and other text left alone', async () => {
    const { cloud, pools, secrets } = await startBriskWorld();
    secrets.set('key', 'pa$&word <<POOL_NAME>>');
    const untouched = 'cat <<EOF >>log\n<<EOF>> $((1<<4>>2)) <<SECRET >file';

    await pools.applyAndSettle(script(`<<MACHINE_NAME>> <<POOL_NAME>> <<STARTUP_TAINT>> <<SECRET:key>>\n${untouched}`));

    const { name, userData } = only(cloud.ledger.vms);
    const taint = 'startup-taint.cluster-autoscaler.kubernetes.io/poolwright:NoSchedule';
    expect(userData).toBe(`#!/bin/sh\n${name} workers ${taint} pa$&word <<POOL_NAME>>\n${untouched}\n`);
  });
});
