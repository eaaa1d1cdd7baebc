import { sumBy } from 'es-toolkit';
import { formatDuration } from '../../shared/domain/duration.ts';
import type { PoolView } from '../client/index.ts';
import { type Line, type Printer, type Span, styled } from '../printer.ts';
import { columns } from '../views/layout.ts';
import { PHASE_STYLES } from '../views/machines.ts';
import { phaseCounts, phaseSummary } from '../views/pools.ts';

const BAR_CELLS = 30;

export interface Progress {
  show(pool: PoolView, elapsedMs: number): void;
  /** A line that stays. */
  say(line: Line): void;
  end(): void;
}

/** Bars that are redrawn on a terminal; elsewhere, a line for each change. */
export async function startProgress(printer: Printer): Promise<Progress> {
  return printer.isLive ? liveProgress(printer) : plainProgress(printer);
}

async function liveProgress(printer: Printer): Promise<Progress> {
  const { createLogUpdate } = await import('log-update');
  const redraw = createLogUpdate(printer.stream, { showCursor: true });
  return {
    show: (pool, elapsedMs) => redraw(printer.render(frameOf(pool, elapsedMs))),
    say(line) {
      redraw.clear();
      printer.lines([line]);
    },
    end: () => redraw.clear(),
  };
}

function plainProgress(printer: Printer): Progress {
  let shown = '';
  return {
    show(pool, elapsedMs) {
      const state = `${readiness(pool)} (${phaseSummary(pool.status)})`;
      if (state !== shown) printer.line(`${formatDuration(elapsedMs).padStart(6)}  ${state}`);
      shown = state;
    },
    say: (line) => printer.lines([line]),
    end() {},
  };
}

function frameOf(pool: PoolView, elapsedMs: number): Line[] {
  const counts = phaseCounts(pool.status);
  const total = sumBy(counts, ({ count }) => count);
  const rows = counts.map(({ phase, count }): Span[] => {
    const bar = '█'.repeat(Math.ceil((BAR_CELLS * count) / total));
    return [phase.padEnd('Initializing'.length), String(count).padStart(4), styled(PHASE_STYLES[phase], bar)];
  });
  return [[readiness(pool), styled('dim', `  ${formatDuration(elapsedMs)}`)], ...columns(rows, '  ')];
}

function readiness({ name, status: { ready, updated, desired, revision } }: PoolView): string {
  return `${name}: ${ready}/${desired} ready${updated < ready ? `, ${updated} on revision ${revision}` : ''}`;
}
