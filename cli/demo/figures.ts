import { sumBy } from 'es-toolkit';
import type { ClusterLedger } from '../../local/simulators/kubernetes/ledger.ts';
import type { Ledger } from '../../local/simulators/ledger.ts';
import { SECOND } from '../../shared/domain/duration.ts';
import type { Line } from '../printer.ts';
import { facts } from '../views/layout.ts';

export interface Figures {
  readonly vmsMade: number;
  readonly duplicates: string[];
  readonly leaks: string[];
  /** From the first VM's creation until the last had booted. */
  readonly bootSeconds: number;
  /** The sum of the VMs' own boot times. */
  readonly oneAtATimeSeconds: number;
  readonly nodesJoined: number;
  readonly podsEvicted: number;
  /** Deleted with their node, and not evicted first. */
  readonly podsLost: number;
}

/** What the simulators saw, once the pool is deleted. Poolwright's own records play no part. */
export function figuresOf(cloud: Ledger, cluster: ClusterLedger): Figures {
  const vms = cloud.vmsEverCreated;
  const boots = vms.flatMap(({ createdAt, provisionedAt }) => (provisionedAt ? { createdAt, provisionedAt } : []));
  const spanMs = Math.max(...boots.map((vm) => vm.provisionedAt)) - Math.min(...boots.map((vm) => vm.createdAt));
  const pods = cluster.podsEverCreated.filter(({ node }) => node !== undefined);
  return {
    vmsMade: vms.length,
    duplicates: cloud.duplicatedNames,
    leaks: [...cloud.resources, ...cluster.nodes, ...cluster.tokens].map(({ kind, name }) => `${kind} ${name}`),
    bootSeconds: spanMs / SECOND,
    oneAtATimeSeconds: sumBy(boots, (vm) => vm.provisionedAt - vm.createdAt) / SECOND,
    nodesJoined: cluster.nodesEverRegistered.length,
    podsEvicted: pods.filter(({ evictedAt }) => evictedAt !== undefined).length,
    podsLost: pods.filter(({ evictedAt, deletedAt }) => deletedAt !== undefined && evictedAt === undefined).length,
  };
}

export function figureLines(figures: Figures): Line[] {
  const { bootSeconds, oneAtATimeSeconds } = figures;
  const speedUp = (oneAtATimeSeconds / bootSeconds).toFixed(1);
  return facts({
    'VMs made': String(figures.vmsMade),
    Duplicates: String(figures.duplicates.length),
    Leaks: String(figures.leaks.length),
    'Time to boot all': `${bootSeconds.toFixed(1)} s`,
    'One at a time': `${oneAtATimeSeconds.toFixed(1)} s, the sum of their boots (${speedUp} times as long)`,
    'Nodes joined': String(figures.nodesJoined),
    'Pods evicted': `${figures.podsEvicted}, and ${figures.podsLost} lost without an eviction`,
  });
}

export function assertClean({ duplicates, leaks }: Figures): void {
  const faults = [...duplicates.map((name) => `${name} was made twice`), ...leaks.map((it) => `${it} was left behind`)];
  if (faults.length > 0) throw new Error(faults.join('; '));
}
