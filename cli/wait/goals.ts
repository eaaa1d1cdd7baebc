import { ApiError, type PoolView, type PoolwrightClient } from '../client/index.ts';
import { counted } from '../views/layout.ts';

/** What a wait is for. It is given the pool, or nothing once the pool is gone, and words the outcome once reached. */
export type Goal = (pool: PoolView | undefined, client: PoolwrightClient) => Promise<string | undefined>;

export const settled: Goal = async (pool) => {
  if (!pool) throw new Error('the pool was deleted before it settled');
  const { settled, ready, revision, rollout } = pool.status;
  if (rollout?.state === 'halted' && pool.spec.rollout.onFailure === 'halt') {
    throw new Error(
      `the rollout is halted, so the pool cannot settle; \`poolwright rollout status ${pool.name}\` says why`,
    );
  }
  return settled ? `has ${counted(ready, 'machine')} running on revision ${revision}` : undefined;
};

/** For a command that made this revision. A pool that settles on a later one is not what it asked for. */
export function settledOn(revision: number): Goal {
  return async (pool, client) => {
    if (!pool || pool.status.revision === revision) return settled(pool, client);
    const advice = `\`poolwright rollout history ${pool.name}\` says how`;
    throw new Error(`revision ${revision} was replaced by revision ${pool.status.revision} during the wait; ${advice}`);
  };
}

export const deleted: Goal = async (pool) => (pool ? undefined : 'is deleted');

/** The machine is gone, and the pool has made up for it. */
export function settledWithout(machine: string): Goal {
  return async (pool, client) => {
    const outcome = await settled(pool, client);
    if (!pool || !outcome) return undefined;
    const found = await unlessMissing(client.call('getMachine', { params: { pool: pool.name, machine } }));
    return found && found.phase !== 'Deleted' ? undefined : outcome;
  };
}

export async function unlessMissing<Reply>(reply: Promise<Reply>): Promise<Reply | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}
