import { expect, it } from 'vitest';
import type { Simulator } from '../../local/simulators/openstack/simulator.ts';
import { startSettledPool } from './small-pool.ts';

/** The orphan's delete has been sent, and Nova will leave its root volume behind. */
async function startCollecting() {
  const world = await startSettledPool({ provider: 'openstack' }, { timeouts: { orphanGrace: '1m' } });
  const cloud = world.cloud as unknown as Simulator;
  const owner = await world.marks();
  const volume = cloud.cinder.addRootVolume('root', 20);
  const orphan = cloud.plantVm({ name: `${owner.poolId}-90`, owner });
  Object.assign(orphan, { rootVolume: volume, attachedVolumeIds: ['a-volume-of-a-pod'] });
  cloud.cinder.missesCascade = true;
  await world.sweepAfter(0, 60);
  return { ...world, volume };
}

it("deletes the root volume that an orphan leaves, and not a pod's", async () => {
  const { cloud, volume, sweepAfter } = await startCollecting();

  await sweepAfter(60, 60, 60, 60);

  expect(volume.deletedAt).toBeDefined();
  expect(cloud.callsTo('deleteVolume')).toHaveLength(1);
  expect(cloud.callsTo('showVolume')).toHaveLength(2);
});

it('reports once a root volume that cannot be deleted, and keeps trying', async () => {
  const { cloud, volume, sweepAfter, events } = await startCollecting();
  cloud.failNext('deleteVolume', { status: 500, times: 2 });

  await sweepAfter(60, 60, 60, 60, 60);

  expect(await events('OrphanStuck')).toMatchObject([{ message: expect.stringContaining(volume.id) }]);
  expect(volume.deletedAt).toBeDefined();
});
