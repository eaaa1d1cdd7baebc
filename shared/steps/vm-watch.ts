import { MINUTE, SECOND } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import { bootTimesOf } from '../domain/machine/state.ts';
import { parseMachineName } from '../domain/names.ts';
import { pollSeconds } from '../domain/timing.ts';
import type { VmState } from '../domain/vm.ts';
import type { Traits } from '../providers/driver.ts';
import { isMachineNameOf } from '../providers/ownership.ts';
import { loadProvider } from '../providers/registry.ts';
import type { CachedList } from '../store/cached-lists.ts';
import { isBusyPool, longestWaitSeconds, readCachedList } from './cached-lists.ts';
import type { StepContext } from './context.ts';
import { type StepResult, waitSeconds } from './result.ts';
import { CREATE_HORIZON_MS, fairIntervalSeconds, isInLine } from './turns.ts';

/** A node takes longer than this to join, so seeing its VM late costs no time. */
const COLD_NODE_BOOT_POLL_SECONDS = { first: 4, later: 8 };
const COLD_DELETE_POLL_SECONDS = { first: 2, later: 2 };
const MAX_FAIR_INTERVAL_SECONDS = 30;

/** A list costs in proportion to its pool, so a larger pool takes one less often. */
const LIST_AGE_MS = { min: 1.5 * SECOND, max: 20 * SECOND, perBooting: 4, perLeaving: 2 };
/** A list does not wait for a slot. It is sent at once if the budget is booked no further ahead than this. */
const LIST_CREDIT_MS = CREATE_HORIZON_MS + 2 * SECOND;
/** Nobody is refreshing a cached list this old, so it is no reason to wait. */
const ABANDONED_AFTER_MS = 3 * MINUTE;
/** Some clouds list a VM as stopped while they delete it, which is also how a delete that has failed looks. */
const UNEXPLAINED_DELETE_MS = MINUTE;

/** A further wait while the pool's shared list shows the VM still being made; undefined when it is time to read it. */
export async function waitWhileBooting(context: StepContext): Promise<StepResult | undefined> {
  if (isInLine(context) || !(await sharesLists(context))) return undefined;
  const { acceptedAt = 0 } = bootTimesOf(context.machine);
  const { progress: known = 'creating' } = context.machine;
  const maxAgeMs = listAgeMs(context, LIST_AGE_MS.perBooting);
  const list = await listVms(context, 'booting', maxAgeMs, (status) =>
    status?.state === 'creating' ? (status.progress ?? 'creating') : undefined,
  );
  const progress = groupIn(context, list, { since: acceptedAt, meanwhile: known });
  if (progress === undefined) return undefined;

  await context.showProgress(progress);
  const isUrgent = !context.pool.settings.cluster && isBeingRenewed(context, list, maxAgeMs);
  return waitSeconds((await bootWaitSeconds(context)) / (isUrgent ? 2 : 1), provisioningStatus(progress));
}

export function provisioningStatus(progress: string): string {
  return `Waiting for the cloud to provision the VM (${progress})`;
}

/** The wait before the next look at a booting VM. */
export async function bootWaitSeconds(context: StepContext): Promise<number> {
  const { machine, pool } = context;
  const coldSeconds = pool.settings.cluster ? COLD_NODE_BOOT_POLL_SECONDS : undefined;
  const minSeconds = (await sharesLists(context))
    ? Math.floor(listAgeMs(context, LIST_AGE_MS.perBooting) / SECOND)
    : await readIntervalSeconds(context, 'get');
  const seconds = pollSeconds(Date.now() - (bootTimesOf(machine).acceptedAt ?? 0), pool.pace.boot, coldSeconds);
  return Math.max(minSeconds, pool.settings.cluster ? Math.min(seconds, longestWaitSeconds(context)) : seconds);
}

/** A further wait while the pool's shared list still shows a VM whose delete was sent; undefined when it is time to ask. */
export async function waitWhileListed(context: StepContext): Promise<StepResult | undefined> {
  const { vm, progress } = context.machine;
  if (vm.state !== 'deleting' || !vm.provisionedAt || !progress || isInLine(context)) return undefined;
  const { deleteSentAt } = vm;
  if (!(await sharesListsOfDeletes(context))) return undefined;

  const maxAgeMs = listAgeMs(context, LIST_AGE_MS.perLeaving);
  const list = await listVms(context, 'leaving', maxAgeMs, (status) =>
    status?.state === 'deleting' ? 'deleting' : 'listed',
  );
  // Reads by id would only add to a budget that is too full for a list.
  const isThrottled = list?.fault?.kind === 'Throttled';
  const group = isThrottled ? 'listed' : groupIn(context, list, { since: deleteSentAt, meanwhile: 'listed' });
  if (!group || (group === 'listed' && Date.now() - deleteSentAt > UNEXPLAINED_DELETE_MS)) return undefined;

  return waitSeconds(isBeingRenewed(context, list, maxAgeMs) ? 1 : await deleteWaitSeconds(context), progress);
}

/** The wait before the next look at a VM that is being deleted. */
export async function deleteWaitSeconds(context: StepContext): Promise<number> {
  const { machine, pool } = context;
  const sentAt = machine.vm.state === 'deleting' ? machine.vm.deleteSentAt : 0;
  const seconds = pollSeconds(Date.now() - sentAt, pool.pace.delete, COLD_DELETE_POLL_SECONDS);
  const minSeconds = (await sharesListsOfDeletes(context))
    ? Math.floor(listAgeMs(context, LIST_AGE_MS.perLeaving) / SECOND)
    : await readIntervalSeconds(context, 'delete');
  return Math.max(minSeconds, seconds);
}

/** How often the cloud and the call budget let each busy machine be read by id. */
async function readIntervalSeconds(context: StepContext, operation: 'get' | 'delete'): Promise<number> {
  const fairSeconds = Math.min(await fairIntervalSeconds(context, operation), MAX_FAIR_INTERVAL_SECONDS);
  return Math.max((await traitsOf(context)).minPollSeconds, fairSeconds);
}

async function sharesLists(context: StepContext): Promise<boolean> {
  return isBusyPool(context) && (await traitsOf(context)).listsStatus;
}

/** A cached list lags, which would make each delete end later. So VMs are read by id while the call budget allows. */
async function sharesListsOfDeletes(context: StepContext): Promise<boolean> {
  return (
    (await sharesLists(context)) && (await readIntervalSeconds(context, 'delete')) > COLD_DELETE_POLL_SECONDS.later
  );
}

async function traitsOf(context: StepContext): Promise<Traits> {
  return (await loadProvider((await context.blueprint()).template.provider)).traits;
}

function isBeingRenewed({ startedAt }: StepContext, list: CachedList | undefined, maxAgeMs: number): boolean {
  return list !== undefined && list.at < startedAt - maxAgeMs;
}

function listAgeMs({ pool }: StepContext, msPerMachine: number): number {
  return Math.min(Math.max(pool.machineCounts.total * msPerMachine, LIST_AGE_MS.min), LIST_AGE_MS.max);
}

/** Groups the pool's VMs by their state. Only the machine that refreshes the list logs in. */
function listVms(
  context: StepContext,
  topic: string,
  maxAgeMs: number,
  groupOf: (status: VmState | undefined) => string | undefined,
): Promise<CachedList | undefined> {
  return readCachedList(context, { topic, maxAgeMs }, async () => {
    const cloud = await context.cloud();
    if (!(await cloud.spend(['list'], LIST_CREDIT_MS))) throw new RemoteError('Throttled', 'the call budget is full');
    const vms = await cloud.driver.list(await context.scopeIn(cloud), 'vm');
    return vms.flatMap(({ machine, status }) => {
      const group = groupOf(status);
      return group ? [[group, shortName(context, machine)] as const] : [];
    });
  });
}

/** The machine's group, or `meanwhile` until there is a list that began after `since`. */
function groupIn(
  context: StepContext,
  list: CachedList | undefined,
  { since, meanwhile }: { since: number; meanwhile: string },
): string | undefined {
  if (list?.fault || Date.now() - Math.max(list?.at ?? 0, since) > ABANDONED_AFTER_MS) return undefined;
  if (!list || list.at < since) return meanwhile;
  const name = shortName(context, context.machine.vmName);
  return Object.entries(list.groups).find(([, names]) => names.includes(name))?.[0];
}

/** Just the ordinal where the name has one, so that the list of a large pool fits into one item. */
function shortName({ pool }: StepContext, vmName: string): string {
  return isMachineNameOf(pool.id, vmName) ? String(parseMachineName(vmName).ordinal) : vmName;
}
