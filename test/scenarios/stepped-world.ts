import { HANDLERS } from '../../local/runtime/handlers.ts';
import { distortedHandlers } from '../chaos/skew.ts';
import type { WorldOptions } from '../support/world.ts';
import { startQuickWorld } from './small-pool.ts';

export const HOUR = 3600;

/** A world that sweeps each minute, and in which Poolwright's clock can step while the cloud's and the cluster's do not. */
export async function startSteppedWorld(options: Partial<WorldOptions> = {}) {
  let offsetMs = 0;
  const handlers = distortedHandlers(HANDLERS, { skewMs: () => offsetMs, link: (transport) => transport });
  const world = await startQuickWorld({ provider: 'openstack', sweepEverySeconds: 60, handlers, ...options });
  return {
    ...world,
    stepHostClock(seconds: number): void {
      offsetMs += seconds * 1000;
    },
  };
}
