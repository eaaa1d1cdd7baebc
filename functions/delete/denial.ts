import { removalOf, serviceOf, unhealthyOf } from '../../shared/domain/machine/state.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { findNode } from '../../shared/steps/find-node.ts';
import { type StepResult, waitSeconds } from '../../shared/steps/result.ts';

// A cloud can wrongly say that a VM does not exist. If the VM has really gone, its node soon stops being Ready.

const LOOK_SECONDS = 15;
const DENIED = 'The cloud does not find the VM, but its node is Ready. Waiting until they agree';

/** Whether a Ready node says that the machine's VM runs. `force` takes the cloud's word. */
export async function hasReadyNode(context: StepContext): Promise<boolean> {
  const { machine } = context;
  const isSettled = removalOf(machine)?.force || unhealthyOf(machine)?.vm === 'gone';
  if (isSettled || machine.node.state !== 'registered' || !serviceOf(machine)) return false;
  const node = await context.inCluster((cluster) => findNode(context, cluster, 0));
  return typeof node === 'object' && node.ready;
}

export async function waitForAgreement(context: StepContext): Promise<StepResult> {
  await context.showProgress(DENIED);
  return waitSeconds(LOOK_SECONDS, DENIED);
}
