import { durationMs } from '../../../shared/domain/duration.ts';
import { MAX_SKEW_MS } from './invariants.ts';
import { judgeSparedOrphans } from './orphans.ts';
import type { Referee } from './referee.ts';

/** Holds the API against the ledgers, after a sweep that began at `since`, unless a handler met a fault in it. */
export async function judgeSweep(referee: Referee, since: number): Promise<void> {
  const { calls, pools } = referee.world;
  if (calls.some(({ at, fault }) => at >= since && fault)) return;
  const isDown = (service: string) => {
    const made = calls.filter((call) => call.at >= since && call.service === service && !call.polling);
    return made.length > 0 && made.every(({ status = 500 }) => status >= 500);
  };
  const isOutage = isDown('cloud') || isDown('cluster');
  if (!isOutage) referee.calmSweeps.push({ from: since, to: Date.now() });
  if (!isOutage) judgeSparedOrphans(referee, since);

  for (const { spec } of referee.livePools) {
    const { conditions } = (await pools.get({ name: spec.name })).status;
    const showsOutage = conditions.some(({ type }) => type.endsWith('Unreachable'));
    referee.require('no repair while unreachable', showsOutage || !isOutage, `${spec.name} shows no outage`);
    if (isOutage) continue;

    for (const { name, phase } of await pools.machines({ name: spec.name })) {
      const { isBroken, isLost, isUnderPressure, earlierUnhealthyMs } = referee.machines.get(name) ?? {};
      const isMissed = phase === 'Running' && isBroken?.always(Boolean, since);
      // A machine that keeps turning unhealthy must stay well for `timeouts.health`, from the first sweep that saw it so.
      const patientFrom = since - durationMs(spec.timeouts.health) - MAX_SKEW_MS;
      const wellFrom = earlierUnhealthyMs
        ? (referee.calmSweeps.findLast(({ to }) => to <= patientFrom)?.from ?? 0)
        : since;
      const isStale = phase === 'Unhealthy' && !isBroken?.ever(Boolean, wellFrom) && !isLost?.ever(Boolean, wellFrom);
      referee.require('sweeps see what is broken', !isMissed && !isStale, `${name} is shown as ${phase}`);
      const isUntold =
        phase === 'Running' && isUnderPressure && !conditions.some(({ type }) => type === 'NodesUnderPressure');
      referee.require('pressure is no fault', !isUntold, `no condition tells of the pressure on ${name}`);
    }
  }
}
