import * as z from 'zod';
import { parseAsText } from '../../domain/documents.ts';
import { parseInput } from '../../domain/input.ts';
import { checkEndpoint, connectionFields } from '../../http/endpoint.ts';

const credentialsSchema = z.strictObject({
  token: z
    .string()
    .trim()
    .regex(/^[!-~]+$/, 'must be the API token alone, with no spaces'),
  url: z.string().default('https://engine.anexia-it.com'),
  ...connectionFields,
});
export type Credentials = z.infer<typeof credentialsSchema>;

export const credentialsKeys = ['token'];

export function parseCredentials(text: string): Credentials {
  const credentials = parseInput(credentialsSchema, parseAsText(text));
  return { ...credentials, url: checkEndpoint(['url'], credentials.url, credentials) };
}
