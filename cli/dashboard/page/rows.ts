import type { MachineView } from '../../../shared/domain/api/views.ts';
import type { Phase } from '../../../shared/domain/phases.ts';
import { formatDuration, SECOND } from './time.ts';

type Standing = 'troubled' | 'changing' | 'running' | 'gone';

/** In the order of a machine's life, which is the legend's. */
export const STANDINGS: Record<Phase, Standing> = {
  Pending: 'changing',
  Creating: 'changing',
  Initializing: 'changing',
  Joining: 'changing',
  Running: 'running',
  CrashLoopBackOff: 'troubled',
  Unhealthy: 'troubled',
  Failed: 'troubled',
  Draining: 'changing',
  Deleting: 'changing',
  Deleted: 'gone',
};
const ORDER: readonly Standing[] = ['troubled', 'changing', 'running', 'gone'];
const BEING_MADE: readonly Phase[] = ['Creating', 'Initializing', 'Joining'];
const FEWEST_SAMPLES = 3;

export interface Span {
  readonly phase: Phase;
  readonly from: number;
  readonly to: number;
}

export interface Row {
  readonly machine: MachineView;
  readonly ordinal: number;
  readonly spans: readonly Span[];
  readonly standing: Standing;
  /** What is wrong with it, shown under its bar. */
  readonly trouble: { readonly kind: string; readonly message: string } | undefined;
}

/** Those that need a look come first, so that they are on screen in a pool of any size. */
export function rowsOf(machines: readonly MachineView[], now: number): Row[] {
  const timed = machines.map((machine) => ({ machine, spans: spansOf(machine, now) }));
  const usualMs = usualMakingMs(timed.map(({ spans }) => spans));
  return timed
    .map(({ machine, spans }): Row => {
      const standing = STANDINGS[machine.phase];
      // An error that a running machine has overcome is history.
      const trouble = standing === 'running' ? undefined : (machine.lastError ?? lateness(spans, usualMs));
      const ordinal = Number(machine.name.split('-').at(-1));
      return { machine, ordinal, spans, trouble, standing: trouble && standing === 'changing' ? 'troubled' : standing };
    })
    .sort((a, b) => ORDER.indexOf(a.standing) - ORDER.indexOf(b.standing) || a.ordinal - b.ordinal);
}

export function spansOf({ timeline }: MachineView, now: number): Span[] {
  const starts = timeline.map(({ phase, at }) => ({ phase, from: Date.parse(at) }));
  // The browser's clock may be behind the API's.
  return starts.map(({ phase, from }, index) => ({ phase, from, to: Math.max(from, starts[index + 1]?.from ?? now) }));
}

export function matches({ machine, trouble }: Row, search: string): boolean {
  const { name, phase, zone, nodeName, providerId, progress, addresses } = machine;
  const fields = [name, phase, zone, nodeName, providerId, progress, trouble?.kind, trouble?.message];
  const text = [...fields, ...addresses.map(({ address }) => address)].join(' ').toLowerCase();
  return text.includes(search.trim().toLowerCase());
}

function lateness(spans: readonly Span[], usualMs: number | undefined): Row['trouble'] {
  const isBeingMade = BEING_MADE.some((phase) => phase === spans.at(-1)?.phase);
  const spentMs = makingMs(spans);
  if (!isBeingMade || usualMs === undefined || spentMs < Math.max(2 * usualMs, usualMs + 5 * SECOND)) return undefined;
  return {
    kind: 'Late',
    message: `${formatDuration(spentMs)} so far; the others took about ${formatDuration(usualMs)}`,
  };
}

/** The median over the machines that reached Running. */
function usualMakingMs(lives: readonly (readonly Span[])[]): number | undefined {
  const finished = lives.filter((spans) => spans.some(({ phase }) => phase === 'Running'));
  const durations = finished.map(makingMs).sort((a, b) => a - b);
  return durations.length < FEWEST_SAMPLES ? undefined : durations[Math.floor(durations.length / 2)];
}

/** Leaves out Pending: a place in the queue says nothing about a machine. */
function makingMs(spans: readonly Span[]): number {
  return spans
    .filter(({ phase }) => BEING_MADE.includes(phase) || phase === 'CrashLoopBackOff')
    .reduce((sum, { from, to }) => sum + to - from, 0);
}
