import { durationMs, MINUTE, SECOND } from '../../shared/domain/duration.ts';
import { describeEvent, type NewEvent } from '../../shared/domain/events.ts';
import type { Drain, Machine } from '../../shared/domain/machine/record.ts';
import { markDrained, recordDrain } from '../../shared/domain/machine/removal.ts';
import { drainOf, removalOf, unhealthyOf } from '../../shared/domain/machine/state.ts';
import type { ClusterNode } from '../../shared/domain/node.ts';
import { poolClock } from '../../shared/domain/pool.ts';
import { pollSeconds } from '../../shared/domain/timing.ts';
import type { Cluster, DrainTimes } from '../../shared/kubernetes/cluster.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { findNode } from '../../shared/steps/find-node.ts';
import { proceed, type StepResult, waitSeconds } from '../../shared/steps/result.ts';

type Times = DrainTimes & { readonly since: number };

/** Only a working kubelet can finish an eviction, and one that has not been Ready for this long hardly will. */
const KUBELET_PATIENCE_MS = 5 * MINUTE;
const VOLUME_DETACH_MS = 2 * MINUTE;
const SLOWEST_LOOK_SECONDS = 300;
/** How long a spot instance lives on after its warning. */
const INTERRUPTION_NOTICE_MS = 2 * MINUTE;

const DEREGISTERING = 'Waiting for load balancers to stop sending traffic to the node';
const DRAINED = 'Nothing is left to wait for on the node';

/** Moves the node's pods away, one look at a time, until they have gone or the drain's time is up. */
export async function drainNode(context: StepContext): Promise<StepResult> {
  const { pool } = context;
  const now = poolClock(pool, Date.now());
  const drain = drainOf(context.machine) ?? { startedAt: now };
  await context.commit((machine) => recordDrain(machine, drainOf(machine) ?? drain));

  const timeout = pool.settings.timeouts.drain;
  const elapsedMs = now - drain.startedAt;
  const remainingMs = Math.max(durationMs(timeout) - elapsedMs, deregistrationLeftMs(context));
  if (remainingMs <= 0) {
    if (drain.cleared) return finish(context, DRAINED);
    const { name, progress, lastError } = context.machine;
    const cause = lastError?.message ?? progress ?? 'the node was not seen empty';
    const event = { type: 'DrainTimedOut', data: { machine: name, timeout, cause } } as const;
    return finish(context, describeEvent(event), event);
  }

  const times = timesOf(context.machine, elapsedMs, remainingMs);
  const waitingFor = await context.inCluster((cluster) => evacuate(context, cluster, drain, times));
  if (!waitingFor) return finish(context, DRAINED);
  if (drainOf(context.machine)?.cleared) return waitSeconds(deregistrationLeftMs(context) / SECOND, waitingFor);
  return waitSeconds(Math.min(lookAgainSeconds(context.machine, elapsedMs), remainingMs / SECOND), waitingFor);
}

function deregistrationLeftMs({ pool, machine }: StepContext, cordonedAt = drainOf(machine)?.cordonedAt): number {
  return cordonedAt === undefined ? 0 : cordonedAt + durationMs(pool.settings.timeouts.deregistration) - Date.now();
}

function timesOf(machine: Machine, elapsedMs: number, remainingMs: number): Times {
  const since = Date.now() - elapsedMs;
  const interruptedAt = removalOf(machine)?.reason === 'interrupted' ? since + INTERRUPTION_NOTICE_MS : Infinity;
  // Two looks early, so that a pod's time does not run out between one look and the next.
  const marginMs = 2 * lookAgainSeconds(machine, elapsedMs) * SECOND;
  const stopBy = Math.min(Date.now() + remainingMs, interruptedAt) - marginMs;
  return { since, stopBy, lastCallAt: drainOf(machine)?.lastCallAt };
}

/** A budget that has refused for hours waits for a person, so asking it often gains nothing. */
function lookAgainSeconds(machine: Machine, elapsedMs: number): number {
  const whileBlocked = drainOf(machine)?.blocked ? Math.min(elapsedMs / SECOND / 60, SLOWEST_LOOK_SECONDS) : 0;
  return Math.max(pollSeconds(elapsedMs, undefined), whileBlocked);
}

/** What the drain still waits for, if anything. */
async function evacuate(
  context: StepContext,
  cluster: Cluster,
  drain: Drain,
  times: Times,
): Promise<string | undefined> {
  const node = await findNode(context, cluster, times.since);
  if (node === 'unknown') return 'Looking for the node';
  if (node === 'none') return undefined;

  await cluster.cordon(node);
  const isDead = (isBroken(node) && node.silent) || (!node.ready && unhealthyOf(context.machine)?.gone);
  if (isDead) return undefined;

  const cordoned = { ...drain, cordonedAt: drain.cordonedAt ?? Date.now(), cleared: undefined };
  const { status, ...findings } = await emptyNode(cluster, node, drain, times).catch(async (error: unknown) => {
    // The load balancers get their time even if every eviction fails until the deadline.
    await context.commit((machine) => recordDrain(machine, cordoned));
    throw error;
  });
  if (!status && deregistrationLeftMs(context, cordoned.cordonedAt) <= 0) return undefined;

  const progress = context.remotes.redactor.redact(status ?? DEREGISTERING);
  await context.commit((machine) => recordDrain(machine, { ...cordoned, ...findings, cleared: !status }, progress));
  return progress;
}

/** Evicts pods, and then waits for their volumes. There is no `status` once neither is worth waiting for. */
async function emptyNode(
  cluster: Cluster,
  node: ClusterNode,
  drain: Drain,
  times: Times,
): Promise<Partial<Drain> & { status?: string }> {
  const evictions = await cluster.evictPods(node, times);
  if (!evictions.done) {
    const { waitingFor, blocked, lastCallAt = drain.lastCallAt } = evictions;
    const isStuck = isBroken(node) && !blocked && Date.now() - times.since >= KUBELET_PATIENCE_MS;
    return { status: isStuck ? undefined : waitingFor, blocked, lastCallAt, emptiedAt: undefined };
  }

  const emptiedAt = drain.emptiedAt ?? Date.now();
  const [volume] = Date.now() - emptiedAt < VOLUME_DETACH_MS ? await cluster.attachedVolumes(node) : [];
  return { status: volume && `Waiting for volume ${volume} to detach`, blocked: false, emptiedAt };
}

function isBroken({ ready, readyChangedAt }: ClusterNode): boolean {
  return !ready && Date.now() - readyChangedAt >= KUBELET_PATIENCE_MS;
}

async function finish(context: StepContext, status: string, loss?: NewEvent): Promise<StepResult> {
  await context.commit((machine) => markDrained(machine, loss, Date.now()));
  return proceed(status);
}
