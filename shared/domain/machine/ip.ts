import type { Claim, Machine } from './record.ts';
import { claimOf, isProvisioning, mayHaveVm } from './state.ts';

// The transitions of a machine's IP address, where Poolwright rather than the cloud picks it.

export function isWaitingForIp(machine: Machine): boolean {
  return isProvisioning(machine) && machine.ip.state === 'needed';
}

export function markWaitingForIp(machine: Machine, now: number): Machine {
  if (machine.ip.state !== 'needed' || machine.ip.waitingSince) return machine;
  return { ...machine, ip: { state: 'needed', waitingSince: now } };
}

export function assignIp(machine: Machine, claim: Claim): Machine {
  return isWaitingForIp(machine) ? { ...machine, ip: claim, backOff: undefined, lastError: undefined } : machine;
}

/** Marks the claim as being given up, unless a create may have used it. After this no create is sent with it. */
export function markIpLapsed(machine: Machine, token: string | undefined): Machine {
  const claim = claimOf(machine);
  if (!claim || claim.token !== token || claim.state === 'taken' || mayHaveVm(machine)) return machine;
  return { ...machine, ip: { ...claim, state: 'lapsed' } };
}

/** The claim has been released, so the machine needs another address. */
export function markIpReleased(machine: Machine, token: string): Machine {
  return claimOf(machine)?.token === token ? { ...machine, ip: { state: 'needed' } } : machine;
}
