import * as z from 'zod';
import { withRemovalRequest } from '../../shared/domain/decisions.ts';
import { recordEvent } from '../../shared/domain/events.ts';
import { machineNameSchema, parseExecutionName, parseMachineName } from '../../shared/domain/names.ts';
import { hasStepToTake } from '../../shared/domain/steps.ts';
import { vmKeysOf } from '../../shared/remote/cloud.ts';
import type { Services } from '../../shared/services/services.ts';

export const noticeSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('execution-ended'), name: z.string() }),
  z.object({ type: z.literal('interruption'), provider: z.string(), providerId: z.string() }),
]);
type Notice = z.infer<typeof noticeSchema>;
type NoticeServices = Pick<Services, 'store' | 'queues'>;

/** Keeps an execution that fails as it starts from being restarted in a tight loop. */
const RESTART_DELAY_SECONDS = 2;

/** Events only make things quicker. Whatever they tell, a sweep would find too. */
export function handleNotice(services: NoticeServices, notice: Notice): Promise<void> {
  switch (notice.type) {
    case 'execution-ended':
      return restart(services, notice.name);
    case 'interruption':
      return evacuate(services, notice);
  }
}

async function restart({ store, queues }: NoticeServices, execution: string): Promise<void> {
  const { machine: name, run } = parseExecutionName(execution);
  const machine = machineNameSchema.safeParse(name).success ? await store.machines.get(name) : undefined;
  if (machine?.run !== run) return;
  if (hasStepToTake(machine)) await queues.enqueueMachines([machine], RESTART_DELAY_SECONDS);
  else await queues.wake(parseMachineName(name).poolId, RESTART_DELAY_SECONDS);
}

async function evacuate(
  { store, queues }: NoticeServices,
  { provider, providerId }: Notice & { type: 'interruption' },
): Promise<void> {
  const vmKey = (await vmKeysOf(provider))(providerId);
  const machine = vmKey && (await store.machines.machineOfVm(vmKey));
  if (!machine) return;

  const { poolId, ordinal } = parseMachineName(machine);
  const pool = await store.pools.get(poolId);
  if (!pool || pool.deletedAt) return;
  await store.pools.modify(pool, (current) => {
    const requested = withRemovalRequest(current, ordinal, { reason: 'interrupted' });
    if (requested === current) return current;
    return recordEvent(
      requested,
      { type: 'Interrupted', data: { machine } },
      { kind: 'cloud', name: provider },
      Date.now(),
    );
  });
  await queues.wake(poolId);
}
