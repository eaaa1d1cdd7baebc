import { pollSeconds } from '../../shared/domain/timing.ts';
import { keepTokenValid } from '../../shared/steps/bootstrap-token.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { initialized } from '../../shared/steps/readiness.ts';
import { proceed, type StepResult, waitSeconds } from '../../shared/steps/result.ts';
import { waitForTurn } from '../../shared/steps/turns.ts';

/** Runs the cloud's post-create work. It is retried alone, so a failure here never costs the VM. */
export async function initializeMachine(context: StepContext): Promise<StepResult> {
  await keepTokenValid(context);
  const queued = await waitForTurn(context, ['initialize']);
  if (queued) return queued;

  const cloud = await context.cloud();
  const scope = await context.scopeIn(cloud);
  const move = (await cloud.driver.initialize?.(scope)) ?? { handle: scope.handle, done: true };
  const outcome = move.done ? initialized(context) : {};
  await context.save((machine) =>
    machine.initializedAt ? undefined : { ...context.learnt(move, machine), ...outcome },
  );

  if (move.done || !move.waitingFor) return proceed(move.done ? 'The VM is initialized' : 'Initializing the VM');
  return waitSeconds(pollSeconds(Date.now() - (context.machine.provisionedAt ?? 0), undefined), move.waitingFor);
}
