import type { ClusterEntry } from '../../local/simulators/kubernetes/ledger.ts';
import { isVm, type LedgerEntry } from '../../local/simulators/ledger.ts';
import { changesSomething } from '../support/calls.ts';
import type { Trial } from './trial.ts';

/** Starts recording. What it returns tells the trial so far in order of time, for whoever must explain a failure. */
export function traceOf({ world }: Trial): () => string {
  const lines: { at: number; text: string }[] = [];
  const note = (entry: LedgerEntry | ClusterEntry, state: string) =>
    lines.push({ at: Date.now(), text: `ledger: ${entry.kind} ${entry.name} ${entry.deletedAt ? 'gone' : state}` });
  world.cloud.ledger.on('change', (entry) => note(entry, isVm(entry) ? `${entry.state} ${entry.addresses}` : ''));
  world.cluster.ledger.on('change', (entry) => note(entry, ''));

  return () => {
    const calls = world.calls
      .filter((call) => call.fault || (call.role && (changesSomething(call) || call.status !== 200)))
      .map(({ at, invocation, machine = '', operation, status = 'no reply', fault }) => ({
        at,
        text: `${invocation}: ${machine} ${operation} ${status} ${fault ? JSON.stringify(fault) : ''}`,
      }));
    const logs = world.logs.map(({ at, invocation, message, fields }) => ({
      at,
      text: `${invocation}: ${fields.machine ?? ''} "${message}"`,
    }));
    return [...calls, ...lines, ...logs]
      .sort((a, b) => a.at - b.at)
      .map(({ at, text }) => `${new Date(at).toISOString().slice(8, 23)} ${text}`)
      .join('\n');
  };
}
