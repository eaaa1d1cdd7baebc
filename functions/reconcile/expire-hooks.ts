import pMap from 'p-map';
import { SECOND } from '../../shared/domain/duration.ts';
import { expireHooks, pendingHooksOf } from '../../shared/domain/machine/hooks.ts';
import { poolClock } from '../../shared/domain/pool.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { WRITE_CONCURRENCY } from '../../shared/store/store.ts';
import type { Snapshot } from './snapshot.ts';

/** A machine that waits for a hook has no execution to keep its time, so its pool does. */
export async function applyHookTimeouts({ store, queues }: InvocationContext, snapshot: Snapshot): Promise<Snapshot> {
  const { id, settings } = snapshot.pool;
  if (!settings.hooks) return snapshot;
  const at = { now: Date.now(), poolTime: poolClock(snapshot.pool, Date.now()) };
  const machines = await pMap(
    snapshot.machines,
    async (machine) =>
      (await store.machines.apply(machine, (current) => expireHooks(current, settings, at))) ?? machine,
    { concurrency: WRITE_CONCURRENCY },
  );
  await queues.enqueueMachines(machines.filter(({ run }, index) => run !== snapshot.machines[index]?.run));

  const waiting = machines
    .flatMap((machine) => pendingHooksOf(settings, machine))
    .filter(({ isOverdue }) => !isOverdue);
  if (waiting.length > 0)
    await queues.wake(id, (Math.min(...waiting.map(({ dueAt }) => dueAt)) - at.poolTime) / SECOND);
  return { ...snapshot, machines };
}
