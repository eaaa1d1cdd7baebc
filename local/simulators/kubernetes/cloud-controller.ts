import type { ClusterEntry, LedgerNode, NodeTaint } from './ledger.ts';
import type { ClusterSimulator } from './simulator.ts';

/** A kubelet with `--cloud-provider=external` registers with it. */
export const UNINITIALIZED: NodeTaint = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};

/** What a cloud controller manager does with a new Node: it finds the VM, fills in an empty id, and lifts its taint. */
export function initializeNode(
  cluster: ClusterSimulator,
  node: LedgerNode,
  { providerId, awaitsController }: { providerId: string; awaitsController: boolean },
): void {
  const { ledger } = cluster;
  const tryAgain = (entry: ClusterEntry): void => {
    if (entry !== node || (awaitsController && !canFindVm(node, providerId))) return;
    ledger.off('change', tryAgain);
    const taints = awaitsController ? node.taints.filter(({ key }) => key !== UNINITIALIZED.key) : node.taints;
    ledger.nodeStore.update(node, { providerId: node.providerId ?? providerId, taints });
  };
  ledger.on('change', tryAgain);
  tryAgain(node);
}

/** AWS's controller looks an instance up by the Node's id, or by a name that is its private DNS name or its id. */
function canFindVm(node: LedgerNode, providerId: string): boolean {
  return !providerId.startsWith('aws:') || node.providerId !== undefined || /^ip?-/.test(node.name);
}
