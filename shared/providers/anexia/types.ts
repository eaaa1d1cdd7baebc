import * as z from 'zod';
import type { MachineScope, PoolScope } from '../driver.ts';
import type { Credentials } from './credentials.ts';
import type { Template } from './template.ts';

export const resolvedSchema = z.object({
  locationId: z.string(),
  imageId: z.string(),
  vlanId: z.string(),
  prefixId: z.string().optional(),
  ipVersion: z.number(),
  zone: z.object({ id: z.string(), name: z.string() }).optional(),
});
export type Resolved = z.infer<typeof resolvedSchema>;

export const handleSchema = z.object({
  /** The fingerprint of the token that made or adopted the VM. Without it there is no VM. */
  madeWith: z.string().optional(),
  /** Kept until the task names its VM. */
  createTaskId: z.string().optional(),
  /** The errors that came with the task's id. They are all there is to tell, should the task not exist. */
  complaint: z.string().optional(),
  /** When the create task was first seen to have ended without naming a VM. */
  taskEndedAt: z.number().optional(),
  /** How many of the delete's searches have not found the VM. */
  misses: z.int().optional(),
  vmId: z.string().optional(),
  /** The VM itself has answered, so "not found" no longer means "not yet". */
  seen: z.literal(true).optional(),
  provisioned: z.literal(true).optional(),
  tagged: z.literal(true).optional(),
  hasAddedMark: z.literal(true).optional(),
  deleteTaskId: z.string().optional(),
});
export type Handle = z.infer<typeof handleSchema>;

export interface AnexiaTypes {
  readonly credentials: Credentials;
  readonly template: Template;
  readonly resolved: Resolved;
  readonly handle: Handle;
}

export type Pool = PoolScope<AnexiaTypes>;
export type Machine = MachineScope<AnexiaTypes>;
