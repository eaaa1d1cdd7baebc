import { RemoteError } from '../../shared/domain/errors.ts';
import { clusterOfAny, isInService, registeredNodeOf } from '../../shared/domain/machine/state.ts';
import { type DisruptionCost, doNotDisruptOn } from '../../shared/domain/node.ts';
import { type Plan, planPool } from '../../shared/domain/planner/plan.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { orRemoteError } from './or-remote-error.ts';
import type { Snapshot } from './snapshot.ts';

/** Plans from the records alone. Only if that plan picks some running machines over others does it ask the cluster which. */
export async function makePlan(context: InvocationContext, snapshot: Snapshot): Promise<Plan> {
  const { pool, machines } = snapshot;
  const unreadable = snapshot.unreadable.length;
  const plan = planPool(pool, machines, Date.now(), { unreadable });
  if (!pool.settings.cluster || !hasChoice(snapshot, plan)) return plan;

  // If the cluster cannot say, the choice may be poorer. It is still safe, since a drain waits for what must not be disrupted.
  const costs = await orRemoteError(readCosts(context, snapshot, pool.settings.cluster));
  return costs instanceof RemoteError ? plan : planPool(pool, machines, Date.now(), { unreadable, costs });
}

function hasChoice({ machines }: Snapshot, { removals, blocked }: Plan): boolean {
  const running = removals.filter(({ machine }) => isInService(machine));
  const shrinks =
    running.some(({ reason }) => reason === 'scale-down') && running.length < machines.filter(isInService).length;
  return (
    shrinks ||
    (running.some(({ reason }) => reason === 'outdated') && blocked.some(({ reason }) => reason === 'outdated'))
  );
}

async function readCosts(
  { remotes }: InvocationContext,
  { pool, machines }: Snapshot,
  name: string,
): Promise<Map<string, DisruptionCost>> {
  const { cluster } = await remotes.cluster(name, clusterOfAny(machines.filter(isInService)));
  const [byNode, nodes] = await Promise.all([
    cluster.disruptionCosts(),
    cluster.listNodes({ pool: pool.settings.name }),
  ]);
  const costOfNode = new Map(
    nodes.map((node) => {
      const { isGuarded = false, weight = 0 } = byNode.get(node.name) ?? {};
      return [node.name, { isGuarded: (isGuarded && node.ready) || doNotDisruptOn(node) !== undefined, weight }];
    }),
  );
  return new Map(
    machines.flatMap((machine) => {
      const cost = costOfNode.get(registeredNodeOf(machine)?.name ?? '');
      return cost ? [[machine.name, cost]] : [];
    }),
  );
}
