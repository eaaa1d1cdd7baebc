import type { Machine } from '../../shared/domain/machine/record.ts';
import { cancelRelease } from '../../shared/domain/machine/removal.ts';
import { membershipOf, removalOf, serviceOf } from '../../shared/domain/machine/state.ts';
import { recordVmDeletion } from '../../shared/domain/machine/vm.ts';
import type { Cluster } from '../../shared/kubernetes/cluster.ts';
import { claimNode } from '../../shared/remote/claim-node.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { findNode } from '../../shared/steps/find-node.ts';
import { reading, type StepResult } from '../../shared/steps/result.ts';
import { waitForTurn } from '../../shared/steps/turns.ts';
import { hasReadyNode, waitForAgreement } from './denial.ts';

/** It was already being removed for another reason when its pool was deleted with `keepVms`. */
function wasSavedFromRemoval(machine: Machine): boolean {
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
  if (vm.state === 'absent' && (await hasReadyNode(context))) return waitForAgreement(context);
  if (vm.state === 'deleting' || vm.state === 'absent') {
    const report = context.reportOf(cloud, scope, { ...vm, done: false });
    await context.commit((machine) => recordVmDeletion(cancelRelease(machine), report, Date.now()));
  }
  return undefined;
}

/** Takes a rollout's taint and a drain's cordon off a node that stays. A cordon that a person had set before stays too. */
export async function leaveUsable(context: StepContext, cluster: Cluster): Promise<void> {
  const { pool, machine } = context;
  const found = serviceOf(machine) && (await findNode(context, cluster, 0));
  if (typeof found !== 'object') return;
  const node = await claimNode(cluster, found, { pool, machine, blueprint: await context.blueprint() });
  const staysCordoned = membershipOf(machine)?.obstacle?.reason === 'Cordoned';
  if (node && wasSavedFromRemoval(machine)) await cluster.uncordon(node, { staysCordoned });
}
