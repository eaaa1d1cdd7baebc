import { expect, it } from 'vitest';
import type { Simulator } from '../../local/simulators/ec2/simulator.ts';
import { POOL_PATH, startQuickWorld } from './small-pool.ts';

const SCRIPT = '#!/bin/sh\necho from the launch template\n';
const OWN = '#!/bin/sh\necho from the pool\n';

async function start(cluster = false) {
  const world = await startQuickWorld({ provider: 'ec2', cluster });
  const { catalog } = world.cloud as unknown as Simulator;
  const launchTemplate = catalog.launchTemplates[0] ?? expect.unreachable('no launch template');
  const addVersion = (fields: object = {}) => {
    const version = { ...launchTemplate.versions[0], userData: btoa(SCRIPT), ...fields };
    launchTemplate.defaultVersion = launchTemplate.versions.push(version);
  };
  return { ...world, catalog, addVersion };
}

it.each([{ userData: OWN }, { bootstrap: 'kubeadm' }])(
  "refuses %j, which would replace a launch template's user data",
  async (fields) => {
    const { pools, addVersion } = await start('bootstrap' in fields);
    addVersion();

    await expect(pools.apply({ replicas: 1, template: { launchTemplate: 'nodes', ...fields } })).rejects.toThrow(
      /template\.launchTemplate: .*user data/,
    );
  },
);

it("boots with a launch template's user data when the pool gives none", async () => {
  const { cloud, pools, addVersion } = await start();
  addVersion();

  await pools.applyAndSettle({ replicas: 1, template: { launchTemplate: 'nodes', userData: undefined } });

  expect(cloud.ledger.vms).toMatchObject([{ userData: SCRIPT }]);
});

it('still grows when a withdrawn image leads a stored pool to a launch template with user data', async () => {
  const { api, cloud, catalog, pools, addVersion } = await start();
  await pools.applyAndSettle({ replicas: 1, template: { launchTemplate: 'nodes', image: undefined, userData: OWN } });
  catalog.images = catalog.images.slice(1);
  addVersion({ imageId: catalog.images[0]?.id });

  await api('PUT', `${POOL_PATH}/scale`, { body: { replicas: 2 } });
  await pools.settle();

  expect(cloud.ledger.vms).toMatchObject([{ userData: OWN }, { userData: OWN }]);
});
