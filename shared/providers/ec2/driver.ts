import { sum } from 'es-toolkit';
import * as z from 'zod';
import { hasCode } from '../../aws/errors.ts';
import { RemoteError } from '../../domain/errors.ts';
import type { RateLimit } from '../../domain/vm.ts';
import type {
  CloudResource,
  Connection,
  Driver,
  Move,
  Operation,
  Pin,
  PoolScope,
  ResolveOptions,
  VmReading,
} from '../driver.ts';
import {
  addedMarkInTags,
  hasOwnershipTags,
  INSTALLATION_MARK,
  isMachineNameOf,
  MACHINE_MARK,
  POOL_MARK,
} from '../ownership.ts';
import { Ec2Api, filter } from './api.ts';
import type { Credentials } from './credentials.ts';
import {
  checkingInterfaces,
  factsOf,
  type Instance,
  providerIdOf,
  reservationsSchema,
  stateOf,
  stateSchema,
} from './instance.ts';
import { launchInstance } from './launch.ts';
import { tagsOf } from './launch-request.ts';
import { costOf, DOCUMENTED_LIMITS } from './limits.ts';
import { resolveTemplate } from './resolve.ts';
import type { Template } from './template.ts';
import type { Ec2Types, Machine, Resolved } from './types.ts';

type Pool = PoolScope<Ec2Types>;

const LIVE_STATES = ['pending', 'running', 'stopping', 'stopped', 'shutting-down'];
const NOT_FOUND = 'InvalidInstanceID.NotFound';

const terminatingSchema = z.object({ TerminatingInstances: z.tuple([z.object({ CurrentState: stateSchema })]) });
const consoleSchema = z.object({ InstanceId: z.string(), Output: z.string().default('') });

export class Ec2Driver implements Driver<Ec2Types> {
  readonly limits: Readonly<Record<string, RateLimit>>;
  readonly endpoint: string | undefined;
  readonly #api: Ec2Api;

  constructor(credentials: Credentials, connection: Connection) {
    const rate = credentials.callsPerSecond;
    this.limits = rate ? { all: { perSecond: rate, burst: rate } } : DOCUMENTED_LIMITS;
    this.#api = new Ec2Api(credentials, connection);
    this.endpoint = credentials.endpoint && new URL(credentials.endpoint).hostname;
  }

  cost(operation: Operation, machine?: Machine): Readonly<Record<string, number>> {
    const cost = costOf(operation, machine);
    const calls = sum(Object.values(cost));
    return this.limits.all && calls > 0 ? { all: calls } : cost;
  }

  async account(): Promise<string> {
    return `${await this.#api.accountId()}/${this.#api.region}`;
  }

  resolve(template: Template, pin: Pin, options?: ResolveOptions): Promise<Resolved> {
    return resolveTemplate(this.#api, template, pin, options);
  }

  networkOf({ resolved }: Pool): string {
    return `ec2/${this.#api.region}/${resolved.subnet.id}`;
  }

  async create(machine: Machine, userData: string | undefined): Promise<Move<Ec2Types>> {
    return accepted(machine, await launchInstance(this.#api, machine, userData));
  }

  /** Goes by the marks, which every instance has from its launch, so a stranger's of the same name is left alone. */
  async adopt(machine: Machine): Promise<Move<Ec2Types> | undefined> {
    const Filters = [
      filter(`tag:${INSTALLATION_MARK}`, machine.installation),
      filter(`tag:${MACHINE_MARK in tagsOf(machine) ? MACHINE_MARK : 'Name'}`, machine.name),
    ];
    const found = await this.#api.list('DescribeInstances', { Filters }, reservationsSchema);
    const instance = found.find(({ State }) => State.Name !== 'terminated') ?? found[0];
    return instance && accepted(machine, instance);
  }

  async get({ handle, mayBeHidden }: Machine): Promise<VmReading<Ec2Types>> {
    const instance = await this.#read(handle.instanceId);
    if (!instance) return { state: 'absent', handle };

    const state = stateOf(instance);
    if (state.state === 'absent' && mayBeHidden && !handle.terminating) {
      // So soon after a launch "absent" would be taken for "not yet", and waited out in vain.
      const message = `${instance.InstanceId} was terminated by someone else just after its launch`;
      return { state: 'failed', fault: { kind: 'Transient', message }, isGone: true, handle };
    }
    return { ...state, ...factsOf(instance), handle };
  }

  /** Turns the source/destination check off, one interface a move, and reads the result back. */
  async initialize({ template, handle }: Machine): Promise<Move<Ec2Types>> {
    if (template.sourceDestCheck !== false) return { handle, done: true };

    const [next, ...rest] = handle.checking ?? [];
    const notFound = next ? await this.#stopChecking(next) : undefined;
    if (rest.length > 0 && !notFound) return { handle: { ...handle, checking: rest }, done: false };

    const instance = await this.#read(handle.instanceId);
    if (!instance?.NetworkInterfaces.length) {
      throw new RemoteError('Transient', `EC2 does not show instance ${handle.instanceId} with an interface`);
    }
    const checking = checkingInterfaces(instance);
    const isUnchanged = next !== undefined && checking.includes(next);
    // "Not found" is excused only for an interface that has since been detached.
    if (notFound && isUnchanged) throw notFound;

    const move = { ...factsOf(instance), handle: { ...handle, checking }, done: checking.length === 0 };
    return isUnchanged ? { ...move, waitingFor: 'Waiting for EC2 to turn the source/destination check off' } : move;
  }

  /** Only Nitro instances give the latest output. The rest give a copy from around their last change of state. */
  async readConsole({ handle: { instanceId } }: Machine): Promise<string> {
    if (!instanceId) return '';
    const read = (Latest: boolean): Promise<{ Output: string }> =>
      this.#api.call('GetConsoleOutput', { InstanceId: instanceId, Latest }, consoleSchema);
    const { Output } = await read(true).catch((error: unknown) => {
      if (hasCode(error, 'UnsupportedOperation')) return read(false);
      throw error;
    });
    return Buffer.from(Output, 'base64').toString();
  }

  /** Volumes and interfaces need no call: all were launched to be deleted with the instance. */
  async delete({ handle, mayBeHidden }: Machine): Promise<Move<Ec2Types>> {
    const { instanceId } = handle;
    if (!instanceId) return { handle, done: true };

    const state = handle.terminating ? await this.#search(instanceId) : await this.#terminate(instanceId);
    const isUnknown = state === undefined && !handle.terminating;
    if (isUnknown && mayBeHidden) {
      return {
        handle,
        done: false,
        waitingFor: 'Waiting for the new instance to appear, so that it can be terminated',
      };
    }
    if (isUnknown || state === 'terminated') return { handle: { instanceId, terminating: true }, done: true };

    // After any other state, or a search that shows none, the terminate is sent again. Its reply is certain.
    const next = state === 'shutting-down' ? { instanceId, terminating: true as const } : { instanceId };
    return { handle: next, done: false, waitingFor: 'Waiting for EC2 to terminate the instance' };
  }

  async list(pool: Pool): Promise<CloudResource[]> {
    // Filters cannot be ORed.
    const searches = [filter(`tag:${POOL_MARK}`, pool.poolId), { Name: 'tag:Name', Values: [`${pool.poolId}-*`] }].map(
      (tag) => ({ Filters: [tag, filter('instance-state-name', ...LIVE_STATES)], MaxResults: 1000 }),
    );
    const lists = searches.map((search) => this.#api.list('DescribeInstances', search, reservationsSchema));
    // One list must not read on after the other's failure has ended the invocation.
    await Promise.allSettled(lists);
    const found = await Promise.all(lists);
    const distinct = new Map(found.flat().map((instance) => [instance.InstanceId, instance]));
    return [...distinct.values()].flatMap((instance) => resourceOf(pool, instance) ?? []);
  }

  async collect(_pool: Pool, { id }: CloudResource): Promise<void> {
    await this.#terminate(id);
  }

  /** By id and not by filter: a search can lag, and its silence must not pass for "no such instance". */
  async #read(instanceId: string | undefined): Promise<Instance | undefined> {
    if (!instanceId) return undefined;
    try {
      const found = await this.#api.call('DescribeInstances', { InstanceIds: [instanceId] }, reservationsSchema);
      return found.find(({ InstanceId }) => InstanceId === instanceId);
    } catch (error) {
      if (hasCode(error, NOT_FOUND)) return undefined;
      throw error;
    }
  }

  /** It has twice the rate limit of a read by id, but its silence proves nothing. */
  async #search(instanceId: string): Promise<Instance['State']['Name'] | undefined> {
    const Filters = [filter('instance-id', instanceId)];
    const found = await this.#api.call('DescribeInstances', { Filters }, reservationsSchema);
    return found.find(({ InstanceId }) => InstanceId === instanceId)?.State.Name;
  }

  /** The state that follows, or undefined if EC2 does not know the instance. */
  async #terminate(instanceId: string): Promise<Instance['State']['Name'] | undefined> {
    try {
      const reply = await this.#api.call('TerminateInstances', { InstanceIds: [instanceId] }, terminatingSchema);
      return reply.TerminatingInstances[0].CurrentState.Name;
    } catch (error) {
      if (hasCode(error, NOT_FOUND)) return undefined;
      throw error;
    }
  }

  /** Returns a "not found", for the caller to judge. */
  async #stopChecking(interfaceId: string): Promise<RemoteError | undefined> {
    try {
      const input = { NetworkInterfaceId: interfaceId, SourceDestCheck: { Value: false } };
      await this.#api.call('ModifyNetworkInterfaceAttribute', input, z.unknown());
      return undefined;
    } catch (error) {
      if (hasCode(error, 'InvalidNetworkInterfaceID.NotFound')) return error;
      throw error;
    }
  }
}

function accepted({ template }: Machine, instance: Instance): Move<Ec2Types> {
  const toInitialize = template.sourceDestCheck === false && { checking: checkingInterfaces(instance) };
  return { ...factsOf(instance), handle: { instanceId: instance.InstanceId, ...toInitialize }, done: true };
}

function resourceOf(pool: Pool, instance: Instance): CloudResource | undefined {
  const { Tags: tags } = instance;
  const marked = hasOwnershipTags(pool, tags);
  const machine = (marked ? tags[MACHINE_MARK] : undefined) ?? tags.Name ?? '';
  if (!marked && !isMachineNameOf(pool.poolId, machine)) return undefined;
  const providerId = providerIdOf(instance);
  return {
    kind: 'vm',
    id: instance.InstanceId,
    machine,
    marked,
    addedMark: addedMarkInTags(tags),
    providerId,
    status: stateOf(instance),
  };
}
