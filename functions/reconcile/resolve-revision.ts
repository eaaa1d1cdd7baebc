import { changedFields } from '../../shared/domain/changes.ts';
import type { Pool } from '../../shared/domain/pool.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { resolveDraft, withResolution } from '../../shared/remote/resolve.ts';
import type { Stored } from '../../shared/store/records.ts';

/** Any other failure waits for the next sweep. */
const RETRY_SECONDS: Readonly<Record<string, number>> = { Throttled: 2, Transient: 15 };

/** Resolves a template that was stored while the cloud could not be asked. Gives the pool if that has succeeded. */
export async function resolveRevision(
  context: InvocationContext,
  pool: Stored<Pool>,
): Promise<Stored<Pool> | undefined> {
  const { store, remotes, queues } = context;
  const { revision } = pool;
  if (revision.isResolved || pool.deletion) return undefined;

  const { id: storedId, addedAt: _, ...stored } = await store.blueprints.get(pool.id, revision.blueprint);
  const pins = Object.fromEntries(Object.entries(stored.pins).filter(([key]) => key !== revision.stalePin));
  const owner = { installation: await store.installation.id(), poolId: pool.id };
  const resolution = await resolveDraft(remotes, owner, { ...stored, pins });

  const isNews = changedFields(stored, resolution.draft).length > 0;
  const blueprint = isNews ? await store.blueprints.add(pool.id, resolution.draft) : storedId;
  const updated = await store.pools.modify(pool, (current) =>
    current.revision.blueprint === storedId ? withResolution(current, blueprint, resolution) : current,
  );

  if (resolution.outcome === 'resolved') return updated;
  const retrySeconds = RETRY_SECONDS[resolution.fault.kind];
  if (retrySeconds) await queues.wake(pool.id, retrySeconds);
  return undefined;
}
