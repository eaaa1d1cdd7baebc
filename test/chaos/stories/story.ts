import type { LedgerVm } from '../../../local/simulators/ledger.ts';
import type { Trial, TrialOptions } from '../trial.ts';

/** A small directed storm. It asserts nothing: the referee that judges every seed must notice what goes wrong. */
export interface Story {
  readonly options: TrialOptions;
  play(trial: Trial): Promise<void>;
}

// CloudStack takes the fewest calls for a machine.
export const VMS = { provider: 'cloudstack' } as const;
export const NODES = { ...VMS, cluster: true } as const;

/** The VM of the pool's first, second or later machine. */
export function vmOf({ referee }: Trial, ordinal: number): LedgerVm {
  const vm = referee.pool()?.machines[ordinal - 1]?.vm;
  if (!vm) throw new Error(`machine ${ordinal} has no VM`);
  return vm;
}

/** Sweeps now, and again after each span. */
export async function sweepOver({ world, sweep }: Trial, ...spansSeconds: number[]): Promise<void> {
  await sweep();
  for (const seconds of spansSeconds) {
    await world.advance(seconds);
    await sweep();
  }
}
