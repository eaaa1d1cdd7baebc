import pMap from 'p-map';
import { RemoteError } from '../domain/errors.ts';
import type { ClusterNode } from '../domain/node.ts';
import { type Api, anyObject, StatusError } from './api.ts';
import { type DrainTimes, EvictionError, type EvictionProgress } from './cluster.ts';
import { drainOrder } from './drain-order.ts';
import { type Pod, podsOn } from './pods.ts';

/** More than the 110 pods that a node runs by default. */
const MAX_EVICTIONS = 128;
const CONCURRENCY = 8;
const MAX_REASON_CHARACTERS = 200;

type Outcome =
  | { readonly state: 'gone' | 'leaving'; readonly pod: Pod }
  | { readonly state: 'blocked'; readonly pod: Pod; readonly by: string }
  | { readonly state: 'failed'; readonly pod: Pod; readonly error: RemoteError };

export async function evictPods(api: Api, node: ClusterNode, times: DrainTimes = {}): Promise<EvictionProgress> {
  const askedAt = Date.now();
  const pods = await podsOn(api, node.name);
  // The pods' times are on the cluster's clock, so they are judged by it.
  const now = askedAt + api.aheadMs;
  const { current, later, leftovers, isLastCall } = drainOrder(
    pods,
    { ...node, readyChangedAt: node.readyChangedAt + api.aheadMs },
    { ...times, since: times.since && times.since + api.aheadMs },
    now,
  );
  const isOutOfTime = (pod: Pod): boolean => askedAt + pod.graceMs >= (times.stopBy ?? Infinity);
  const isSpared = (pod: Pod): boolean =>
    pod.doNotDisrupt !== undefined && !pod.finished && node.ready && !isOutOfTime(pod);
  const ask = (pods: readonly Pod[]): Promise<Outcome[]> => askToLeave(api, pods, isSpared);

  const outcomes = await ask(current);
  // The VM goes at the deadline, and would take the pods behind a blocked one with it unwarned.
  if (outcomes.some(({ state }) => state === 'blocked')) outcomes.push(...(await ask(later.filter(isOutOfTime))));
  const progress = progressOf([...current, ...later], outcomes);
  if (!progress.done) return isLastCall ? { ...progress, lastCallAt: times.lastCallAt ?? now } : progress;

  const refusals = (await ask(leftovers)).filter(({ state, pod }) => state === 'blocked' && !pod.finished);
  if (refusals.length > 0)
    return progressOf(
      refusals.map(({ pod }) => pod),
      refusals,
    );
  const leftBehind = leftovers.filter(({ finished }) => !finished).map(labelOf);
  return leftBehind.length > 0 ? { done: true, leftBehind } : { done: true };
}

export async function remainingPods(api: Api, node: ClusterNode): Promise<string[]> {
  return (await podsOn(api, node.name)).filter(({ kind, finished }) => kind === 'workload' && !finished).map(labelOf);
}

async function askToLeave(api: Api, pods: readonly Pod[], isSpared: (pod: Pod) => boolean): Promise<Outcome[]> {
  const unasked = pods.filter(({ termination }) => !termination);
  const outcomes = await evictEach(api, batchOf(unasked.filter((pod) => !isSpared(pod))));
  // Removing a finished pod only tidies, so failing to is no reason to hold the drain.
  for (const outcome of outcomes)
    if (outcome.state === 'failed' && !outcome.pod.finished) throw new EvictionError(outcome.error);

  return [
    ...outcomes,
    ...unasked
      .filter(isSpared)
      .map((pod): Outcome => ({ state: 'blocked', pod, by: `its annotation ${pod.doNotDisrupt}` })),
  ];
}

function progressOf(awaited: readonly Pod[], outcomes: readonly Outcome[]): EvictionProgress {
  const gone = new Set(outcomes.filter(({ state }) => state === 'gone').map(({ pod }) => pod));
  const [first, ...others] = awaited.filter((pod) => !gone.has(pod));
  if (!first) return { done: true };

  const blocked = outcomes.find((outcome) => outcome.state === 'blocked');
  const pod = blocked
    ? `${labelOf(blocked.pod)}, whose eviction is blocked by ${blocked.by}`
    : `${labelOf(first)} to stop`;
  const more = others.length > 0 ? `, and for ${others.length} more ${others.length === 1 ? 'pod' : 'pods'}` : '';
  return { done: false, waitingFor: `Waiting for pod ${pod}${more}`, blocked: blocked !== undefined };
}

/** Starts anywhere in a long list, so that blocked pods at its head cannot starve the rest. */
function batchOf(pods: Pod[]): Pod[] {
  if (pods.length <= MAX_EVICTIONS) return pods;
  const start = Math.floor(Math.random() * pods.length);
  return [...pods, ...pods].slice(start, start + MAX_EVICTIONS);
}

/** One pod's trouble does not spare the others, but a server that asks for quiet gets it. */
function evictEach(api: Api, pods: Pod[]): Promise<Outcome[]> {
  let throttled: Outcome | undefined;
  const evictUnlessThrottled = async (pod: Pod): Promise<Outcome> => {
    const outcome = throttled ? { ...throttled, pod } : await evict(api, pod);
    if (outcome.state === 'failed' && outcome.error.kind === 'Throttled') throttled = outcome;
    return outcome;
  };
  return pMap(pods, evictUnlessThrottled, { concurrency: CONCURRENCY });
}

async function evict(api: Api, pod: Pod): Promise<Outcome> {
  const { namespace, name, uid } = pod;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
  // The uid spares a replacement of the same name on another node.
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await api.call({ action: `evict pod ${labelOf(pod)}`, method: 'POST', path, body }, anyObject);
    return { state: 'leaving', pod };
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    return (error instanceof StatusError && meaningOf(error, pod)) || { state: 'failed', pod, error };
  }
}

function meaningOf({ status: { reason, message, details } }: StatusError, pod: Pod): Outcome | undefined {
  const cause = (wanted: string): string | undefined => details.causes.find((it) => it.reason === wanted)?.message;
  // An admission check can give its denial any reason, NotFound included.
  const by = admissionCheckIn(message) ?? budgetIn(message, cause('DisruptionBudget'));
  if (by !== undefined) return { state: 'blocked', pod, by };

  if (reason === 'NotFound') return { state: 'gone', pod };
  // The next list shows what became of it.
  if (reason === 'Conflict' || cause('NamespaceTerminating') !== undefined) return { state: 'leaving', pod };
  return undefined;
}

/** The API names the webhook or policy in prose only. */
function admissionCheckIn(message: string): string | undefined {
  const webhook = /^admission webhook ("[^"]+") denied the request(?:: (.+))?/.exec(message);
  const policy = /ValidatingAdmissionPolicy '([^']+)'.*? denied request(?:: (.+))?/.exec(message);
  const [, name, why] = webhook ?? policy ?? [];
  const check = `admission ${webhook ? 'webhook' : 'policy'} ${name}`;
  return name && (why ? `${check} (${why.slice(0, MAX_REASON_CHARACTERS)})` : check);
}

function budgetIn(message: string, budgetCause: string | undefined): string | undefined {
  if (message.includes('more than one PodDisruptionBudget')) return 'overlapping disruption budgets (keep only one)';
  // A budget whose controller has fallen behind refuses with a 403 that has no cause.
  const [, name] =
    /disruption budget (\S+) /.exec(budgetCause ?? '') ??
    /^poddisruptionbudget\.policy "(.+?)" is forbidden/.exec(message) ??
    [];
  return name ? `disruption budget ${name}` : budgetCause && 'a disruption budget';
}

function labelOf({ namespace, name }: Pod): string {
  return `${namespace}/${name}`;
}
