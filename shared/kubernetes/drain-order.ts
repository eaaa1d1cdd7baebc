import { MINUTE } from '../domain/duration.ts';
import type { ClusterNode } from '../domain/node.ts';
import type { DrainTimes } from './cluster.ts';
import type { Pod } from './pods.ts';

/** After a pod's grace period, how long its kubelet gets to kill it and unmount its volumes. */
const CLEAN_UP_MS = MINUTE;

/** A node's pods, by what a drain does with them now. Pods that stay are in none of these. */
export interface DrainOrder {
  /** Evicted now, and waited for. */
  readonly current: readonly Pod[];
  /** Evicted once `current` has gone, because those may depend on these. */
  readonly later: readonly Pod[];
  /** Evicted at the very end, and not waited for. */
  readonly leftovers: readonly Pod[];
  /** `current` came during the drain. Their replacements may come too, so this round must be the last such. */
  readonly isLastCall: boolean;
}

export function drainOrder(pods: readonly Pod[], node: ClusterNode, times: DrainTimes, now: number): DrainOrder {
  const cameAfter = (time: number | undefined, pod: Pod): boolean =>
    pod.mayReturn && pod.createdAt > (time ?? Infinity);
  // Latecomers follow the rest of their group, so that a long drain does not evict one replacement after another.
  const turnOf = (pod: Pod): number => 2 * pod.criticality + Number(cameAfter(times.since, pod));

  const leavers = pods.filter(({ kind, termination }) => kind === 'workload' || (kind === 'daemon' && termination));
  const awaited = leavers.filter((pod) => !isOver(pod, node, now) && !cameAfter(times.lastCallAt, pod));
  const turn = Math.min(...awaited.map(turnOf));
  const current = awaited.filter((pod) => turnOf(pod) === turn);
  return {
    current,
    later: awaited.filter((pod) => turnOf(pod) > turn),
    leftovers: leavers.filter((pod) => !awaited.includes(pod)),
    isLastCall: current.some((pod) => cameAfter(times.since, pod)),
  };
}

/** Whether waiting for the pod gains nothing, because it has stopped or its kubelet cannot stop it. */
function isOver({ finished, termination }: Pod, node: ClusterNode, now: number): boolean {
  if (!termination) return finished;
  // The kubelet cuts the grace period to zero when it has unmounted the volumes. Only finalizers keep the pod then.
  if (finished && termination.graceMs === 0) return true;
  // A kubelet that was away hears of the eviction only when it is back, and starts the grace period then.
  const graceEndsAt = Math.max(termination.dueAt, node.readyChangedAt + termination.graceMs);
  return node.ready && now >= graceEndsAt + CLEAN_UP_MS;
}
