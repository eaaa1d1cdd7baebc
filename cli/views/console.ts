import type { MachineView } from '../client/index.ts';
import { type Line, styled } from '../printer.ts';
import { section } from './layout.ts';

const SHOWN_LINES = 30;

/** The end of what was kept of a failed machine's console. */
export function consoleTailSection({ pool, name, consoleTail }: MachineView): Line[] {
  if (!consoleTail) return [];
  const { lines, error } = consoleTail;
  const title = `Last console output of ${name}`;
  if (error) return section(title, [`  It could not be read: ${error}`]);
  if (lines.length === 0) return section(title, ['  The VM wrote nothing to its console.']);

  const hint = [styled('dim', `  For the lines before these, run: poolwright logs ${pool} ${name}`)];
  const shown = lines.slice(-SHOWN_LINES).map((line) => `  ${line}`);
  return section(title, lines.length > SHOWN_LINES ? [hint, ...shown] : shown);
}
