import * as z from 'zod';
import { parseAsText } from '../../domain/documents.ts';
import { FieldError, parseInput } from '../../domain/input.ts';
import { checkEndpoint, connectionFields } from '../../http/endpoint.ts';

const filled = z.string().trim().min(1, 'must not be empty');
// Keys go into a header, where any other character would fail each call with an obscure error.
const key = filled.regex(/^[!-~]*$/, 'must be one word of ASCII characters');

const credentialsSchema = z.strictObject({
  region: filled.regex(/^[a-z]+(-[a-z]+)+-\d+$/, 'must be a region such as eu-west-1'),
  roleArn: filled
    .regex(/^arn:[a-z-]+:iam::\d{12}:role\/\S+$/, 'must look like arn:aws:iam::111122223333:role/name')
    .optional(),
  externalId: filled.optional(),
  accessKeyId: key.optional(),
  secretAccessKey: key.optional(),
  sessionToken: key.optional(),
  endpoint: filled.optional(),
  ...connectionFields,
});
export type Credentials = z.infer<typeof credentialsSchema>;

export const credentialsKeys = ['region', 'roleArn', 'externalId', 'accessKeyId', 'secretAccessKey', 'sessionToken'];

export function parseCredentials(text: string): Credentials {
  const credentials = parseInput(credentialsSchema, parseAsText(text));
  const { accessKeyId, secretAccessKey, sessionToken, endpoint } = credentials;

  // Half a key must not fall back silently to the ambient role, which may be another account's.
  if (accessKeyId && !secretAccessKey) throw new FieldError(['secretAccessKey'], 'is required with accessKeyId');
  if (!accessKeyId && (secretAccessKey || sessionToken)) {
    throw new FieldError(['accessKeyId'], 'is required with secretAccessKey or sessionToken');
  }
  if (credentials.externalId && !credentials.roleArn) throw new FieldError(['roleArn'], 'is required with externalId');
  return endpoint ? { ...credentials, endpoint: checkEndpoint(['endpoint'], endpoint, credentials) } : credentials;
}
