import * as z from 'zod';
import { DAY } from './duration.ts';

const WARNING_MS = 14 * DAY;

/** When the stored credentials of that name stop working. */
export const expirySchema = z.object({ name: z.string(), expiresAt: z.number() });
export type Expiry = z.infer<typeof expirySchema>;

export function isNear({ expiresAt }: Expiry, now: number): boolean {
  return expiresAt - now < WARNING_MS;
}

export function describeExpiry({ name, expiresAt }: Expiry): string {
  return `The credentials "${name}" are valid until ${new Date(expiresAt).toISOString().slice(0, 16)}Z.`;
}

export function warnOfExpiry(expiry: Expiry): string {
  return `${describeExpiry(expiry)} Store new ones: poolwright credentials set ${expiry.name} --file FILE`;
}
