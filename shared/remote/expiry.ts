import { minBy } from 'es-toolkit';
import type { Blueprint } from '../domain/blueprint.ts';
import type { Expiry } from '../domain/expiry.ts';
import type { Pool } from '../domain/pool.ts';
import type { Remotes } from './remotes.ts';

/** Of a pool's cloud credentials and its kubeconfig, the first that is known to expire. */
export async function firstExpiry(remotes: Remotes, pool: Pool, blueprint: Blueprint): Promise<Expiry | undefined> {
  const { credentials, cluster = '' } = pool.settings;
  const times = [
    { name: credentials, expiresAt: await (await remotes.cloud(pool, blueprint)).driver.expiresAt?.() },
    { name: cluster, expiresAt: cluster ? await remotes.clusterExpiresAt(cluster) : undefined },
  ];
  const known = times.flatMap(({ name, expiresAt }) => (expiresAt === undefined ? [] : { name, expiresAt }));
  return minBy(known, ({ expiresAt }) => expiresAt);
}
