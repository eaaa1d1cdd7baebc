import * as z from 'zod';
import { machineNameSchema, parseMachineName, poolIdSchema } from './names.ts';

export const PHASES = [
  'Pending',
  'Creating',
  'Initializing',
  'Joining',
  'Running',
  'CrashLoopBackOff',
  'Unhealthy',
  'Failed',
  'Draining',
  'Deleting',
  'Deleted',
] as const;
export const phaseSchema = z.enum(PHASES);
export type Phase = z.infer<typeof phaseSchema>;

/** Each is a Task of the state machine, and the name of its function. */
export const STEPS = ['reserve-ip', 'create', 'poll', 'initialize', 'join', 'drain', 'delete'] as const;
export const stepSchema = z.enum(STEPS);
export type Step = z.infer<typeof stepSchema>;

/** Where a machine stays with no execution. */
export const RESTS = ['running', 'failed', 'kept', 'deleted'] as const;
export type Rest = (typeof RESTS)[number];

/** Why an execution ends while its machine still has a step to take. */
export const HANDOVERS = ['superseded', 'paused', 'continued'] as const;
export type Handover = (typeof HANDOVERS)[number];

export function isStep(next: string): next is Step {
  return stepSchema.options.some((step) => step === next);
}

/** The version of every stored record, queue message and execution payload. */
export const FORMAT_VERSION = 1;

export class NewerFormatError extends Error {
  override readonly name = 'NewerFormatError';

  constructor(what: string, format: number) {
    super(`${what} has format ${format}, and this release reads up to ${FORMAT_VERSION}. Upgrade Poolwright.`);
  }
}

/** Looks at the version before the shape, so that data from a newer release is refused for the right reason. */
export function parseVersioned<Schema extends z.ZodType>(
  schema: Schema,
  data: unknown,
  what: string,
): z.output<Schema> {
  const { format } = formatSchema.parse(data);
  if (format > FORMAT_VERSION) throw new NewerFormatError(what, format);
  return schema.parse(data);
}

const formatSchema = z.object({ format: z.int() });

/** Tells whoever opens an execution in the console which machine it is about. No step reads it. */
export const machineSummarySchema = z
  .object({
    cloud: z.string(),
    zone: z.string(),
    revision: z.int(),
    providerId: z.string(),
    address: z.string(),
    /** Why the machine is being removed. */
    reason: z.string(),
  })
  .partial();
export type MachineSummary = z.infer<typeof machineSummarySchema>;

/** Asks that a run of a machine has an execution. It is also that execution's input, so it is the same each time. */
export const machineMessageSchema = formatSchema.extend({
  pool: poolIdSchema,
  machine: machineNameSchema,
  run: z.int().positive(),
  next: stepSchema,
  ...machineSummarySchema.shape,
});
export type MachineMessage = z.infer<typeof machineMessageSchema>;

export function messageFor(machine: {
  name: string;
  run: number;
  entry: Step;
  summary?: MachineSummary | undefined;
}): MachineMessage {
  const { name, run, entry, summary } = machine;
  return { format: FORMAT_VERSION, pool: parseMachineName(name).poolId, machine: name, run, next: entry, ...summary };
}

/** What one state hands to the next. Losing it costs only time; the truth is in the machine's record. */
export const payloadSchema = machineMessageSchema.extend({
  next: z.enum([...STEPS, ...RESTS, ...HANDOVERS]),
  waitSeconds: z.int().default(0),
  /** For whoever reads the execution's history. */
  status: z.string().default(''),
  /** Steps taken by this execution. */
  rounds: z.int().default(0),
  /** Time counted against the creation timeout, which may be ahead of the record's. */
  spentMs: z.number().default(0),
  /** The operation whose turn in the call budget comes when this wait ends. */
  booked: z.string().optional(),
  bookedAt: z.number().optional(),
  /** When its place in the queue for a full call budget comes up. */
  queuedUntil: z.number().optional(),
  /** Reads that have failed or been throttled in a row. */
  misses: z.int().default(0),
});
export type Payload = z.infer<typeof payloadSchema>;

export const poolMessageSchema = formatSchema.extend({
  pool: poolIdSchema,
  /** `resume` also restarts lost executions; `sweep` does that, and looks at the cloud and the cluster. */
  depth: z.enum(['plan', 'resume', 'sweep']),
});
export type PoolMessage = z.infer<typeof poolMessageSchema>;
