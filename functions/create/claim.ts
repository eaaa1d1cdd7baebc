import { MINUTE } from '../../shared/domain/duration.ts';
import { markIpLapsed, markIpReleased } from '../../shared/domain/machine/ip.ts';
import type { Machine } from '../../shared/domain/machine/record.ts';
import { claimOf } from '../../shared/domain/machine/state.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { proceed, type StepResult } from '../../shared/steps/result.ts';

/** How long an address that the cloud called taken is passed over. */
const AVOID_MS = 10 * MINUTE;

export function isClaimUsable(machine: Machine): boolean {
  const claim = claimOf(machine);
  return (
    !claim || (claim.state !== 'lapsed' && claim.state !== 'taken' && Date.now() < (claim.usableUntil ?? Infinity))
  );
}

/** From its first create on, the address is the machine's until its VM is confirmed gone. */
export async function holdClaim({ machine, store }: StepContext): Promise<boolean> {
  return machine.ip.state !== 'offered' || store.claims.hold(machine.ip, machine.name);
}

/** The record is marked first, so that no create can be sent with the address, and cleared last, so that none leaks. */
export async function giveUpClaim(context: StepContext): Promise<StepResult> {
  const token = claimOf(context.machine)?.token;
  await context.commit((machine) => markIpLapsed(machine, token));

  const [claim, { name }] = [claimOf(context.machine), context.machine];
  if (claim?.state === 'taken') await context.store.claims.avoid(claim, name, Date.now() + AVOID_MS);
  else if (claim?.state === 'lapsed') await context.store.claims.release(claim, name);
  else return proceed('Keeping the address, because another invocation has sent a create with it');

  await context.commit((machine) => markIpReleased(machine, claim.token));
  return proceed(`Released the address ${claim.address}`);
}
