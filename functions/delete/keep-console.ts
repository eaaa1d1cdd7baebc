import { SECOND } from '../../shared/domain/duration.ts';
import { isLackOfRoom, RemoteError } from '../../shared/domain/errors.ts';
import type { Machine } from '../../shared/domain/machine/record.ts';
import { markConsoleTried } from '../../shared/domain/machine/removal.ts';
import { failureOf, isDeleteSent, stageOf, wasAccepted } from '../../shared/domain/machine/state.ts';
import { readConsoleLines } from '../../shared/remote/console.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { proceed, reading, type StepResult } from '../../shared/steps/result.ts';
import { waitForTurn } from '../../shared/steps/turns.ts';

const KEPT_LINES = 100;
const PATIENCE_MS = 10 * SECOND;

/** Keeps the last console lines of a machine that failed, since they go with its VM. Undefined if there is nothing to do. */
export async function keepConsole(context: StepContext): Promise<StepResult | undefined> {
  if (!hasConsoleToKeep(context.machine)) return undefined;
  const { remotes, store } = context;
  const blueprint = await context.blueprint();
  if (!(await reading('cloud', remotes.cloud(context.pool, blueprint))).driver.readConsole) return undefined;
  const queued = await waitForTurn(context, ['readConsole']);
  if (queued) return queued;

  const cloud = await context.cloud();
  const scope = await context.scopeIn(cloud);
  // Saved first, so that there is only one try however it ends, and the deletion always goes on.
  const readAt = Date.now();
  await context.commit(markConsoleTried);
  try {
    const lines = await readConsoleLines(remotes, blueprint, cloud.driverUntil(readAt + PATIENCE_MS), scope);
    await store.consoleTails.keep(context.machine.name, { readAt, lines: lines.slice(-KEPT_LINES) });
    return proceed("Kept the last lines of the VM's console");
  } catch (cause) {
    if (!(cause instanceof RemoteError)) throw cause;
    const error = remotes.faultOf(cause).message;
    await store.consoleTails.keep(context.machine.name, { readAt, lines: [], error });
    return proceed(`The VM's console could not be read: ${error}`);
  }
}

/** A VM that found no room has never booted. */
function hasConsoleToKeep(machine: Machine): boolean {
  const [failure, stage] = [failureOf(machine), stageOf(machine)];
  const hasBooted = wasAccepted(machine) && !isLackOfRoom(failure);
  const isTooLate = isDeleteSent(machine) || (stage?.state === 'deleting' && stage.hasTriedConsole);
  return failure !== undefined && hasBooted && !isTooLate;
}
