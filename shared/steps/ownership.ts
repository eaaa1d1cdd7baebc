import type { Machine } from '../domain/machine/record.ts';
import type { Payload } from '../domain/messages.ts';

/** A later run has taken the machine over while this step was under way. */
export class SupersededError extends Error {
  override readonly name = 'SupersededError';
}

/** Another invocation of the same run has finished this step, so what this one has to say is out of date. */
export class OvertakenError extends Error {
  override readonly name = 'OvertakenError';
}

/** The owner condition: a stopped, redriven or late execution changes nothing. */
export function isOwner({ run }: Pick<Payload, 'run'>, machine: Machine): boolean {
  return machine.run === run;
}
