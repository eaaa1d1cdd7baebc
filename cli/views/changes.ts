import { type Change, changedFields } from '../../shared/domain/changes.ts';
import { formatDuration, MINUTE } from '../../shared/domain/duration.ts';
import type { PlanView, RevisionView } from '../client/index.ts';
import { type Line, styled } from '../printer.ts';
import { conditionLines } from './conditions.ts';
import { counted, moment, table } from './layout.ts';

const OUTCOMES = { create: 'would be created', update: 'would be updated', none: 'would not change' } as const;

export function planLines(plan: PlanView): Line[] {
  const { name, action, changes, revision, rollout, create, remove, conditions, pins = [], holds = [] } = plan;
  const replacing = rollout ? `, in a rollout to revision ${revision}` : '';
  return [
    `Pool ${name} ${OUTCOMES[action]} (dry run).`,
    ...changes.flatMap(changeLines),
    ...(pins.length > 0 ? ['New machines would get other ids:', ...pins.flatMap(changeLines)] : []),
    `${counted(create, 'machine')} would be made and ${remove} removed${replacing}.`,
    ...(plan.estimatedSeconds === undefined ? [] : [`That would take about ${roughly(plan.estimatedSeconds)}.`]),
    ...(holds.length > 0
      ? ['As things stand, these would hold it up:', ...holds.map(({ message }) => `  ${message}`)]
      : []),
    ...conditionLines(conditions),
  ];
}

function roughly(seconds: number): string {
  return formatDuration(Math.max(1, Math.round(seconds / 60)) * MINUTE);
}

/** Takes them newest first, as the API lists them. */
export function revisionTable(revisions: readonly RevisionView[]): Line[] {
  const rows = revisions.map(({ revision, current, createdAt, machines, cause, template }, index) => {
    const changes = changedFields(revisions[index + 1]?.template ?? template, template);
    const number = current ? styled('green', `${revision} (current)`) : String(revision);
    return [number, moment(createdAt), String(machines), cause, changes.map(({ field }) => field).join(', ')];
  });
  return table(['REVISION', 'CREATED', 'MACHINES', 'CAUSE', 'CHANGED'], rows.toReversed());
}

function changeLines({ field, from, to }: Change): Line[] {
  if ([from, to].some((value) => typeof value === 'string' && value.includes('\n'))) {
    return [[styled('yellow', `  ~ ${field}:`)], ...textChangeLines(String(from ?? ''), String(to ?? ''))];
  }
  const [before, after] = [from, to].map((value) => JSON.stringify(value));
  if (from === undefined) return [[styled('green', `  + ${field}: ${after}`)]];
  if (to === undefined) return [[styled('red', `  - ${field}: ${before}`)]];
  return [[styled('yellow', `  ~ ${field}: ${before} -> ${after}`)]];
}

/** All from the first line that differs to the last. */
function textChangeLines(from: string, to: string): Line[] {
  const [before, after] = [from.split('\n'), to.split('\n')];
  for (const end of [-1, 0]) {
    while (before.length > 0 && before.at(end) === after.at(end)) {
      before.splice(end, 1);
      after.splice(end, 1);
    }
  }
  return [
    ...before.map((line) => [styled('red', `      - ${line}`)]),
    ...after.map((line) => [styled('green', `      + ${line}`)]),
  ];
}
