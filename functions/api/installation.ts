import type { CredentialsUse, InstallationView } from '../../shared/domain/api/views.ts';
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

async function installationView({ store: { installation } }: InvocationContext): Promise<InstallationView> {
  return { id: await installation.id(), restored: await installation.isRestored() };
}
