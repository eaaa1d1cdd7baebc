import * as z from 'zod';
import { type Handler, lambda } from '../../shared/platform/lambda.ts';
import type { Platform } from '../../shared/platform/platform.ts';
import { Queues } from '../../shared/services/queues.ts';
import { openStore } from '../../shared/store/store.ts';

const eventSchema = z.object({ cause: z.enum(['schedule', 'start']).optional() }).catch({});

/** The safety net: with every message and execution lost, this alone brings the fleet to what was declared. */
export function createHandler(platform: Platform): Handler<unknown, { pools: number }> {
  const queues = new Queues(platform, openStore(platform));
  return lambda(platform, async (event) => {
    const pools = await queues.sweep(eventSchema.parse(event).cause);
    platform.telemetry.metric('Sweeps', 1);
    return { pools };
  });
}
