import * as z from 'zod';
import { assertReadable } from './text.ts';

const ignitionSchema = z.looseObject({ ignition: z.looseObject({}) });
export type Ignition = z.infer<typeof ignitionSchema>;

/** The config in user data that is Ignition's JSON. Undefined for any other. */
export function parseIgnition(userData: string): Ignition | undefined {
  const config = ignitionSchema.safeParse(parseJson(userData)).data;
  assertReadable(config);
  return config;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
