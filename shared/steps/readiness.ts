import { SECOND } from '../domain/duration.ts';
import type { Transition } from '../domain/machine/record.ts';
import { markRunning } from '../domain/machine/service.ts';
import { isInService } from '../domain/machine/state.ts';
import type { StepContext } from './context.ts';

/** Commits a transition of a machine's VM. With no node and no hook to wait for, it is Running once it is initialized. */
export function commitVmProgress(context: StepContext, transition: Transition): Promise<void> {
  const { cluster, hooks } = context.pool.settings;
  return cluster || hooks?.beforeReady ? context.commit(transition) : commitRunning(context, transition);
}

export async function commitRunning(context: StepContext, before: Transition = (machine) => machine): Promise<void> {
  await context.commit((machine) => markRunning(before(machine), Date.now()));
  const { machine, services } = context;
  if (isInService(machine))
    services.platform.telemetry.metric('TimeToReady', (Date.now() - machine.createdAt) / SECOND);
}
