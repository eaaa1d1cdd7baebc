import pMap from 'p-map';
import type { CredentialsUse, InstallationView, RestorePreview } from '../../shared/domain/api/views.ts';
import { previewRestore } from '../../shared/domain/planner/restore-preview.ts';
import type { Pool } from '../../shared/domain/pool.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import type { Operation } from './request.ts';

export const sweep: Operation<'sweep'> = async ({ queues }) => ({ body: { pools: await queues.sweep() } });

export const getInstallation: Operation<'getInstallation'> = async (context) => ({
  body: await installationView(context),
});

export const confirmRestore: Operation<'confirmRestore'> = async (context) => {
  await context.store.installation.confirmRestore();
  await context.queues.sweep();
  return { body: await installationView(context) };
};

export const listCredentialsInUse: Operation<'listCredentialsInUse'> = async ({ store }) => {
  const uses = new Map<string, CredentialsUse>();
  for (const { settings, deletedAt, deletion } of (await store.pools.allWithTombstones()).items) {
    // A pool that let go of its VMs watches nothing.
    if (deletedAt && deletion?.keepVms) continue;
    for (const name of [settings.credentials, settings.cluster ?? []].flat()) {
      const use = uses.get(name) ?? { name, pools: [], deletedPools: [] };
      use[deletedAt ? 'deletedPools' : 'pools'].push(settings.name);
      uses.set(name, use);
    }
  }
  return { body: { items: [...uses.values()] } };
};

async function installationView({ store }: InvocationContext): Promise<InstallationView> {
  const [id, { isRestored }] = [await store.installation.id(), await store.installation.state()];
  if (!isRestored) return { id, restored: false };

  const preview = async (pool: Pool): Promise<RestorePreview> => {
    const [{ machines }, { sightings }] = await Promise.all([
      store.machines.all(pool.id),
      store.sightings.get(pool.id),
    ]);
    return previewRestore(pool, machines, sightings, Date.now());
  };
  const pools = (await store.pools.allWithTombstones()).items.filter(({ deletedAt }) => !deletedAt);
  return { id, restored: true, afterConfirmation: await pMap(pools, preview, { concurrency: 10 }) };
}
