import { unlessFuture } from '../domain/clock.ts';
import { MINUTE } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import { registeredNodeOf, vmOf } from '../domain/machine/state.ts';
import type { ClusterNode } from '../domain/node.ts';
import { predatesRestore } from '../domain/pool.ts';
import type { Obstacle } from '../domain/usability.ts';
import type { Cluster } from '../kubernetes/cluster.ts';
import { hostNamesOf, isNodeOf, machineKeys, nodeKey, whyNotNodeOf } from '../remote/node-matching.ts';
import { readCachedList } from './cached-lists.ts';
import type { StepContext } from './context.ts';

/** Keeps the cached list within one item in a cluster that is full of other people's nodes. */
const MAX_CACHED_NODES = 3000;
/** The list is short, and the wait for it is the last thing between a machine and Running. */
const NODE_LIST = { topic: 'nodes', maxAgeMs: 900 };

/** The machine's node. `none` rests on a list that began at `since` or later; `unknown` means there is none such yet. */
export async function findNode(
  context: StepContext,
  cluster: Cluster,
  since: number,
): Promise<ClusterNode | 'none' | 'unknown'> {
  const { machine, pool } = context;
  const vmKey = await context.vmKey();
  const ownNode = async (name: string): Promise<ClusterNode | undefined> => {
    const node = await cluster.getNode(name);
    return node && isNodeOf(machine, node, vmKey) ? node : undefined;
  };
  const registered = registeredNodeOf(machine);
  if (registered) return (await ownNode(registered.name)) ?? 'none';
  // Its node may have been claimed since the backup.
  const claimed = predatesRestore(pool, machine) ? await cluster.listNodes({ pool: pool.settings.name }) : [];
  const forgotten = claimed.find((node) => isNodeOf(machine, node, vmKey));
  if (forgotten) return forgotten;
  // A machine that the cloud has not yet given an id can only ask by name.
  const namesake = vmOf(machine)?.providerId ? undefined : await ownNode(machine.vmName);
  if (namesake) return namesake;

  // The API cannot select by provider id, so the nodes that no machine has claimed are listed.
  const list = await readCachedList(context, NODE_LIST, async () =>
    (await cluster.listNodes('unclaimed'))
      .filter(({ createdAt }) => createdAt >= unlessFuture(pool.createdAt, Date.now()) - MINUTE)
      .sort((a, b) => b.createdAt - a.createdAt)
      .map((node) => [nodeKey(node, vmKey), node.name] as const)
      .slice(0, MAX_CACHED_NODES),
  );
  if (list?.fault) throw new RemoteError(list.fault.kind, list.fault.message);

  for (const name of machineKeys(machine, vmKey).flatMap((key) => list?.groups[key] ?? [])) {
    const node = await ownNode(name);
    if (node) return node;
  }
  return list && list.at >= since ? 'none' : 'unknown';
}

/** A Node that has the machine's name and is not its own. The kubelet moves into it, so no other will ever appear. */
export async function findRefusedNode(context: StepContext, cluster: Cluster): Promise<Obstacle | undefined> {
  const vmKey = await context.vmKey();
  for (const name of hostNamesOf(context.machine)) {
    const node = await cluster.getNode(name);
    const why = node && whyNotNodeOf(context.machine, node, vmKey);
    if (!why) continue;
    const message = `Node ${name} has this machine's name, but ${why}. If it is left over, run: kubectl delete node ${name}`;
    return { reason: 'NodeRefused', message };
  }
  return undefined;
}
