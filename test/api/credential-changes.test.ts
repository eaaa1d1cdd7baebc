import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import type { Simulator } from '../../local/simulators/openstack/simulator.ts';
import type { CheckView, EventView } from '../../shared/domain/api/views.ts';
import { DAY } from '../../shared/domain/duration.ts';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { conditionsOf, startBriskWorld } from '../scenarios/brisk-world.ts';
import type { World } from '../support/world.ts';
import { POOL, pagesOf } from './replies.ts';

async function tryOut({ api, credentials }: World, text: string, name = 'cloud') {
  credentials.set('candidate', text);
  return (await api('POST', `${POOL}/credentials/try`, { body: { name, candidate: 'candidate' } })).body;
}

function withWrongSecret(text: string) {
  return text.replace(/((?:token|password|secretKey|clientSecret|secretAccessKey)"?: ?"?)/, '$1wrong');
}

describe('new credentials', () => {
  it.each(PROVIDER_NAMES)('are tried against a pool on %s', async (provider) => {
    const world = await startBriskWorld({ provider });
    const { cloud, cloudUrl, pools } = world;
    await pools.applyAndSettle();
    const right = cloud.credentials(cloudUrl);

    expect(await tryOut(world, right)).toMatchObject({ outcome: 'works' });
    for (const wrong of [withWrongSecret(right), cloud.credentials(cloudUrl, { elsewhere: true }), 'a: b']) {
      expect(await tryOut(world, wrong)).toMatchObject({ outcome: 'fails' });
    }
    cloud.failNext('*', { status: 503, times: Infinity });
    expect(await tryOut(world, right)).toMatchObject({ outcome: 'unknown' });
  });

  it('are tried with a new login, though the old one is remembered', async () => {
    const world = await startBriskWorld();
    await world.pools.applyAndSettle();
    const text = world.cloud.credentials(world.cloudUrl);
    expect(await tryOut(world, text)).toMatchObject({ outcome: 'works' });

    (world.cloud as Simulator).keystone.account.secret = 'changed-since';

    expect(await tryOut(world, text)).toMatchObject({ outcome: 'fails' });
  });

  it("are tried against a pool's cluster", async () => {
    const world = await startBriskWorld({ cluster: true });
    const { cluster, clusterUrl, pools } = world;
    await pools.applyAndSettle();
    const right = cluster.credentials(clusterUrl);

    expect(await tryOut(world, right, 'cluster')).toMatchObject({ outcome: 'works' });
    for (const wrong of [withWrongSecret(right), cluster.credentials(clusterUrl, { elsewhere: true })]) {
      expect(await tryOut(world, wrong, 'cluster')).toMatchObject({ outcome: 'fails' });
    }
  });

  it('leave an event', async () => {
    const { api, pools } = await startBriskWorld();
    await pools.apply({ replicas: 0 });

    await api('POST', `${POOL}/credentials/changed`, { body: { name: 'cloud' } });

    const [newest] = (await pagesOf<EventView>(api, `${POOL}/events`)).flat();
    expect(newest).toMatchObject({ type: 'CredentialsChanged', actor: { kind: 'user' }, data: { name: 'cloud' } });
  });
});

describe('a known expiry', () => {
  async function expectWarningInTime(world: World, name: string) {
    const expiry = async () =>
      (await pagesOf<CheckView>(world.api, `${POOL}/doctor`)).flat().find(({ check }) => check === 'expiry');
    await world.pools.applyAndSettle({ replicas: 0 }).then(world.sweep);
    expect([await expiry(), await conditionsOf(world)]).toMatchObject([{ ok: true }, []]);

    await world.advance((7 * DAY) / 1000).then(world.sweep);

    const message = expect.stringContaining(`credentials set ${name}`);
    expect(await expiry()).toMatchObject({ ok: false, message });
    expect(await conditionsOf(world)).toMatchObject([{ type: 'CredentialsExpiring', message }]);
  }

  it('of an application credential is announced until it is replaced', async () => {
    const world = await startBriskWorld();
    const { account } = (world.cloud as Simulator).keystone;
    account.credentialExpiresAt = Date.now() + 20 * DAY;
    const auth = {
      auth_url: `${world.cloudUrl}/identity/v3`,
      application_credential_id: account.credentialId,
      application_credential_secret: account.secret,
    };
    world.credentials.set('cloud', stringify({ clouds: { simulated: { auth } } }));

    await expectWarningInTime(world, 'cloud');

    world.credentials.set('cloud', world.cloud.credentials(world.cloudUrl));
    await world.advance(10).then(world.sweep);
    expect(await conditionsOf(world)).toEqual([]);
  });

  it("of a cluster's token is announced", async () => {
    const world = await startBriskWorld({ cluster: true });
    const claims = Buffer.from(JSON.stringify({ exp: Math.round((Date.now() + 20 * DAY) / 1000) }));
    const jwt = `e30.${claims.toString('base64url')}.c2lnbmVk`;
    const kubeconfig = world.cluster.credentials(world.clusterUrl);
    const [, token = ''] = /token"?: ?"?([^"\s]+)/.exec(kubeconfig) ?? [];
    const handle = world.cluster.handle.bind(world.cluster);
    world.cluster.handle = (request) => handle(JSON.parse(JSON.stringify(request).replace(jwt, token)));
    world.credentials.set('cluster', kubeconfig.replace(token, jwt));

    await expectWarningInTime(world, 'cluster');
  });
});

it('a secret is in use until the last machine that was made with it has gone', async () => {
  const { api, pools, secrets } = await startBriskWorld();
  const inUse = async () => (await pagesOf(api, '/v1/secrets')).flat();
  secrets.set('old', 'the-old-value').set('new', 'the-new-value');
  await pools.applyAndSettle({ template: { userData: '<<SECRET:old>>' } });

  await pools.apply({ template: { userData: '<<SECRET:new>>' } });
  expect(await inUse()).toEqual(['new', 'old'].map((name) => ({ name, pools: ['workers'] })));

  await pools.settle();
  expect(await inUse()).toEqual([{ name: 'new', pools: ['workers'] }]);
});

it('a problem carries its field', async () => {
  const { api, cloud, pools } = await startBriskWorld();
  const fieldOf = async (fields: Record<string, unknown>) =>
    (await api('PUT', POOL, { body: pools.spec(fields) })).body.field;

  expect(await fieldOf({ replicas: -1 })).toBe('replicas');
  expect(await fieldOf({ template: { podCidrs: ['a: b'] } })).toBe('template.podCidrs[0]');
  expect(await fieldOf({ template: cloud.samples.unknownImage })).toBe('template.image');
  expect(await fieldOf({ credentials: 'missing' })).toBe('credentials');
  expect(await fieldOf({ template: { userData: '<<SECRET:missing>>' } })).toBe('template.userData');
});
