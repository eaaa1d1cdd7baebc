import type { ProviderName } from '../../shared/providers/registry.ts';
import type { Call } from '../support/calls.ts';
import { runTrial, type Trial } from './trial.ts';

export interface CrashPoint {
  readonly provider: ProviderName;
  /** Among the calls of the undisturbed journey. */
  readonly index: number;
  readonly die: 'before' | 'after';
  /** The function and what it calls, the same for all calls of a kind. */
  readonly label: string;
  readonly call: Call;
}

/** Takes one machine into a cluster and out again, with a claimed address wherever the cloud allows one. */
async function journey(trial: Trial): Promise<void> {
  const { addressPrefix } = trial.world.cloud.samples;
  await untilAnswered(() => trial.apply({ template: { addresses: addressPrefix && [`${addressPrefix}.16/28`] } }));
  await trial.settle();
  await trial.world.sweep().catch(unlessInjected);
  await untilAnswered(async () => trial.referee.pool() && trial.deletePool());
  await trial.settle();
}

/** Every call of the journey, once before it and once after. The watch that follows makes no part of it. */
export async function crashPointsOf(provider: ProviderName): Promise<CrashPoint[]> {
  let calls: Call[] = [];
  await runTrial({ provider, cluster: true }, async (trial) => {
    await journey(trial);
    calls = trial.world.calls.filter(({ polling }) => !polling);
  });
  return calls.flatMap((call, index) =>
    (['before', 'after'] as const).map((die) => ({ provider, index, die, label: labelOf(call), call })),
  );
}

export async function crashAt({ provider, index, die, label }: CrashPoint): Promise<void> {
  const { world } = await runTrial({ provider, cluster: true }, (trial) => {
    trial.world.failNext(() => true, { skip: index, die });
    return journey(trial);
  });
  const fatal = world.calls.find(({ fault }) => fault);
  if (!fatal || labelOf(fatal) !== label) throw new Error(`the handler did not die at ${label}`);
}

export function changesSomething({ service, operation, role = '', input }: Call): boolean {
  if (service === 'cloud') return /^(reserve|create|initialize|delete)/.test(role);
  return service === 'cluster' ? input.method !== 'GET' : /^(Put|Update|Delete|Send|Start)/.test(operation);
}

function labelOf({ function: name, service, operation, input }: Call): string {
  const key = (input.Item ?? input.Key) as { pk: { S: string } } | undefined;
  return [name, service, operation, key?.pk.S.split('#')[0]].filter(Boolean).join(' ');
}

/** As a client would after a 500. */
function untilAnswered(request: () => Promise<unknown>): Promise<unknown> {
  return request().catch((error) => (String(error).includes('gave 500') ? request() : Promise.reject(error)));
}

function unlessInjected(error: unknown): void {
  if (!String(error).includes('injected fault')) throw error;
}
