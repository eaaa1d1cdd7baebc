import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { MachineView } from '../../../shared/domain/api/views.ts';
import { findMachine, messageOf } from './api.ts';

type Tail = Pick<NonNullable<MachineView['consoleTail']>, 'lines' | 'error'>;

/** What was kept of a failed machine's console. Lists leave it out, so the machine is read by itself. */
export function ConsoleTail({ machine }: { readonly machine: MachineView }): JSX.Element | null {
  const { pool, name, phase, lastError } = machine;
  const [tail, setTail] = useState<Tail>();

  useEffect(() => {
    if (!lastError || (phase !== 'Deleting' && phase !== 'Deleted')) return;
    findMachine(pool, name).then(
      (found) => setTail(found?.consoleTail),
      (error: unknown) => setTail({ lines: [], error: messageOf(error) }),
    );
  }, [phase]);

  if (!tail) return null;
  if (tail.error) return <p class="empty">The VM's console could not be read: {tail.error}</p>;
  if (tail.lines.length === 0) return <p class="empty">The VM wrote nothing to its console.</p>;
  return (
    <figure class="console">
      <figcaption>Last console output</figcaption>
      <div class="scroller">
        <pre>{tail.lines.join('\n')}</pre>
      </div>
    </figure>
  );
}
