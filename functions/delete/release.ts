import type { Machine } from '../../shared/domain/machine/record.ts';
import { cancelRelease } from '../../shared/domain/machine/removal.ts';
import { membershipOf, removalOf } from '../../shared/domain/machine/state.ts';
import { recordVmDeletion } from '../../shared/domain/machine/vm.ts';
import type { Cluster } from '../../shared/kubernetes/cluster.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { findNode } from '../../shared/steps/find-node.ts';
import { reading, type StepResult } from '../../shared/steps/result.ts';
import { waitForTurn } from '../../shared/steps/turns.ts';

/** It was already being removed for another reason when its pool was deleted with `keepVms`. */
export function wasSavedFromRemoval(machine: Machine): boolean {
  const removal = removalOf(machine);
  return Boolean(removal?.release) && removal?.reason !== 'pool-deleted';
}

/** The earlier run may have sent the VM's delete and died before it stored that. Then the VM's parts must still go. */
export async function confirmRelease(context: StepContext): Promise<StepResult | undefined> {
  if (!wasSavedFromRemoval(context.machine) || context.pool.deletion?.force) return undefined;
  const queued = await waitForTurn(context, ['get']);
  if (queued) return queued;

  const cloud = await context.cloud();
  const scope = await context.scopeIn(cloud);
  const vm = await reading('cloud', cloud.driver.get(scope));
  if (vm.state === 'deleting' || vm.state === 'absent') {
    const report = context.reportOf(cloud, scope, { ...vm, done: false });
    await context.commit((machine) => recordVmDeletion(cancelRelease(machine), report, Date.now()));
  }
  return undefined;
}

/** Lets the node take pods and traffic again. A cordon that a person had set before the drain stays. */
export async function undoDrain(context: StepContext, cluster: Cluster): Promise<void> {
  const node = await findNode(context, cluster, 0);
  const staysCordoned = membershipOf(context.machine)?.obstacle?.reason === 'Cordoned';
  if (typeof node !== 'string') await cluster.uncordon(node, { staysCordoned });
}
