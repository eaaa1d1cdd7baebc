import pMap from 'p-map';
import { assignIp, isWaitingForIp } from '../../shared/domain/machine/ip.ts';
import type { Machine } from '../../shared/domain/machine/record.ts';
import { claimOf } from '../../shared/domain/machine/state.ts';
import type { StepContext } from '../../shared/steps/context.ts';
import { randomId } from '../../shared/store/ids.ts';
import type { Stored } from '../../shared/store/records.ts';
import { WRITE_CONCURRENCY } from '../../shared/store/store.ts';
import type { AddressSource, Offer } from './address-source.ts';

/** As many as one holder can hand out well within its lease. */
const MAX_SERVED = 250;

/** The machines that still need an address from this source, the holder first. No address is taken for any other. */
export async function waitingMachines(
  { store, machine }: StepContext,
  { network, key }: AddressSource,
): Promise<Stored<Machine>[]> {
  const names = [...new Set([machine.name, ...(await store.claims.waiters(network, key))])].slice(0, MAX_SERVED);
  const stillWaiting = async (name: string): Promise<Stored<Machine>[]> => {
    const waiter = await store.machines.get(name);
    if (waiter && isWaitingForIp(waiter)) return [waiter];
    await store.claims.removeWaiter(network, name);
    return [];
  };
  return (await pMap(names, stillWaiting, { concurrency: 2 * WRITE_CONCURRENCY })).flat();
}

/** Claims each address for one waiter, and writes it into that waiter's record. */
export async function handOut(
  { store, services }: StepContext,
  { network }: AddressSource,
  offers: readonly Offer[],
  waiting: readonly Stored<Machine>[],
): Promise<void> {
  const give = async ({ address, expiresAt, usableUntil }: Offer, index: number): Promise<void> => {
    const waiter = waiting[index];
    const claim = { network, address, token: randomId(8), usableUntil, state: 'offered' } as const;
    if (!waiter || !(await store.claims.offer(claim, waiter.name, expiresAt))) return;

    const served = await store.machines.apply(waiter, (machine) => assignIp(machine, claim));
    if (!served || claimOf(served)?.token !== claim.token) await store.claims.release(claim, waiter.name);
    await store.claims.removeWaiter(network, waiter.name);
    services.platform.telemetry.metric('LockWait', Date.now() - (waitingSinceOf(waiter) ?? Date.now()));
  };
  await pMap(offers, give, { concurrency: WRITE_CONCURRENCY });
}

export function waitingSinceOf({ ip }: Machine): number | undefined {
  return ip.state === 'needed' ? ip.waitingSince : undefined;
}
