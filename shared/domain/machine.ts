import * as z from 'zod';
import { faultSchema } from './errors.ts';
import {
  isStep,
  type MachineSummary,
  machineSummarySchema,
  type Phase,
  phaseSchema,
  type Rest,
  type Step,
  stepSchema,
} from './lifecycle.ts';
import { nodeSettingsSchema } from './node.ts';
import { placementSchema } from './template.ts';
import { obstacleSchema } from './usability.ts';
import { addressSchema } from './vm.ts';

const time = z.number();

export const removalSchema = z.object({
  reason: z.enum([
    'scale-down',
    'outdated',
    'failed',
    'refused',
    'unhealthy',
    'interrupted',
    'requested',
    'pool-deleted',
  ]),
  /** Skips the drain. */
  force: z.boolean().optional(),
  /** `replicas` was lowered for it. */
  shrink: z.boolean().optional(),
  /** The VM stays for inspection until then. */
  keepUntil: time.optional(),
  /** The machine is forgotten, and its VM left running. */
  release: z.boolean().optional(),
});
export type Removal = z.infer<typeof removalSchema>;

const claimSchema = z.object({
  network: z.string(),
  address: z.string(),
  /** Tells it from the machine's earlier claims on the same address, which a late step may still give up. */
  token: z.string(),
  /** A create must be sent by then, or the cloud's reservation may lapse. */
  usableUntil: time.optional(),
  /** `offered` expires by itself, `held` does not, and the other two are being given up. */
  state: z.enum(['offered', 'held', 'lapsed', 'taken']),
});
export type Claim = z.infer<typeof claimSchema>;

export const scaleDownSchema = z.enum(['first', 'default', 'protected']);

export const machineSchema = z.object({
  name: z.string(),
  ordinal: z.int(),
  revision: z.int(),
  lineage: z.int(),
  blueprint: z.string(),
  placement: placementSchema,
  /** How many rounds of the pool's machines had failed in a row when this one was added. */
  strikes: z.int(),
  scaleDown: scaleDownSchema.optional(),

  /** Names the one execution that may write, and the step at which it enters. */
  run: z.int(),
  entry: stepSchema,
  /** The machine as that run found it. An execution can be started again only with the very same input. */
  summary: machineSummarySchema.optional(),
  timeline: z.array(z.tuple([phaseSchema, time])),
  progress: z.string().optional(),
  lastError: faultSchema.extend({ at: time, from: z.enum(['cloud', 'cluster']) }).optional(),
  backOff: z.object({ failures: z.int(), until: time }).optional(),
  /** Time counted against the creation timeout. */
  spentMs: z.number(),

  needsAddress: z.boolean(),
  addressWantedAt: time.optional(),
  claim: claimSchema.optional(),

  /** Fingerprints of where it was made, set before anything is made there. */
  account: z.string().optional(),
  cluster: z.string().optional(),
  /** The labels and taints in its user data. Its kubelet sets them each time that it registers. */
  registersWith: nodeSettingsSchema.optional(),
  token: z.object({ id: z.string(), expiresAt: time }).optional(),

  /** A create that may have been sent. Until `horizonAt`, not finding its resource proves nothing. */
  intent: z.object({ token: z.string(), horizonAt: time }).optional(),
  attempt: z.int(),
  handle: z.record(z.string(), z.unknown()),
  providerId: z.string().optional(),
  addresses: z.array(addressSchema).readonly(),
  zone: z.string().optional(),
  node: z.object({ name: z.string(), uid: z.string(), seenAt: time, untainted: z.boolean().optional() }).optional(),
  /** Why its node took no pods when it was last seen. */
  obstacle: obstacleSchema.optional(),

  createdAt: time,
  /** When the latest create was first sent, and when the latest resource was known to exist. */
  sentAt: time.optional(),
  madeAt: time.optional(),
  acceptedAt: time.optional(),
  provisionedAt: time.optional(),
  initializedAt: time.optional(),
  runningAt: time.optional(),
  /** It could not be made. */
  failure: faultSchema.extend({ at: time, run: z.int().optional() }).optional(),
  /** It was running, and sweeps from `since` to `seenAt` have found it unfit. */
  sickness: z.object({ message: z.string(), gone: z.boolean(), since: time, seenAt: time }).optional(),

  removal: removalSchema.optional(),
  drain: z
    .object({
      /** On the pool's clock, which stops while the pool is paused. The other times are on the real one. */
      startedAt: time,
      /** When the node was known to be cordoned and excluded from load balancers. */
      cordonedAt: time.optional(),
      /** Replacements that get past the cordon after this are not waited for. */
      lastCallAt: time.optional(),
      /** When the pods had gone, and the wait for their volumes began. */
      emptiedAt: time.optional(),
      blocked: z.boolean().optional(),
      /** Pods and volumes have gone, and only the load balancers' time is left. */
      cleared: z.boolean().optional(),
    })
    .optional(),
  drainedAt: time.optional(),
  /** The one try at keeping a failed VM's console output has been made. */
  consoleReadAt: time.optional(),
  deleteSentAt: time.optional(),
  vmGoneAt: time.optional(),
  deletedAt: time.optional(),
  /** A create was never accounted for, so the name is watched and its address held. */
  retired: z.boolean().optional(),
});
export type Machine = z.infer<typeof machineSchema>;

const MAX_TIMELINE = 16;

/** The record alone decides what comes next, so any execution can pick a machine up at any point. */
export function nextFor(machine: Omit<Machine, 'entry'>): Step | Rest {
  if (machine.deletedAt) return 'deleted';
  if (machine.removal) {
    if (mustDrain(machine)) return 'drain';
    return machine.removal.keepUntil ? 'kept' : 'delete';
  }
  if (machine.failure) return 'failed';
  if (machine.runningAt) return 'running';
  if (!machine.acceptedAt) return machine.needsAddress && !machine.claim ? 'reserve-ip' : 'create';
  if (!machine.provisionedAt) return 'poll';
  return machine.initializedAt ? 'join' : 'initialize';
}

export function phaseOf(machine: Machine): Phase {
  const next = nextFor(machine);
  if (machine.backOff && isBeingMade(machine)) return 'CrashLoopBackOff';
  switch (next) {
    case 'reserve-ip':
    case 'create':
      return machine.account ? 'Creating' : 'Pending';
    case 'poll':
      return 'Creating';
    case 'initialize':
      return 'Initializing';
    case 'join':
      return 'Joining';
    case 'running':
      return machine.sickness ? 'Unhealthy' : 'Running';
    case 'failed':
    case 'kept':
      return 'Failed';
    case 'drain':
      return 'Draining';
    case 'delete':
      return 'Deleting';
    case 'deleted':
      return 'Deleted';
  }
}

/** Notes a change of phase. A machine that flaps keeps its beginning and its latest entries. */
export function withTimeline(machine: Machine, now: number): Machine {
  const phase = phaseOf(machine);
  if (machine.timeline.at(-1)?.[0] === phase) return machine;
  const earlier = machine.timeline.length < MAX_TIMELINE ? machine.timeline : machine.timeline.toSpliced(6, 2);
  return { ...machine, timeline: [...earlier, [phase, now]] };
}

/** Hands the machine to a new execution; the old one can write no more. */
export function withNewRun(machine: Machine): Machine {
  const next = nextFor(machine);
  return isStep(next) ? { ...machine, run: machine.run + 1, entry: next, summary: summaryOf(machine) } : machine;
}

export function summaryOf(machine: Machine): MachineSummary {
  const { summary, placement, zone, revision, providerId, addresses, claim, removal } = machine;
  return {
    cloud: summary?.cloud,
    zone: placement.zone ?? zone,
    revision,
    providerId,
    address: addresses.find(({ type }) => type === 'InternalIP' || type === 'ExternalIP')?.address ?? claim?.address,
    reason: removal?.reason,
  };
}

/** Requests arrive late and twice, so one can only ever hasten an earlier one. */
export function withRemoval(machine: Machine, request: Removal): Machine {
  const earlier = machine.removal;
  if (machine.deletedAt) return machine;
  if (!earlier) {
    const isForRoom = request.reason === 'refused';
    // It has asked again since the pool gave up on it, and may have been given room.
    if (isForRoom && (machine.intent || machine.acceptedAt)) return machine;
    const failure = isForRoom ? machine.lastError && { ...machine.lastError, run: machine.run } : machine.failure;
    return withNewRun({ ...machine, removal: request, failure, backOff: undefined, progress: undefined });
  }

  const removal = {
    ...earlier,
    force: earlier.force || request.force,
    shrink: earlier.shrink || request.shrink,
    release: earlier.release || (request.force && request.release),
    keepUntil: request.keepUntil && earlier.keepUntil,
  };
  const isHastened = (['force', 'release', 'keepUntil'] as const).some((field) => removal[field] !== earlier[field]);
  if (isHastened) return withNewRun({ ...machine, removal, backOff: undefined });
  return removal.shrink === earlier.shrink ? machine : { ...machine, removal };
}

export function isBeingMade(machine: Machine): boolean {
  return !machine.runningAt && !machine.failure && !machine.removal;
}

export function isReady(machine: Machine): boolean {
  return phaseOf(machine) === 'Running';
}

/** Ready, and not tainted or cordoned since. Only such a machine can take over from another. */
export function isAvailable(machine: Machine): boolean {
  return isReady(machine) && !machine.obstacle;
}

/** Whether a pause holds it back: its next step would add or remove something. */
export function isHeldByPause(machine: Machine): boolean {
  if (machine.removal) return !machine.deleteSentAt;
  return !machine.acceptedAt && !machine.intent;
}

function mustDrain({ cluster, acceptedAt, intent, drainedAt, removal }: Omit<Machine, 'entry'>): boolean {
  return Boolean(cluster && (acceptedAt || intent)) && !drainedAt && !removal?.force && !removal?.release;
}
