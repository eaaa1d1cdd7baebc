import type { RestorePreview } from '../../shared/domain/api/views.ts';
import { type Line, styled } from '../printer.ts';
import { counted } from './layout.ts';

const MAX_NAMED = 20;

export function restorePreviewLines(pools: readonly RestorePreview[]): Line[] {
  return [pools.length > 0 ? 'Once the table is confirmed:' : 'The table has no pools.', ...pools.flatMap(poolLines)];
}

function poolLines({
  pool,
  replicas,
  revision,
  create,
  remove,
  orphans,
  collectsOrphans,
  paused,
}: RestorePreview): Line[] {
  const fate = collectsOrphans
    ? 'is deleted after timeouts.orphanGrace, unless it backs a Ready node'
    : 'is only reported';
  const changes = [
    ...(create > 0 ? [`${counted(create, 'machine')} will be created.`] : []),
    ...some(remove.map(({ machine, reason }) => `${machine} will be removed (${reason}).`)),
    ...some(orphans.map((orphan) => `${orphan} is not in the table, and ${fate}.`)),
  ];
  return [
    [
      styled('bold', pool),
      ` has replicas ${replicas} at revision ${revision}${paused ? ', and acts once it is resumed' : ''}.`,
    ],
    ...(changes.length > 0 ? changes : ['Nothing changes.']).map((change) => `  ${change}`),
  ];
}

function some(lines: readonly string[]): readonly string[] {
  return lines.length > MAX_NAMED
    ? [...lines.slice(0, MAX_NAMED), `The same goes for ${lines.length - MAX_NAMED} more.`]
    : lines;
}
