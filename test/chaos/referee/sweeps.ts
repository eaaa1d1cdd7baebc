import type { Referee } from './referee.ts';

/** Holds the API against the ledgers, after a sweep that began at `since` and met no fault but a whole outage. */
export async function judgeSweep(referee: Referee, since: number): Promise<void> {
  const { calls, pools } = referee.world;
  const isDown = (service: string) => {
    const made = calls.filter((call) => call.at >= since && call.service === service && !call.polling);
    return made.length > 0 && made.every(({ status = 500 }) => status >= 500);
  };
  const isOutage = isDown('cloud') || isDown('cluster');
  if (!isOutage) referee.sweptAt = since;

  for (const { spec } of referee.livePools) {
    const { conditions } = (await pools.get({ name: spec.name })).status;
    const showsOutage = conditions.some(({ type }) => type.endsWith('Unreachable'));
    referee.require('no repair while unreachable', showsOutage || !isOutage, `${spec.name} shows no outage`);
    if (isOutage) continue;

    for (const { name, phase } of await pools.machines({ name: spec.name })) {
      const isBroken = referee.machines.get(name)?.isBroken;
      const isMissed = phase === 'Running' && isBroken?.always(Boolean, since);
      const isStale = phase === 'Unhealthy' && !isBroken?.ever(Boolean, since);
      referee.require('sweeps see what is broken', !isMissed && !isStale, `${name} is shown as ${phase}`);
    }
  }
}
