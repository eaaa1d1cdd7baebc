import type { Blueprint } from '../domain/blueprint.ts';
import type { Machine } from '../domain/machine/record.ts';
import { membershipOf, vmOf } from '../domain/machine/state.ts';
import {
  type ClusterNode,
  MACHINE_LABEL,
  NO_NODE_SETTINGS,
  OUTDATED_TAINT,
  UNINITIALIZED_TAINT,
} from '../domain/node.ts';
import type { Pool } from '../domain/pool.ts';
import { versionSkew } from '../domain/version-skew.ts';
import type { Cluster } from '../kubernetes/cluster.ts';
import { loadProvider } from '../providers/registry.ts';

interface Owner {
  readonly pool: Pool;
  readonly machine: Machine;
  readonly blueprint: Blueprint;
  /** A rollout is going to drain it, so evicted pods should go elsewhere. */
  readonly isOutdated?: boolean;
}

/** Gives a machine's node its labels, taints and provider id, and lifts the startup taint. Undefined if it has gone. */
export async function claimNode(
  cluster: Cluster,
  node: ClusterNode,
  { pool, machine, blueprint, isOutdated }: Owner,
): Promise<ClusterNode | undefined> {
  const { traits } = await loadProvider(blueprint.template.provider);
  // The id can be set only once, so a cloud controller that is on its way gets to spell it.
  const isLeftToController =
    !traits.controllerNeedsProviderId && node.taints.some(({ key }) => key === UNINITIALIZED_TAINT);
  const identity = {
    pool: pool.settings.name,
    machine: machine.name,
    providerId: isLeftToController ? undefined : vmOf(machine)?.providerId,
  };
  // A kubelet registers with what it was first given, however often. On a claimed node the same key is someone else's.
  const registeredWith = node.labels[MACHINE_LABEL] ? undefined : membershipOf(machine)?.registersWith;
  const settings = pool.settings.node ?? NO_NODE_SETTINGS;
  const taints = isOutdated ? [...settings.taints, OUTDATED_TAINT] : settings.taints;
  return cluster.configureNode(node, identity, { ...settings, taints }, registeredWith);
}

/** Why the node's kubelet does not suit the API server. Only a rollout can act on that, so nothing else asks. */
export async function versionSkewOf(
  cluster: Cluster,
  node: ClusterNode,
  { pool, machine }: Omit<Owner, 'blueprint'>,
): Promise<string | undefined> {
  const isOnTrial =
    pool.rollout.state !== 'complete' && pool.history.length > 0 && machine.lineage === pool.revision.lineage;
  return isOnTrial && node.kubeletVersion ? versionSkew(node.kubeletVersion, await cluster.version()) : undefined;
}
