import { ExecutionAlreadyExists, type SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import { withNewRun } from '../../shared/domain/machine/execution.ts';
import { type MachineMessage, machineMessageSchema, messageFor } from '../../shared/domain/messages.ts';
import { executionName } from '../../shared/domain/names.ts';
import { hasStepToTake } from '../../shared/domain/steps.ts';
import type { Platform } from '../../shared/platform/platform.ts';
import type { Store } from '../../shared/store/store.ts';

interface DispatchServices {
  readonly platform: Platform;
  readonly store: Store;
  readonly client: SFNClient;
}

/**
 * Makes sure that a machine's run has a live execution. Starting one that is running does nothing, and starting
 * one that has ended is refused, so a repeated message is also the check for a lost execution.
 */
export async function dispatch(services: DispatchServices, message: MachineMessage): Promise<void> {
  if (await start(services, message)) return;

  const { platform, store } = services;
  const known = await store.machines.get(message.machine);
  const machine = known && (await store.machines.apply(known, (it) => (it.run === message.run ? withNewRun(it) : it)));
  if (!machine || !hasStepToTake(machine)) return;

  platform.telemetry.log('info', 'Starting a new run', { pool: message.pool, machine: machine.name, run: machine.run });
  await start(services, messageFor(machine));
}

/** False if that run's execution has ended. */
async function start({ platform, client }: DispatchServices, message: MachineMessage): Promise<boolean> {
  const command = new StartExecutionCommand({
    stateMachineArn: platform.env('STATE_MACHINE_ARN'),
    name: executionName(message.machine, message.run),
    // Parsing puts the fields in one order, whoever made the message.
    input: JSON.stringify(machineMessageSchema.parse(message)),
  });
  try {
    await client.send(command);
    return true;
  } catch (error) {
    if (error instanceof ExecutionAlreadyExists) return false;
    throw error;
  }
}
