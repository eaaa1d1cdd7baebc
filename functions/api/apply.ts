import type { Actor } from '../../shared/domain/events.ts';
import { FieldError } from '../../shared/domain/input.ts';
import type { Pool } from '../../shared/domain/pool.ts';
import { completeSpec } from '../../shared/domain/pool-spec.ts';
import { parsePoolInput } from '../../shared/providers/pool-input.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { ContentionError } from '../../shared/store/records.ts';
import { checkIfMatch, passOn, refuseIfDeleting } from './pool-access.ts';
import { commit, type Proposal, planView, propose } from './proposal.ts';
import type { Operation } from './request.ts';
import { poolReply } from './views.ts';

const MAX_ATTEMPTS = 5;

export const applyPool: Operation<'applyPool'> = async (context, { pool: name, body, query, ifMatch, actor }) => {
  const input = await parsePoolInput(body);
  if (input.name !== name) throw new FieldError(['name'], `is "${input.name}", and must be the path's "${name}"`);

  const draw = async (): Promise<Proposal> => {
    const current = await context.store.pools.named(name);
    checkIfMatch(ifMatch, current);
    if (current) refuseIfDeleting(current);
    return propose(context, completeSpec(input, current?.settings), current);
  };
  if (query.dryRun) return { body: planView(await draw()) };

  const { pool, proposal } = await enact(context, actor, draw);
  return { ...(await poolReply(context, pool)), status: proposal.current ? 200 : 201 };
};

/** Commits a proposal, and makes it again if someone else changed the pool first. */
export async function enact(
  context: InvocationContext,
  actor: Actor,
  draw: () => Promise<Proposal>,
): Promise<{ pool: Pool; proposal: Proposal }> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const proposal = await draw();
    const pool = await commit(context, proposal, actor);
    if (!pool) continue;

    const changed = (prefix: string): boolean => proposal.changes.some(({ field }) => field.startsWith(prefix));
    const depth = !proposal.current ? 'plan' : changed('node') ? 'sweep' : changed('paused') ? 'resume' : 'plan';
    await passOn(context, pool, depth);
    return { pool, proposal };
  }
  throw new ContentionError('the pool keeps changing');
}
