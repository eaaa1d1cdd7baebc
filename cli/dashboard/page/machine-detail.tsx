import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { MachineView } from '../../../shared/domain/api/views.ts';
import { findMachine, messageOf } from './api.ts';
import { ConsoleTail } from './console-tail.tsx';
import { spansOf } from './rows.ts';
import { formatDuration, formatMoment } from './time.ts';
import type { Snapshot } from './use-fleet.ts';

interface Props {
  readonly pool: string;
  readonly name: string;
  readonly snapshot: Snapshot;
}

export function MachineDetail(props: Props): JSX.Element {
  const { machine, excuse } = useMachine(props);
  return (
    <section class="card detail" aria-labelledby="detail">
      <div class="card-head">
        <h2 id="detail">{props.name}</h2>
      </div>
      <div class="card-body">
        {excuse && <p class="empty">{excuse}</p>}
        {machine?.lastError && (
          <p class="fault">
            <strong>Last error: {machine.lastError.kind}</strong> {machine.lastError.message}
          </p>
        )}
        {machine && <ConsoleTail key={machine.name} machine={machine} />}
        {machine && <Facts machine={machine} />}
        {machine && <History machine={machine} now={props.snapshot.at} />}
        <ConsoleLink url={machine?.execution?.consoleUrl} text="Open the execution in the AWS console" />
        <ConsoleLink url={machine?.failedExecution?.consoleUrl} text="Open the execution that failed" />
      </div>
    </section>
  );
}

function ConsoleLink({ url, text }: { readonly url: string | undefined; readonly text: string }): JSX.Element | null {
  return url?.startsWith('https://') ? (
    <p>
      <a href={url} target="_blank" rel="noreferrer">
        {text}
      </a>
    </p>
  ) : null;
}

/** A machine that has left the list is read by itself, since its history may be just what is wanted. */
function useMachine({ pool, name, snapshot }: Props): { machine: MachineView | undefined; excuse: string | undefined } {
  const listed = snapshot.machines.find((machine) => machine.name === name);
  const known = useRef(listed);
  const [outcome, setOutcome] = useState<{ readonly excuse?: string }>({});
  if (listed) known.current = listed;

  useEffect(() => {
    if (listed || known.current?.phase === 'Deleted') return;
    findMachine(pool, name).then(
      (found) => {
        known.current = found;
        setOutcome(found ? {} : { excuse: 'Its record is gone: deleted machines are kept for a day.' });
      },
      (error: unknown) => setOutcome({ excuse: messageOf(error) }),
    );
  }, [snapshot]);
  return { machine: known.current, excuse: listed ? undefined : outcome.excuse };
}

function Facts({ machine }: { readonly machine: MachineView }): JSX.Element {
  const facts = {
    Progress: machine.progress,
    Removal: machine.removalReason,
    'Kept until': machine.keptUntil && formatMoment(Date.parse(machine.keptUntil)),
    Revision: String(machine.revision),
    Zone: machine.zone,
    Fallback: machine.fallbackSize,
    Addresses: machine.addresses.map(({ address }) => address).join(', '),
    Node: machine.nodeName,
    'Provider id': machine.providerId,
    'Scale-down': machine.scaleDown,
  };
  return (
    <dl>
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([term, value]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

function History({ machine, now }: { readonly machine: MachineView; readonly now: number }): JSX.Element {
  return (
    <ol class="history" aria-label="History">
      {spansOf(machine, now).map(({ phase, from, to }) => (
        <li key={`${phase}${from}`}>
          <span class="figure">{formatMoment(from)}</span>
          <i class="swatch" data-phase={phase} />
          <span>{phase}</span>
          <span class="figure">{phase !== 'Deleted' && formatDuration(to - from)}</span>
        </li>
      ))}
    </ol>
  );
}
