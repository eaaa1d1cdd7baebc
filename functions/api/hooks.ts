import { HOOK_POINTS } from '../../shared/domain/hooks.ts';
import { completeHook as complete, hasReachedHooks, pendingHooksOf } from '../../shared/domain/machine/hooks.ts';
import { isProvisioning } from '../../shared/domain/machine/state.ts';
import { flushMachineEvents } from '../../shared/services/event-delivery.ts';
import { requireMachine } from './machines.ts';
import { requirePool } from './pool-access.ts';
import { ProblemError } from './problem.ts';
import type { Operation } from './request.ts';
import { machineView } from './views.ts';

/** Repeating it changes nothing. With `point`, a late repeat cannot complete a later hook of the same name either. */
export const completeHook: Operation<'completeHook'> = async (context, request) => {
  const { hook: name, query, actor } = request;
  const pool = await requirePool(context, request.pool);
  const read = await requireMachine(context, pool, request.machine, true);
  const points = HOOK_POINTS.filter(
    (point) => point === (query.point ?? point) && pool.settings.hooks?.[point]?.some((hook) => hook.name === name),
  );
  const [first] = points;
  if (!first)
    throw new ProblemError(
      404,
      `Pool "${pool.settings.name}" has no hook "${name}"${query.point ? ` in ${query.point}` : ''}.`,
    );

  const written = await context.store.machines.apply(read, (machine) => {
    const isWaiting = pendingHooksOf(pool.settings, machine).some(
      (it) => it.name === name && points.includes(it.point),
    );
    if (isWaiting) return complete(machine, pool.settings, name, actor, Date.now());
    const isPast = hasReachedHooks(machine, first) || (first === 'beforeReady' && !isProvisioning(machine));
    if (isPast) return machine;
    throw new ProblemError(409, `${machine.name} has not reached the hook ${first} "${name}" yet.`);
  });
  if (written && written.run !== read.run) await context.queues.enqueueMachines([written]);
  const [machine = read] = await flushMachineEvents(context, pool.id, [written ?? read]);
  return { body: machineView(context.platform, pool, machine) };
};
