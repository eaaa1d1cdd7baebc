import type { ClusterEntry } from '../../local/simulators/kubernetes/ledger.ts';
import type { World } from '../support/world.ts';

/** Short, so that a drain with a short deadline is not near it from the start. */
const GRACE_SECONDS = 8;

/**
 * Gives the cluster pods to look after: the replicas of `web` under a disruption budget that lets one go at a time,
 * a database with a volume, a critical pod of each class, and a DaemonSet's pod on each of our nodes.
 * With `returns`, the node-critical pod tolerates a cordon, so each replacement comes back to the same node.
 */
export function runWorkload({ cluster }: World, replicas: number, { returns = false } = {}): void {
  const replica = { owner: 'ReplicaSet', graceSeconds: GRACE_SECONDS } as const;
  cluster.addBudget({ name: 'web', minAvailable: replicas - 1 });
  for (let index = 1; index <= replicas; index++) cluster.addPod({ ...replica, name: `web-${index}`, app: 'web' });
  const { node } = cluster.addPod({ name: 'db', volume: 'db-data' });
  cluster.addPod({ ...replica, name: 'dns', node, priorityClass: 'system-cluster-critical' });
  cluster.addPod({ ...replica, name: 'mounter', node, priorityClass: 'system-node-critical', toleratesAll: returns });

  const seen = new Set<ClusterEntry>();
  const addDaemons = (node: ClusterEntry) => {
    if (node.kind !== 'node' || node.planted || seen.has(node)) return;
    seen.add(node);
    cluster.addPod({ name: `agent-${seen.size}`, node: node.name, owner: 'DaemonSet' });
  };
  cluster.ledger.nodes.forEach(addDaemons);
  cluster.ledger.on('change', addDaemons);
}

/** Gives the workload room, as the owner of a blocked drain would. */
export function liftBudget({ cluster }: World): void {
  cluster.changeBudget('web', { minAvailable: 0 });
}
