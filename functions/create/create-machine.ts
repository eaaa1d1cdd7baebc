import { SECOND } from '../../shared/domain/duration.ts';
import { AddressTakenError, StalePinError } from '../../shared/domain/errors.ts';
import type { Machine } from '../../shared/domain/machine.ts';
import { predatesRestore } from '../../shared/domain/pool.ts';
import { pollSeconds } from '../../shared/domain/timing.ts';
import type { MachineScope } from '../../shared/providers/driver.ts';
import type { Cloud } from '../../shared/remote/cloud.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { followRevision } from '../../shared/steps/follow-revision.ts';
import { adoptForgotten, createUnderIntent, lookForIntended, retire } from '../../shared/steps/intents.ts';
import { proceed, queueSeconds, type StepResult, waitSeconds } from '../../shared/steps/result.ts';
import { waitForTurn } from '../../shared/steps/turns.ts';
import { bootWaitSeconds } from '../../shared/steps/vm-watch.ts';
import { giveUpClaim, holdClaim, isClaimUsable } from './claim.ts';
import { prepareLaunch } from './launch.ts';

type Intent = NonNullable<Machine['intent']>;

/** Asks for the machine's next resource and returns at once, or finds out what became of the last request. */
export async function createMachine(context: StepContext): Promise<StepResult> {
  // This comes first, because its write may bring in another invocation's intent.
  await followRevision(context);
  if (context.machine.intent) return settle(context, context.machine.intent);
  if (!isClaimUsable(context.machine)) return giveUpClaim(context);

  const queued = await waitForTurn(context, ['create']);
  if (queued) return queued;
  const cloud = await context.cloud();
  return send(context, cloud, await context.scopeIn(cloud), undefined);
}

async function settle(context: StepContext, intent: Intent): Promise<StepResult> {
  const cloud = await context.cloud();
  const scope = await context.scopeIn(cloud);
  const mayRepeat = cloud.provider.traits.idempotentCreate && !context.pool.settings.paused;
  const queued = await waitForTurn(context, mayRepeat ? ['adopt', 'create'] : ['adopt']);
  if (queued) return queued;

  const finding = await lookForIntended(context, intent, cloud, scope);
  if (finding === 'adopted') return proceed('The create that got no reply had succeeded');
  if (mayRepeat) return send(context, cloud, scope, finding === 'not-yet' ? intent : undefined);

  if (finding === 'absent') {
    const cause = context.machine.lastError?.message ?? 'no reply was recorded';
    const message = `the cloud never confirmed a create, and nothing has appeared under the machine's name. Last error: ${cause}`;
    await retire(context, intent, {
      failure: { kind: 'OutcomeUnknown', message, at: Date.now(), run: context.payload.run },
    });
    return proceed(message);
  }
  const progress = 'Checking whether a create that got no reply has succeeded';
  await context.save({ progress });
  const untilHorizon = (intent.horizonAt - Date.now()) / SECOND;
  return waitSeconds(
    Math.min(untilHorizon, pollSeconds(Date.now() - (context.machine.sentAt ?? 0), undefined)),
    progress,
  );
}

async function send(
  context: StepContext,
  cloud: Cloud,
  scope: MachineScope,
  inDoubt: Intent | undefined,
): Promise<StepResult> {
  const before = context.machine;
  const { userData, launch } = await prepareLaunch(context);
  if (!isSameRequest(before, context.machine)) return queueSeconds(1, 'Another invocation is sending the create');
  if (!(await holdClaim(context))) return giveUpClaim(context);

  const { claim } = context.machine;
  const alongside = { ...launch, account: await cloud.account(), claim: claim && { ...claim, state: 'held' as const } };
  const request = { cloud, scope, userData, alongside, inDoubt };
  const mayBeForgotten = predatesRestore(context.pool, context.machine) && !context.machine.intent;
  if (mayBeForgotten && (await adoptForgotten(context, request)))
    return proceed('The cloud already has this resource, which was made after the backup');
  try {
    const move = await createUnderIntent(context, request);
    if (!move) return queueSeconds(1, 'Another invocation is sending the create');
    if (!move.done)
      return move.waitingFor
        ? waitSeconds(2, move.waitingFor)
        : proceed('Created a resource that the VM needs, such as its network port');
    return waitSeconds(await bootWaitSeconds(context), 'The cloud has accepted the VM');
  } catch (error) {
    if (error instanceof AddressTakenError && !inDoubt)
      return waitSeconds(1, `The ${error.message}, so the machine will get another`);
    if (error instanceof StalePinError) await askToResolveAgain(context, error.pinKey);
    throw error;
  }
}

/** Saving the token may have brought in another invocation's writes, and the request was built before them. */
function isSameRequest(before: Machine, after: Machine): boolean {
  const fields = ['intent', 'attempt', 'handle', 'blueprint', 'claim'] as const;
  return fields.every((field) => JSON.stringify(before[field]) === JSON.stringify(after[field]));
}

async function askToResolveAgain({ store, services, pool, machine }: StepContext, stalePin: string): Promise<void> {
  await store.pools.modify(pool, (current) => {
    const isNews = current.revision.blueprint === machine.blueprint && current.revision.isResolved;
    return isNews ? { ...current, revision: { ...current.revision, isResolved: false, stalePin } } : current;
  });
  await services.queues.wake(pool.id);
}
