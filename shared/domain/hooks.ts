import * as z from 'zod';
import { durationSchema } from './duration.ts';

/** In the order in which a machine meets them. */
export const HOOK_POINTS = ['beforeReady', 'beforeDrain', 'beforeDelete'] as const;
export const hookPointSchema = z.enum(HOOK_POINTS);
export type HookPoint = z.infer<typeof hookPointSchema>;

export const hookNameSchema = z
  .string()
  .regex(/^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be at most 63 lower-case letters, digits and inner hyphens');

const hookSchema = z.strictObject({
  name: hookNameSchema.describe('What `poolwright hook complete` calls it.'),
  timeout: durationSchema.default('10m').describe('How long a machine waits for it.'),
  onTimeout: z
    .enum(['fail', 'continue'])
    .default('fail')
    .describe('`fail` fails a new machine, and keeps holding one that is leaving. `continue` lets either go on.'),
});
export type Hook = z.infer<typeof hookSchema>;

function hookList(description: string): z.ZodOptional<z.ZodArray<typeof hookSchema>> {
  return z
    .array(hookSchema)
    .max(8, 'must list at most 8 hooks')
    .refine((hooks) => new Set(hooks.map(({ name }) => name)).size === hooks.length, 'must not list a name twice')
    .optional()
    .describe(description);
}

export const hooksSchema = z.strictObject({
  beforeReady: hookList('Hold a new machine before its node takes pods.'),
  beforeDrain: hookList('Hold a leaving machine before its node is cordoned.'),
  beforeDelete: hookList('Hold a drained machine before its VM is deleted.'),
});

export const storedHooksSchema = z.partialRecord(
  hookPointSchema,
  z.array(z.object({ name: z.string(), timeout: z.string(), onTimeout: z.enum(['fail', 'continue']) })).optional(),
);
