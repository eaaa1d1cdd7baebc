import { RemoteError } from '../../shared/domain/errors.ts';
import { clusterOfAny, isLive, isRetired, removalOf, serviceOf } from '../../shared/domain/machine/state.ts';
import { type ClusterNode, STARTUP_TAINT } from '../../shared/domain/node.ts';
import type { Sighting } from '../../shared/domain/planner/orphans.ts';
import type { Cluster } from '../../shared/kubernetes/cluster.ts';
import { hostKey, nodeKey } from '../../shared/remote/node-matching.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import type { Item } from './inventory.ts';
import { orRemoteError } from './or-remote-error.ts';
import type { Snapshot } from './snapshot.ts';

export interface Orphan extends Item {
  /** Why it stays, however long it has been seen. */
  readonly sparedFor?: 'BacksReadyNode' | 'ClusterUnreachable' | undefined;
  /** Matched by provider id only, since a twin shares its name with a live machine's node. */
  readonly node?: Sighting['node'];
}

/** Adds to each orphaned VM what the cluster knows of it. */
export async function withNodes(
  context: InvocationContext,
  snapshot: Snapshot,
  orphans: readonly Item[],
): Promise<Orphan[]> {
  const cloud = orphans.find(({ kind }) => kind === 'vm')?.source.cloud;
  // A retired name's VM can register a Node and be gone again before any list shows it.
  if (!cloud && !snapshot.machines.some(isRetired)) return [...orphans];

  const nodes = await orRemoteError(listNodes(context, snapshot).then((all) => withoutStrays(context, snapshot, all)));
  if (!cloud) return [...orphans];
  if (nodes instanceof RemoteError) {
    return orphans.map((orphan) => (orphan.kind === 'vm' ? { ...orphan, sparedFor: 'ClusterUnreachable' } : orphan));
  }

  const keyOf = (node: ClusterNode): string => nodeKey(node, (id) => cloud.vmKey(id));
  const byKey = new Map(nodes.map((node) => [keyOf(node), node]));
  const inService = new Set(nodes.filter(({ ready }) => ready).map(keyOf));
  return orphans.map((orphan) => {
    if (orphan.kind !== 'vm') return orphan;
    const { vm = '', machine } = orphan;
    if (inService.has(vm) || inService.has(hostKey(machine))) return { ...orphan, sparedFor: 'BacksReadyNode' };
    const node = byKey.get(vm);
    return { ...orphan, node: node && { name: node.name, uid: node.uid } };
  });
}

/** Deletes the Nodes of collected VMs that have gone, and gives the sightings for which that must be tried again. */
export async function deleteNodesOf(
  context: InvocationContext,
  snapshot: Snapshot,
  gone: readonly Sighting[],
): Promise<Sighting[]> {
  const pending: Sighting[] = [];
  for (const sighting of gone) {
    const { node } = sighting;
    const result = node && (await orRemoteError(clusterOf(context, snapshot).then((it) => it?.deleteNode(node))));
    if (result instanceof RemoteError) pending.push(sighting);
  }
  return pending;
}

/**
 * Finishes the deletion of machines that never ran, whose VMs have turned up and registered since. Such a Node still
 * has the startup taint, so it has never been given work. Gives the other nodes.
 */
async function withoutStrays(
  context: InvocationContext,
  snapshot: Snapshot,
  nodes: ClusterNode[],
): Promise<ClusterNode[]> {
  const abandoned = snapshot.machines.filter(
    (machine) => !isLive(machine) && !serviceOf(machine) && !removalOf(machine)?.release,
  );
  const hosts = new Set(abandoned.map(({ vmName }) => hostKey(vmName)));
  const isStray = ({ name, taints }: ClusterNode): boolean =>
    hosts.has(hostKey(name)) && taints.some(({ key }) => key === STARTUP_TAINT.key);

  for (const stray of nodes.filter(isStray)) await (await clusterOf(context, snapshot))?.deleteNode(stray);
  return nodes.filter((node) => !isStray(node));
}

async function listNodes(context: InvocationContext, snapshot: Snapshot): Promise<ClusterNode[]> {
  const cluster = await clusterOf(context, snapshot);
  if (!cluster) return [];
  // In this order, a node that is claimed between the two lists is in both rather than in neither.
  const unclaimed = await cluster.listNodes('unclaimed');
  return [...unclaimed, ...(await cluster.listNodes({ pool: snapshot.pool.settings.name }))];
}

/** The cluster that the pool's newest machine was made for: any other would know none of its nodes. */
async function clusterOf({ remotes }: InvocationContext, { pool, machines }: Snapshot): Promise<Cluster | undefined> {
  if (!pool.settings.cluster) return undefined;
  return (await remotes.cluster(pool.settings.cluster, clusterOfAny(machines))).cluster;
}
