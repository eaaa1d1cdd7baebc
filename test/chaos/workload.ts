import type { ClusterEntry } from '../../local/simulators/kubernetes/ledger.ts';
import type { World } from '../support/world.ts';

/**
 * Gives the cluster pods to look after: the replicas of `web` under a disruption budget that lets one go at a time,
 * a database with a volume, and a DaemonSet's pod on each of our nodes.
 */
export function runWorkload({ cluster }: World, replicas: number): void {
  cluster.addBudget({ name: 'web', minAvailable: replicas - 1 });
  for (let index = 1; index <= replicas; index++)
    cluster.addPod({ name: `web-${index}`, app: 'web', owner: 'ReplicaSet' });
  cluster.addPod({ name: 'db', volume: 'db-data' });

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
