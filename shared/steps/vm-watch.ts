import { MINUTE, SECOND } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import { parseMachineName } from '../domain/names.ts';
import { pollSeconds } from '../domain/timing.ts';
import type { VmState } from '../domain/vm.ts';
import type { Traits } from '../providers/driver.ts';
import { isMachineNameOf } from '../providers/ownership.ts';
import { loadProvider } from '../providers/registry.ts';
import type { Survey } from '../store/surveys.ts';
import type { StepContext } from './context.ts';
import { type StepResult, waitSeconds } from './result.ts';
import { consultSurvey, isBusyPool, longestWaitSeconds } from './surveys.ts';
import { CREATE_HORIZON_MS, fairIntervalSeconds, isInLine } from './turns.ts';

/** A node takes longer than this to join, so seeing its VM late costs no time. */
const COLD_NODE_BOOT_POLL_SECONDS = { first: 4, later: 8 };
const COLD_DELETE_POLL_SECONDS = { first: 2, later: 2 };
const MAX_FAIR_INTERVAL_SECONDS = 30;

/** A list costs in proportion to its pool, so a larger pool takes one less often. */
const SURVEY_AGE_MS = { min: 1.5 * SECOND, max: 20 * SECOND, perBooting: 4, perLeaving: 2 };
/** A list is sent at once and paid for later. It may go ahead of all creates, but of little more. */
const LIST_CREDIT_MS = CREATE_HORIZON_MS + 2 * SECOND;
/** A survey this old has lost its keeper, and is no reason to wait. */
const ABANDONED_AFTER_MS = 3 * MINUTE;
/** Some clouds list a VM as stopped while they delete it, which is also how a delete that has failed looks. */
const UNEXPLAINED_DELETE_MS = MINUTE;

/** A further wait while the pool's shared list shows the VM still being made; undefined when it is time to read it. */
export async function waitWhileBooting(context: StepContext): Promise<StepResult | undefined> {
  if (isInLine(context) || !(await sharesLists(context))) return undefined;
  const { acceptedAt = 0, progress: known = 'creating' } = context.machine;
  const maxAgeMs = surveyAgeMs(context, SURVEY_AGE_MS.perBooting);
  const survey = await surveyVms(context, 'booting', maxAgeMs, (status) =>
    status?.state === 'creating' ? (status.progress ?? 'creating') : undefined,
  );
  const progress = groupIn(context, survey, { since: acceptedAt, meanwhile: known });
  if (progress === undefined) return undefined;

  await context.save({ progress });
  const isUrgent = !context.pool.settings.cluster && isBeingRenewed(context, survey, maxAgeMs);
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
    ? Math.floor(surveyAgeMs(context, SURVEY_AGE_MS.perBooting) / SECOND)
    : await readIntervalSeconds(context, 'get');
  const seconds = pollSeconds(Date.now() - (machine.acceptedAt ?? 0), pool.pace.boot, coldSeconds);
  return Math.max(minSeconds, pool.settings.cluster ? Math.min(seconds, longestWaitSeconds(context)) : seconds);
}

/** A further wait while the pool's shared list still shows a VM whose delete was sent; undefined when it is time to ask. */
export async function waitWhileListed(context: StepContext): Promise<StepResult | undefined> {
  const { deleteSentAt, provisionedAt, progress } = context.machine;
  if (!deleteSentAt || !provisionedAt || !progress || isInLine(context)) return undefined;
  if (!(await sharesListsOfDeletes(context))) return undefined;

  const maxAgeMs = surveyAgeMs(context, SURVEY_AGE_MS.perLeaving);
  const survey = await surveyVms(context, 'leaving', maxAgeMs, (status) =>
    status?.state === 'deleting' ? 'deleting' : 'listed',
  );
  // Reads by id would only add to a budget that is too full for a list.
  const isThrottled = survey?.fault?.kind === 'Throttled';
  const group = isThrottled ? 'listed' : groupIn(context, survey, { since: deleteSentAt, meanwhile: 'listed' });
  if (!group || (group === 'listed' && Date.now() - deleteSentAt > UNEXPLAINED_DELETE_MS)) return undefined;

  return waitSeconds(isBeingRenewed(context, survey, maxAgeMs) ? 1 : await deleteWaitSeconds(context), progress);
}

/** The wait before the next look at a VM that is being deleted. */
export async function deleteWaitSeconds(context: StepContext): Promise<number> {
  const { machine, pool } = context;
  const seconds = pollSeconds(Date.now() - (machine.deleteSentAt ?? 0), pool.pace.delete, COLD_DELETE_POLL_SECONDS);
  const minSeconds = (await sharesListsOfDeletes(context))
    ? Math.floor(surveyAgeMs(context, SURVEY_AGE_MS.perLeaving) / SECOND)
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

/** Nothing hides a list's lag at the end of a delete, so reads by id are preferred while they are affordable. */
async function sharesListsOfDeletes(context: StepContext): Promise<boolean> {
  return (
    (await sharesLists(context)) && (await readIntervalSeconds(context, 'delete')) > COLD_DELETE_POLL_SECONDS.later
  );
}

async function traitsOf(context: StepContext): Promise<Traits> {
  return (await loadProvider((await context.blueprint()).template.provider)).traits;
}

function isBeingRenewed({ startedAt }: StepContext, survey: Survey | undefined, maxAgeMs: number): boolean {
  return survey !== undefined && survey.at < startedAt - maxAgeMs;
}

function surveyAgeMs({ pool }: StepContext, msPerMachine: number): number {
  return Math.min(Math.max(pool.census.machines * msPerMachine, SURVEY_AGE_MS.min), SURVEY_AGE_MS.max);
}

/** Groups the ordinals of the pool's VMs. Only the machine that takes the survey logs in. */
function surveyVms(
  context: StepContext,
  topic: string,
  maxAgeMs: number,
  groupOf: (status: VmState | undefined) => string | undefined,
): Promise<Survey | undefined> {
  return consultSurvey(context, { topic, maxAgeMs }, async () => {
    const cloud = await context.cloud();
    if (!(await cloud.spend(['list'], LIST_CREDIT_MS))) throw new RemoteError('Throttled', 'the call budget is full');
    const vms = await cloud.driver.list(await context.scopeIn(cloud), 'vm');
    return vms.flatMap(({ machine, status }) => {
      const group = isMachineNameOf(context.pool.id, machine) && groupOf(status);
      return group ? [[group, String(parseMachineName(machine).ordinal)] as const] : [];
    });
  });
}

/** The machine's group, or `meanwhile` until there is a list that began after `since`. */
function groupIn(
  { machine }: StepContext,
  survey: Survey | undefined,
  { since, meanwhile }: { since: number; meanwhile: string },
): string | undefined {
  if (survey?.fault || Date.now() - Math.max(survey?.at ?? 0, since) > ABANDONED_AFTER_MS) return undefined;
  if (!survey || survey.at < since) return meanwhile;
  return Object.entries(survey.groups).find(([, ordinals]) => ordinals.includes(String(machine.ordinal)))?.[0];
}
