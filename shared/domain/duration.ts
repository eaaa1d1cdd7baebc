import * as z from 'zod';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
] as const;
const PATTERN = /^(?:(\d{1,9})d)?(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?$/;
const ADVICE = 'must be a duration with a unit, such as 90s, 1h30m or 7d, from 1s to 3650d';

/** Zero for what is not a duration, and infinite for `never`. */
export function durationMs(text: string): number {
  if (text === 'never') return Infinity;
  const amounts = PATTERN.exec(text)?.slice(1) ?? [];
  return UNITS.reduce((total, [, unitMs], index) => total + Number(amounts[index] ?? 0) * unitMs, 0);
}

export function formatDuration(ms: number): string {
  let rest = Math.round(ms / SECOND) * SECOND;
  const parts = UNITS.map(([suffix, unitMs]) => {
    const amount = Math.floor(rest / unitMs);
    rest -= amount * unitMs;
    return amount > 0 ? `${amount}${suffix}` : '';
  });
  return parts.join('') || '0s';
}

function isDuration(text: string): boolean {
  const ms = durationMs(text);
  return ms >= SECOND && ms <= 3650 * DAY;
}

export const durationSchema = z.string({ error: ADVICE }).refine(isDuration, ADVICE);

export const durationOrZeroSchema = z
  .string({ error: `${ADVICE}, or 0s` })
  .refine((text) => text === '0s' || isDuration(text), `${ADVICE}, or 0s`);

export const durationOrNeverSchema = z
  .string({ error: `${ADVICE}, or never` })
  .refine((text) => text === 'never' || isDuration(text), `${ADVICE}, or never`);
