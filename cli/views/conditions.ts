import type { ConditionView } from '../../shared/domain/api/views.ts';
import { type Line, styled } from '../printer.ts';

export function conditionLines(conditions: readonly ConditionView[], indent = ''): Line[] {
  return conditions.map(({ type, reason, message }) => [
    indent,
    styled('yellow', reason === type ? type : `${type} (${reason})`),
    `: ${message}`,
  ]);
}
