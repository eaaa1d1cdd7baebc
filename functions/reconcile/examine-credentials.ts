import { type AccountAccess, accessTo, withAccess } from '../../shared/domain/accounts.ts';
import type { Blueprint } from '../../shared/domain/blueprint.ts';
import { RemoteError } from '../../shared/domain/errors.ts';
import { isNear } from '../../shared/domain/expiry.ts';
import { type Pool, withObserved } from '../../shared/domain/pool.ts';
import { firstExpiry } from '../../shared/remote/expiry.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { blueprintsInUse } from './inventory.ts';
import { orRemoteError } from './or-remote-error.ts';
import type { Snapshot } from './snapshot.ts';

/** Gives the change that notes a near expiry, and the address and entry of accounts that release 0.1.0 stored. */
export async function examineCredentials(
  context: InvocationContext,
  snapshot: Snapshot,
): Promise<(pool: Pool) => Pool> {
  const { pool } = snapshot;
  const unnoted = (await blueprintsInUse(context, snapshot)).filter(({ account }) => !accessTo(pool, account));
  const found = await Promise.all(unnoted.map((blueprint) => orRemoteError(accessOf(context, pool, blueprint))));
  const blueprint = await context.store.blueprints.get(pool.id, pool.revision.blueprint);
  const expiry = await orRemoteError(firstExpiry(context.remotes, pool, blueprint));

  return (current) => {
    const noted = found.reduce(
      (it, access) => (access instanceof RemoteError || accessTo(it, access.account) ? it : withAccess(it, access)),
      current,
    );
    // Credentials that have expired can no longer say so, and the warning must stay.
    if (expiry instanceof RemoteError) return noted;
    const isDue = expiry && isNear(expiry, Date.now());
    return withObserved(
      noted,
      'CredentialsExpiring',
      isDue ? { type: 'CredentialsExpiring', data: expiry } : undefined,
    );
  };
}

async function accessOf({ remotes }: InvocationContext, pool: Pool, blueprint: Blueprint): Promise<AccountAccess> {
  const cloud = await remotes.cloud(pool, blueprint);
  await cloud.confirmAccount(blueprint.account);
  return cloud.access();
}
