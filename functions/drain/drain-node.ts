import { type Drain, describeLoss, newDrain, withoutLastLook } from '../../shared/domain/drain.ts';
import { MINUTE } from '../../shared/domain/duration.ts';
import { RemoteError } from '../../shared/domain/errors.ts';
import { markDrained, recordDrain } from '../../shared/domain/machine/removal.ts';
import { drainOf, removalOf, unhealthyOf } from '../../shared/domain/machine/state.ts';
import { drainTimeoutOf, isVoluntary } from '../../shared/domain/planner/policy.ts';
import type { Cluster } from '../../shared/kubernetes/cluster.ts';
import { type DrainLook, lookAtDrain } from '../../shared/remote/drain.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { findNode } from '../../shared/steps/find-node.ts';
import { waitForHooks } from '../../shared/steps/hooks.ts';
import { proceed, type StepResult, UnreadableError, waitSeconds } from '../../shared/steps/result.ts';

/** How long a spot instance lives on after its warning. */
const INTERRUPTION_NOTICE_MS = 2 * MINUTE;

/** Moves the node's pods away, one look at a time, until they and their volumes have gone. */
export async function drainNode(context: StepContext): Promise<StepResult> {
  const held = drainOf(context.machine) ? undefined : await waitForHooks(context, 'beforeDrain');
  if (held) return held;
  const drain = drainOf(context.machine) ?? newDrain(Date.now());
  const { redactor } = context.remotes;
  const look = await context
    .inCluster((cluster) => lookAtNode(context, cluster, drain))
    .catch(async (error: unknown) => {
      if (error instanceof RemoteError) await context.commit((machine) => recordDrain(machine, withoutLastLook(drain)));
      throw error;
    });

  if (look.state === 'done') {
    const loss = look.loss && { ...look.loss, cause: redactor.redact(look.loss.cause) };
    await context.commit((machine) => markDrained(machine, loss, Date.now()));
    return proceed(loss ? describeLoss(loss) : 'Nothing is left to wait for on the node');
  }
  await context.commit((machine) => recordDrain(machine, look.drain, redactor.redact(look.waitingFor)));
  if (look.error) throw new UnreadableError('cluster', look.error);
  return waitSeconds(look.waitSeconds, look.waitingFor);
}

async function lookAtNode(context: StepContext, cluster: Cluster, drain: Drain): Promise<DrainLook> {
  const { pool, machine } = context;
  const node = await findNode(context, cluster, drain.startedAt);
  if (node === 'none') return { state: 'done', loss: undefined };
  if (node === 'unknown') return { state: 'waiting', drain, waitingFor: 'Looking for the node', waitSeconds: 2 };
  return lookAtDrain(cluster, node, drain, {
    pool,
    timeout: drainTimeoutOf(pool, machine),
    vmEndsAt: removalOf(machine)?.reason === 'interrupted' ? drain.startedAt + INTERRUPTION_NOTICE_MS : undefined,
    isVoluntary: isVoluntary(machine),
    isVmGone: unhealthyOf(machine)?.vm === 'gone',
  });
}
