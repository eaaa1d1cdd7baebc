import type { Blueprint } from '../domain/blueprint.ts';
import type { Fault } from '../domain/errors.ts';
import type { Payload } from '../domain/lifecycle.ts';
import { type Machine, nextFor } from '../domain/machine.ts';
import type { Pool } from '../domain/pool.ts';
import type { Cluster } from '../kubernetes/cluster.ts';
import type { Services } from '../platform/services.ts';
import type { MachineScope, Move } from '../providers/driver.ts';
import { type Cloud, vmKeysOf } from '../remote/cloud.ts';
import type { VmKey } from '../remote/node-matching.ts';
import type { Remotes } from '../remote/remotes.ts';
import type { Draw } from '../store/budgets.ts';
import type { Stored } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { isOwner, OvertakenError, SupersededError } from './ownership.ts';
import { reading } from './result.ts';

type Change = Partial<Machine> | ((machine: Machine) => Partial<Machine> | undefined);

/** What a step works with: its machine as last read or written, and the ways to everything else. */
export class StepContext {
  readonly services: Services;
  readonly store: Store;
  readonly remotes: Remotes;
  readonly payload: Payload;
  readonly pool: Stored<Pool>;
  readonly startedAt = Date.now();
  machine: Stored<Machine>;
  /** The part of the call budget that this step has drawn on. */
  draws: readonly Draw[] = [];

  constructor(parts: Pick<StepContext, 'services' | 'remotes' | 'payload' | 'pool' | 'machine'>) {
    this.services = parts.services;
    this.store = parts.services.store;
    this.remotes = parts.remotes;
    this.payload = parts.payload;
    this.pool = parts.pool;
    this.machine = parts.machine;
  }

  /** Writes to the machine, as long as this execution owns it and it is at this step. No change is no write. */
  async save(change: Change): Promise<void> {
    const step = nextFor(this.machine);
    await this.saveAsAnyRun((machine) => {
      if (!isOwner(this.payload, machine)) throw new SupersededError();
      if (nextFor(machine) !== step) throw new OvertakenError();
      return typeof change === 'function' ? change(machine) : change;
    });
  }

  /** For the result of a create, which must be written down whoever owns the machine by now. */
  async saveAsAnyRun(change: (machine: Machine) => Partial<Machine> | undefined): Promise<void> {
    const saved = await this.store.machines.modify(this.machine, (machine) => {
      const changed = { ...machine, ...change(machine) };
      if (JSON.stringify(changed) === JSON.stringify(machine)) return machine;
      return { ...changed, spentMs: Math.max(changed.spentMs, this.payload.spentMs) };
    });
    if (!saved) throw new SupersededError();
    this.machine = saved;
  }

  async refresh(): Promise<void> {
    const machine = await this.store.machines.get(this.machine.name);
    if (!machine) throw new SupersededError();
    this.machine = machine;
  }

  /** Gives the machine up. Its pool decides what becomes of it. */
  fail(fault: Fault): Promise<void> {
    const failure = { ...this.remotes.faultOf(fault), at: Date.now(), run: this.payload.run };
    this.services.platform.telemetry.metric('Errors', 1, { Kind: fault.kind });
    return this.save((machine) =>
      machine.runningAt || machine.failure ? undefined : { failure, progress: undefined },
    );
  }

  blueprint(): Promise<Blueprint> {
    return this.store.blueprints.get(this.pool.id, this.machine.blueprint);
  }

  /** The account that the machine was made in, or will be. */
  async cloud(): Promise<Cloud> {
    const blueprint = await this.blueprint();
    const cloud = await reading('cloud', this.remotes.cloud(blueprint));
    await reading('cloud', cloud.confirmAccount(this.machine.account ?? blueprint.account));
    return cloud;
  }

  async scopeIn(cloud: Cloud): Promise<MachineScope> {
    return cloud.machineScope(await this.blueprint(), this.machine);
  }

  /** Needs no credentials, unlike the same method of `cloud()`. */
  async vmKey(): Promise<VmKey> {
    return vmKeysOf((await this.blueprint()).template.provider);
  }

  /** Works with the cluster that the machine was made for. No failure there is the machine's fault. */
  inCluster<Value>(work: (cluster: Cluster, identity: string) => Promise<Value>): Promise<Value> {
    const connectAndWork = async (): Promise<Value> => {
      const { cluster, identity } = await this.remotes.cluster(this.pool.settings.cluster ?? '', this.machine.cluster);
      return work(cluster, identity);
    };
    return reading('cluster', connectAndWork());
  }

  /** What a driver has learnt, as a change to the record. */
  learnt({ handle, providerId, addresses, zone, waitingFor }: Omit<Move, 'done'>, machine: Machine): Partial<Machine> {
    return {
      handle: { ...handle },
      providerId: providerId ?? machine.providerId,
      addresses: addresses?.length ? addresses : machine.addresses,
      zone: zone ?? machine.zone,
      progress: waitingFor && this.remotes.redactor.redact(waitingFor),
    };
  }
}
