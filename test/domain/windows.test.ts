import { describe, expect, it } from 'vitest';
import { checkWindows, nextWindowAt } from '../../shared/domain/windows.ts';

/** The UTC minutes of a day at which a daily window in Vienna is open, as spans. */
function openSpans(cron: string, duration: string, day: string): string[] {
  const windows = [{ cron, duration, timeZone: 'Europe/Vienna' }];
  const start = Date.parse(`${day}T00:00Z`) - 3_600_000;
  const isOpen = (minute: number) => nextWindowAt(windows, start + minute * 60_000) === undefined;
  const edges = Array.from({ length: 36 }, (_, step) => step * 10).filter(
    (minute) => isOpen(minute) !== isOpen(minute - 10),
  );
  return edges.map((minute) => new Date(start + minute * 60_000).toISOString().slice(11, 16));
}

describe('a window in a time zone', () => {
  it.each([
    ['in winter', '2027-01-10', ['01:30', '02:30']],
    ['in summer', '2027-07-10', ['00:30', '01:30']],
    ['on the day that skips its hour', '2027-03-28', ['01:00', '02:00']],
    ['on the day that has its hour twice', '2027-10-31', ['00:30', '01:30']],
  ])('opens once, for its whole duration, %s', (_, day, expected) => {
    expect(openSpans('30 2 * * *', '1h', day)).toEqual(expected);
  });

  it('lasts its duration in real time across a change of the clocks', () => {
    expect(openSpans('0 1 * * *', '3h', '2027-03-28')).toEqual(['00:00', '03:00']);
  });
});

it('gives the earliest next opening of several windows', () => {
  const windows = ['0 2 * * 6', '0 22 * * 3'].map((cron) => ({ cron, duration: '2h', timeZone: 'UTC' }));

  expect(nextWindowAt(windows, Date.parse('2027-01-04T12:00Z'))).toBe(Date.parse('2027-01-06T22:00Z'));
});

it.each([
  [{ cron: 'every saturday' }, 'cron: must be five fields'],
  [{ cron: '0 0 2 * * 6' }, 'cron: must be five fields'],
  [{ cron: '2030-01-01T00:00:00' }, 'cron: must be five fields'],
  [{ cron: '0 2 31 2 *' }, 'cron: names a day that never comes'],
  [{ timeZone: 'Vienna' }, 'timeZone: must be the IANA name'],
])('refuses %o', (fields, message) => {
  const window = { cron: '0 2 * * 6', duration: '1h', timeZone: 'UTC', ...fields };

  expect(() => checkWindows([window], Date.parse('2027-01-01'))).toThrow(`maintenance.windows[0].${message}`);
});
