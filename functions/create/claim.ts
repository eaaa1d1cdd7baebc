import { MINUTE } from '../../shared/domain/duration.ts';
import type { Machine } from '../../shared/domain/machine.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { proceed, type StepResult } from '../../shared/steps/result.ts';

/** How long an address that the cloud called taken is passed over. */
const AVOID_MS = 10 * MINUTE;

export function isClaimUsable({ claim }: Machine): boolean {
  return (
    !claim || (claim.state !== 'lapsed' && claim.state !== 'taken' && Date.now() < (claim.usableUntil ?? Infinity))
  );
}

/** From its first create on, the address is the machine's until its VM is confirmed gone. */
export async function holdClaim({ machine: { claim, name }, store }: StepContext): Promise<boolean> {
  return claim?.state !== 'offered' || store.claims.hold(claim, name);
}

/** The record is marked first, so that no create can be sent with the address, and cleared last, so that none leaks. */
export async function giveUpClaim(context: StepContext): Promise<StepResult> {
  const token = context.machine.claim?.token;
  await context.save(({ claim, intent, acceptedAt }) =>
    claim && claim.token === token && claim.state !== 'taken' && !intent && !acceptedAt
      ? { claim: { ...claim, state: 'lapsed' } }
      : undefined,
  );

  const { claim, name } = context.machine;
  if (claim?.state === 'taken') await context.store.claims.avoid(claim, name, Date.now() + AVOID_MS);
  else if (claim?.state === 'lapsed') await context.store.claims.release(claim, name);
  else return proceed('Keeping the address, because another invocation has sent a create with it');

  await context.save((machine) => (machine.claim?.token === claim.token ? { claim: undefined } : undefined));
  return proceed(`Released the address ${claim.address}`);
}
