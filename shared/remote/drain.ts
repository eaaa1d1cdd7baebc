import { type Drain, type DrainLoss, spentBy } from '../domain/drain.ts';
import { durationMs, MINUTE, SECOND } from '../domain/duration.ts';
import { type ClusterNode, doNotDisruptOn } from '../domain/node.ts';
import { type Pool, poolClock } from '../domain/pool.ts';
import { pollSeconds } from '../domain/timing.ts';
import { type Cluster, EvictionError } from '../kubernetes/cluster.ts';

/** Only a working kubelet can stop a pod or unmount a volume, and one that has not been Ready for this long hardly will. */
const KUBELET_PATIENCE_MS = 5 * MINUTE;
const LAST_GRACE_MS = MINUTE;
const SLOWEST_LOOK_SECONDS = 300;
const DEREGISTERING = 'Waiting for load balancers to stop sending traffic to the node';

export interface DrainTerms {
  readonly pool: Pool;
  /** A duration, or `never`. */
  readonly timeout: string;
  /** The cloud will take the VM away by then, whatever the drain does. */
  readonly vmEndsAt?: number | undefined;
  /** The cloud says that the VM has gone already. */
  readonly isVmGone?: boolean;
  /** Nobody asked for this node in particular to go, so its own wish not to be disrupted counts. */
  readonly isVoluntary?: boolean;
  /** For a caller that cannot choose when it looks again. */
  readonly looksEverySeconds?: number;
}

export type DrainLook =
  | { readonly state: 'done'; readonly loss: DrainLoss | undefined }
  | {
      readonly state: 'waiting';
      readonly drain: Drain;
      readonly waitingFor: string;
      readonly waitSeconds: number;
      readonly error?: EvictionError | undefined;
    };

/** What one look found still on the node. Without `waitingFor`, nothing there is worth waiting for. */
interface Findings extends Pick<Drain, 'blocked' | 'lastCallAt'> {
  readonly waitingFor?: string | undefined;
  readonly leftBehind?: readonly string[] | undefined;
  readonly error?: EvictionError;
}

/** Takes one look at a node that is being drained: cordons it, evicts the pods whose turn it is, and says what is left. */
export async function lookAtDrain(
  cluster: Cluster,
  node: ClusterNode,
  known: Drain,
  terms: DrainTerms,
): Promise<DrainLook> {
  const { pool, timeout } = terms;
  await cluster.cordon(node);
  const isDead = (isBroken(node) && node.silent) || (!node.ready && terms.isVmGone);
  if (isDead) return giveUp(cluster, node, { cause: "the node's kubelet no longer reports" });

  const lookedAt = poolClock(pool, Date.now());
  const spentMs = spentBy(known, lookedAt);
  // The count begins at the first look, which is when the node is cordoned.
  const deregisteredAt = Date.now() + durationMs(pool.settings.timeouts.deregistration) - spentMs;
  const deadlineAt = Math.max(Date.now() + durationMs(timeout) - spentMs, deregisteredAt);
  const usualSeconds = terms.looksEverySeconds ?? lookAgainSeconds(known, spentMs);
  // Two looks early, so that a pod's time does not run out between one look and the next.
  const stopBy = Math.min(deadlineAt, terms.vmEndsAt ?? Infinity) - 2 * usualSeconds * SECOND;

  // Its pods still get a grace period if the deadline comes.
  const guard = terms.isVoluntary && Date.now() + LAST_GRACE_MS < stopBy ? doNotDisruptOn(node) : undefined;
  const found: Findings = guard
    ? { waitingFor: `Waiting for node ${node.name} to lose its annotation ${guard}`, blocked: true }
    : await emptyNode(cluster, node, known, stopBy);
  const { waitingFor, leftBehind, error, ...findings } = found;
  const isStuck = isBroken(node) && !findings.blocked && spentMs >= KUBELET_PATIENCE_MS;
  if (waitingFor && Date.now() >= deadlineAt) return giveUp(cluster, node, { timeout, cause: waitingFor });
  if (Date.now() >= deregisteredAt) {
    if (waitingFor && isStuck) return giveUp(cluster, node, { cause: 'the node has not been Ready for minutes' });
    const cause = 'the last pods did not stop in their time, or keep coming back';
    if (!waitingFor) return { state: 'done', loss: leftBehind && { cause, pods: [...leftBehind], volumes: [] } };
  }

  const untilSeconds = ((waitingFor ? deadlineAt : deregisteredAt) - Date.now()) / SECOND;
  const waitSeconds = terms.looksEverySeconds ?? (waitingFor ? Math.min(usualSeconds, untilSeconds) : untilSeconds);
  const lastLook = { at: lookedAt, nextInMs: waitSeconds * SECOND };
  const drain = { ...known, ...findings, spentMs, lastLook };
  return { state: 'waiting', drain, waitingFor: waitingFor ?? DEREGISTERING, waitSeconds, error };
}

/** Evicts the pods, and then waits for their volumes to detach. */
async function emptyNode(cluster: Cluster, node: ClusterNode, drain: Drain, stopBy: number): Promise<Findings> {
  try {
    const evictions = await cluster.evictPods(node, { since: drain.startedAt, lastCallAt: drain.lastCallAt, stopBy });
    if (!evictions.done) {
      const { waitingFor, blocked, lastCallAt = drain.lastCallAt } = evictions;
      return { waitingFor, blocked, lastCallAt };
    }
    const [volume, ...others] = await cluster.attachedVolumes(node);
    const more = others.length > 0 ? `, and for ${others.length} more` : '';
    const waitingFor = volume && `Waiting for volume ${volume} to detach${more}`;
    return { waitingFor, blocked: false, leftBehind: evictions.leftBehind };
  } catch (error) {
    // The cluster can be read, so unlike an outage this counts against the deadline.
    if (error instanceof EvictionError && error.kind !== 'Throttled') return { waitingFor: error.message, error };
    throw error;
  }
}

async function giveUp(
  cluster: Cluster,
  node: ClusterNode,
  why: Pick<DrainLoss, 'timeout' | 'cause'>,
): Promise<DrainLook> {
  const [pods, volumes] = await Promise.all([cluster.remainingPods(node), cluster.attachedVolumes(node)]);
  return {
    state: 'done',
    loss: why.timeout || pods.length + volumes.length > 0 ? { ...why, pods, volumes } : undefined,
  };
}

/** A budget that has refused for hours is waiting for a person, so asking it often gains nothing. */
function lookAgainSeconds({ blocked }: Drain, spentMs: number): number {
  const whileBlocked = blocked ? Math.min(spentMs / SECOND / 60, SLOWEST_LOOK_SECONDS) : 0;
  return Math.max(pollSeconds(spentMs, undefined), whileBlocked);
}

function isBroken({ ready, readyChangedAt }: ClusterNode): boolean {
  return !ready && Date.now() - readyChangedAt >= KUBELET_PATIENCE_MS;
}
