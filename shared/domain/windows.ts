import { Cron, CronPattern } from 'croner';
import { durationMs, SECOND } from './duration.ts';
import { FieldError } from './input.ts';
import type { MaintenanceWindow } from './pool-spec.ts';

/** When the next window opens. Undefined while one is open, and for a pool that has none. */
export function nextWindowAt(windows: readonly MaintenanceWindow[], now: number): number | undefined {
  // The first opening after `now - duration` is either still open, or the next.
  const openings = windows.map((window) => openingAfter(window, now - durationMs(window.duration)) ?? Infinity);
  const first = Math.min(...openings);
  return windows.length === 0 || first <= now ? undefined : first;
}

export function checkWindows(windows: readonly MaintenanceWindow[], now: number): void {
  windows.forEach((window, index) => {
    const at = ['maintenance', 'windows', index];
    try {
      Intl.DateTimeFormat('en', { timeZone: window.timeZone });
    } catch {
      throw new FieldError([...at, 'timeZone'], 'must be the IANA name of a time zone, such as Europe/Vienna');
    }
    try {
      // A schedule would also take a date, for a single run.
      new CronPattern(window.cron, window.timeZone, { mode: '5-part' });
    } catch {
      throw new FieldError(
        [...at, 'cron'],
        'must be five fields (minute, hour, day, month, weekday), such as "0 2 * * 6"',
      );
    }
    if (openingAfter(window, now) === undefined) throw new FieldError([...at, 'cron'], 'names a day that never comes');
  });
}

function openingAfter({ cron, timeZone }: MaintenanceWindow, time: number): number | undefined {
  const schedule = new Cron(cron, { timezone: timeZone, mode: '5-part' });
  return schedule.nextRun(new Date(Math.floor(time / SECOND) * SECOND))?.getTime();
}
