import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { PROVIDER_NAMES, type ProviderName } from '../../shared/providers/registry.ts';
import { conditionsOf, startBriskWorld } from '../scenarios/brisk-world.ts';
import type { World } from '../support/world.ts';
import { POOL, problem } from './replies.ts';

const NEW_URL = 'https://moved.test';

async function startPool(provider: ProviderName) {
  const world = await startBriskWorld({ provider });
  await world.pools.applyAndSettle({ replicas: 2 });
  return world;
}

async function sweepFor({ sweep, advance }: World, minutes: number) {
  for (let minute = 0; minute < minutes; minute += 5) await sweep().then(() => advance(300));
}

/** The pool can still add machines and delete its first ones, and has replaced none. */
async function expectUndisturbed({ cloud, pools }: World) {
  expect(cloud.ledger.vmsEverCreated).toHaveLength(2);
  await pools.scale(3);
  expect(await pools.settle()).toMatchObject({ status: { revision: 1 } });
  expect(cloud.ledger.vmsEverCreated).toHaveLength(3);
  await pools.deleteAndWait();
  expect(cloud.ledger.vms).toEqual([]);
}

describe.each(PROVIDER_NAMES)('on %s', (provider) => {
  it('a cloned cloud with the same ids is not taken for the original', async () => {
    const world = await startPool(provider);
    const clone = await world.addAccount('clone');
    world.credentials.set('cloud', clone.cloud.credentials(clone.cloudUrl));

    await world.advance(600).then(() => sweepFor(world, 20));

    expect(clone.cloud.ledger.vmsEverCreated).toEqual([]);
    expect(await conditionsOf(world)).toMatchObject([{ type: 'CloudUnreachable', reason: 'Unauthorized' }]);
    const word = await world.api('POST', `${POOL}/credentials/changed`, { body: { name: 'cloud', moved: true } });
    expect(word).toMatchObject(problem(409, /VM/));
  });

  it("a cloud's address changes on a person's word", async () => {
    const world = await startPool(provider);
    const { api, cloud, cloudUrl, credentials, hosts } = world;
    hosts.set(NEW_URL, { service: 'cloud', simulator: cloud });
    hosts.delete(cloudUrl);
    credentials.set('cloud', cloud.credentials(NEW_URL));
    await world.advance(10).then(world.sweep);
    expect(await conditionsOf(world)).toMatchObject([{ message: expect.stringContaining('--moved') }]);

    await api('POST', `${POOL}/credentials/changed`, { body: { name: 'cloud', moved: true } });
    await sweepFor(world, 10);

    expect(await conditionsOf(world)).toEqual([]);
    await expectUndisturbed(world);
  });

  it('another name for the same account is no revision, and the old name can go', async () => {
    const world = await startPool(provider);
    world.credentials.set('renamed', world.cloud.credentials(world.cloudUrl));

    await world.pools.apply({ credentials: 'renamed' });
    world.credentials.delete('cloud');
    await sweepFor(world, 10);

    expect(await conditionsOf(world)).toEqual([]);
    await expectUndisturbed(world);
  });

  it('the name of another account is refused while the pool has machines', async () => {
    const { api, cloud, cloudUrl, credentials, pools } = await startPool(provider);
    credentials.set('other', cloud.credentials(cloudUrl, { elsewhere: true }));

    const reply = await api('PUT', POOL, { body: pools.spec({ credentials: 'other' }) });

    expect(reply).toMatchObject(problem(422, /^credentials: /));
    expect(reply.body.field).toBe('credentials');
  });
});

const FILES = {
  openstack: {
    field: 'cloud',
    write: (entries: Record<string, string>) =>
      stringify({
        clouds: Object.fromEntries(Object.entries(entries).map(([name, text]) => [name, parse(text).clouds.simulated])),
      }),
  },
  cloudstack: {
    field: 'profile',
    write: (entries: Record<string, string>) =>
      Object.entries(entries)
        .map(([name, text]) => [name, parse(text)])
        .map(
          ([name, { url, apiKey, secretKey }]) => `[${name}]\nurl=${url}\napikey=${apiKey}\nsecretkey=${secretKey}\n`,
        )
        .join(''),
  },
};

describe.each(['openstack', 'cloudstack'] as const)('a second entry in the credentials of %s', (provider) => {
  const { field, write } = FILES[provider];

  async function start() {
    const world = await startBriskWorld({ provider });
    const { cloud, cloudUrl, credentials, pools } = world;
    const [own, other] = [cloud.credentials(cloudUrl), cloud.credentials(cloudUrl, { elsewhere: true })];
    credentials.set('cloud', write({ own }));
    await pools.applyAndSettle({ replicas: 2 });
    credentials.set('cloud', write({ other, own }));
    await world.advance(10);
    return { world, own, other };
  }

  it('stops no pool', async () => {
    const { world } = await start();

    await sweepFor(world, 10);

    expect(await conditionsOf(world)).toEqual([]);
    await expectUndisturbed(world);
  });

  it('does not have to be chosen for a later template', async () => {
    const { cloud, pools } = (await start()).world;

    await pools.applyAndSettle({ template: cloud.samples.otherImage });

    expect([cloud.ledger.vms.length, cloud.ledger.vmsEverCreated.length]).toEqual([2, 4]);
  });

  it("makes no revision when the template names the pool's entry, even by a new name", async () => {
    const { world, own, other } = await start();

    await world.pools.apply({ template: { [field]: 'own' } });
    world.credentials.set('cloud', write({ other, renamed: own }));
    await world.pools.apply({ template: { [field]: 'renamed' } });
    await sweepFor(world, 10);

    await expectUndisturbed(world);
  });
});

it('an entry for another cloud starts a rollout that deletes the old machines where they are', async () => {
  const world = await startPool('openstack');
  const { cloud, cloudUrl, credentials, pools } = world;
  const clone = await world.addAccount('clone');
  const entries = { simulated: cloud.credentials(cloudUrl), clone: clone.cloud.credentials(clone.cloudUrl) };
  credentials.set('cloud', FILES.openstack.write(entries));
  await world.advance(10);

  await pools.applyAndSettle({ template: { cloud: 'clone' } });

  expect([cloud.ledger.vms.length, clone.cloud.ledger.vms.length]).toEqual([0, 2]);
});
