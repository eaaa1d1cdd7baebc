import { tokenGroupsOf } from '../domain/bootstrap.ts';
import { durationMs, MINUTE } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import type { Cluster } from '../kubernetes/cluster.ts';
import { randomId } from '../store/ids.ts';
import type { StepContext } from './context.ts';

/** Longer than any wait between two steps, since time that does not count moves the creation deadline. */
const MARGIN_MS = 10 * MINUTE;

/** The machine's one join token. Its id is stored before it is made; its secret is only ever in the cluster. */
export async function ensureToken(context: StepContext, cluster: Cluster, identity: string): Promise<string> {
  await context.save(({ token }) => ({
    cluster: identity,
    token: token ?? { id: randomId(6), expiresAt: expiryFor(context) },
  }));
  const { name: machine, token, sentAt } = context.machine;
  if (!token) throw new Error(`${machine} has lost its token`);

  const expiresAt = isExpiring(context) ? expiryFor(context) : token.expiresAt;
  const groups = tokenGroupsOf((await context.blueprint()).template.bootstrap);
  const secret = await cluster.ensureToken({ id: token.id, machine, expiresAt, groups });
  if (secret === undefined) {
    if (!sentAt) await context.save({ token: undefined });
    throw new RemoteError('Transient', `cluster: the bootstrap token id ${token.id} is someone else's`);
  }
  context.remotes.redactor.add(secret);
  await context.save({ token: { id: token.id, expiresAt } });
  return secret;
}

/** Keeps the token valid for as long as the machine may still join. */
export async function keepTokenValid(context: StepContext): Promise<void> {
  if (isExpiring(context)) await context.inCluster((cluster, identity) => ensureToken(context, cluster, identity));
}

export async function deleteToken({ machine }: StepContext, cluster: Cluster): Promise<void> {
  if (machine.token) await cluster.deleteToken({ id: machine.token.id, machine: machine.name });
}

function expiryFor({ pool, machine, payload }: StepContext): number {
  const remainingMs = durationMs(pool.settings.timeouts.creation) - Math.max(machine.spentMs, payload.spentMs);
  return Date.now() + Math.max(0, remainingMs) + MARGIN_MS;
}

function isExpiring(context: StepContext): boolean {
  return (context.machine.token?.expiresAt ?? Infinity) < expiryFor(context) - MARGIN_MS / 2;
}
