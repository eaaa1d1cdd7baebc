import type { MachineScope, VmReading } from '../../shared/providers/driver.ts';
import type { Cloud } from '../../shared/remote/cloud.ts';
import { keepTokenValid } from '../../shared/steps/bootstrap-token.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { initialized } from '../../shared/steps/readiness.ts';
import { proceed, reading, type StepResult, waitSeconds } from '../../shared/steps/result.ts';
import { waitForTurn } from '../../shared/steps/turns.ts';
import { bootWaitSeconds, provisioningStatus, waitWhileBooting } from '../../shared/steps/vm-watch.ts';

/** Waits for the cloud to call the VM provisioned. Only a read by id moves the machine on. */
export async function pollMachine(context: StepContext): Promise<StepResult> {
  await keepTokenValid(context);
  const queued = (await waitWhileBooting(context)) ?? (await waitForTurn(context, ['get']));
  if (queued) return queued;
  const cloud = await context.cloud();
  const scope = await context.scopeIn(cloud);
  return act(context, cloud, scope, await reading('cloud', cloud.driver.get(scope)));
}

async function act(context: StepContext, cloud: Cloud, scope: MachineScope, vm: VmReading): Promise<StepResult> {
  if (vm.state === 'running') {
    const vmKey = cloud.vmKey(vm.providerId ?? context.machine.providerId);
    if (vmKey) await context.store.machines.indexVm(vmKey, scope.name);
    const next = { provisionedAt: Date.now(), ...(cloud.driver.initialize ? {} : initialized(context)) };
    await context.save((machine) => (machine.provisionedAt ? undefined : { ...context.learnt(vm, machine), ...next }));
    return proceed('The VM is provisioned');
  }

  const waitingFor =
    vm.state === 'creating' ? (vm.progress ?? 'creating') : vm.state === 'absent' ? 'not visible yet' : vm.state;
  await context.save((machine) => (machine.provisionedAt ? undefined : context.learnt({ ...vm, waitingFor }, machine)));

  if (vm.state === 'failed') await context.fail(vm.fault);
  if (vm.state === 'deleting' || (vm.state === 'absent' && !scope.mayBeHidden)) {
    await context.fail({ kind: 'Transient', message: 'the VM went away before it was provisioned' });
  }
  return waitSeconds(await bootWaitSeconds(context), provisioningStatus(waitingFor));
}
