import type { HookPoint } from '../domain/hooks.ts';
import { beginHooks, describeWait, pendingHooksOf } from '../domain/machine/hooks.ts';
import { poolClock } from '../domain/pool.ts';
import type { StepContext } from './context.ts';
import { proceed, type StepResult } from './result.ts';

/** Undefined if no hook at that point holds the machine. Otherwise the step must return this, and its execution ends. */
export async function waitForHooks(context: StepContext, point: HookPoint): Promise<StepResult | undefined> {
  const { pool } = context;
  if (!pool.settings.hooks?.[point]) return undefined;
  const now = Date.now();
  await context.commit((machine) => beginHooks(machine, pool.settings, point, { now, poolTime: poolClock(pool, now) }));
  const [hook] = pendingHooksOf(pool.settings, context.machine);
  return hook && proceed(describeWait(hook));
}
