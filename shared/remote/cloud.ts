import type { Blueprint } from '../domain/blueprint.ts';
import { SECOND } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import type { Machine } from '../domain/machine/record.ts';
import { claimOf, vmOf } from '../domain/machine/state.ts';
import { parseMachineName } from '../domain/names.ts';
import { type Design, type Placement, placementKey, placementsOf } from '../domain/template.ts';
import type { Driver, MachineScope, Operation, PoolScope, Provider } from '../providers/driver.ts';
import { loadProvider } from '../providers/registry.ts';
import { parseStoredFields, variantFields } from '../providers/variants.ts';
import type { Draw } from '../store/budgets.ts';
import { fingerprint } from '../store/ids.ts';
import type { Store } from '../store/store.ts';
import type { VmKey } from './node-matching.ts';

/** A driver for one account, and the translation from records to what it takes. */
export class Cloud {
  readonly provider: Provider;
  readonly driver: Driver;
  /** A driver whose calls all end by an earlier deadline than the invocation's. */
  readonly driverUntil: (deadlineAt: number) => Driver;
  readonly #store: Store;
  readonly #name: string;

  constructor(store: Store, name: string, provider: Provider, connect: (deadlineAt?: number) => Driver) {
    this.#store = store;
    this.#name = name;
    this.provider = provider;
    this.driver = connect();
    this.driverUntil = connect;
  }

  async account(): Promise<string> {
    return fingerprint([this.#name, await this.driver.account()]);
  }

  /** Credentials that have come to point elsewhere would see every VM as gone. */
  async confirmAccount(expected: string | undefined): Promise<void> {
    if (expected === (await this.account())) return;
    const advice = 'Store credentials for the original account and region again.';
    throw new RemoteError('Unauthorized', `the credentials now point at another account or region. ${advice}`);
  }

  /** Tells a VM from every other in any cloud, however its provider id is spelt. */
  vmKey(providerId: string | undefined): string | undefined {
    return vmKeyOf(this.#name, this.provider, providerId);
  }

  templateFor(design: Design, placement: Placement): object {
    return parseStoredFields(this.provider, variantFields(this.provider.traits, design, placement));
  }

  async poolScope(
    poolId: string,
    blueprint: Blueprint,
    placement = placementsOf(blueprint.zones)[0] ?? {},
  ): Promise<PoolScope> {
    return {
      installation: await this.#store.installation.id(),
      poolId,
      template: this.templateFor(blueprint, placement),
      resolved: this.provider.resolvedSchema.parse(blueprint.variants[placementKey(placement)]?.resolved),
    };
  }

  async machineScope(blueprint: Blueprint, machine: Machine): Promise<MachineScope> {
    const { handle = {}, refusals = 0, madeAt = 0 } = vmOf(machine) ?? {};
    return {
      ...(await this.poolScope(parseMachineName(machine.name).poolId, blueprint, machine.placement)),
      name: machine.vmName,
      handle: this.provider.handleSchema.parse(handle),
      address: claimOf(machine)?.address,
      attempt: refusals,
      mayBeHidden: Date.now() < madeAt + this.provider.traits.visibilityLagSeconds * SECOND,
    };
  }

  /** What some operations take from the account's call budget. */
  drawsFor(account: string, operations: readonly Operation[], machine?: MachineScope): Draw[] {
    const costs = operations.map((operation) => this.driver.cost(operation, machine));
    return Object.entries(this.driver.limits).flatMap(([bucket, limit]) => {
      const calls = costs.reduce((total, cost) => total + (cost[bucket] ?? 0), 0);
      return calls > 0 ? { bucket: `${account}#${bucket}`, limit, calls } : [];
    });
  }

  /** For a caller that cannot wait: charges the calls, and says whether they are due within `withinMs`. */
  async spend(operations: readonly Operation[], withinMs: number, machine?: MachineScope): Promise<boolean> {
    const draws = this.drawsFor(await this.account(), operations, machine);
    const slots = await Promise.all(draws.map((draw) => this.#store.budgets.book(draw, withinMs)));
    return slots.every((slot) => slot !== undefined);
  }
}

/** The same as `Cloud.vmKey`, with no need for credentials. */
export async function vmKeysOf(providerName: string): Promise<VmKey> {
  const provider = await loadProvider(providerName);
  return (providerId) => vmKeyOf(providerName, provider, providerId);
}

function vmKeyOf(name: string, provider: Provider, providerId: string | undefined): string | undefined {
  const normalized = providerId && provider.normalizeProviderId(providerId);
  return normalized ? fingerprint([name, normalized]) : undefined;
}
