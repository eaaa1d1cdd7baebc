import { randomInt } from 'node:crypto';
import * as z from 'zod';
import { tokenGroupsOf } from '../domain/bootstrap.ts';
import { MINUTE } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import { MACHINE_LABEL } from '../domain/node.ts';
import { type Api, anyObject, tolerate } from './api.ts';
import type { TokenRequest } from './cluster.ts';

const SECRETS = '/api/v1/namespaces/kube-system/secrets';
const MAX_ATTEMPTS = 3;

const decoded = z.string().transform((text) => Buffer.from(text, 'base64').toString());

const secretSchema = z.object({
  metadata: z.object({
    uid: z.string().optional(),
    resourceVersion: z.string().optional(),
    labels: z.record(z.string(), z.string()).default({}),
  }),
  data: z
    .object({ description: decoded.optional(), 'token-secret': decoded.optional(), expiration: decoded.optional() })
    .default({}),
});
type Secret = z.infer<typeof secretSchema>;

export async function ensureToken(api: Api, request: TokenRequest): Promise<string | undefined> {
  // A round fails only if the token is extended or cleaned away between two of its calls.
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const assumedMs = api.aheadMs;
    const made = await create(api, onClusterClock(api, request));
    // The reply may be the first to show that the cluster's clock is ahead, and the token then has to be extended.
    if (made && api.aheadMs - assumedMs < MINUTE) return made;
    const secret = await read(api, request.id);
    if (!secret) continue;
    const value = secret.data['token-secret'];
    if (!belongsTo(secret, request.machine) || !value) return undefined;
    const wanted = onClusterClock(api, request);
    if (lastsUntil(secret, wanted.expiresAt) || (await extend(api, secret, wanted))) return `${request.id}.${value}`;
  }
  throw new RemoteError('Transient', `cluster: cannot make bootstrap token ${request.id}: others keep changing it`);
}

function onClusterClock({ aheadMs }: Api, request: TokenRequest): TokenRequest {
  return { ...request, expiresAt: request.expiresAt + aheadMs };
}

export async function deleteToken(api: Api, { id, machine }: Pick<TokenRequest, 'id' | 'machine'>): Promise<void> {
  const secret = await read(api, id);
  if (!secret || !belongsTo(secret, machine)) return;
  const body = { preconditions: { uid: secret.metadata.uid } };
  await api.find({ action: `delete bootstrap token ${id}`, method: 'DELETE', path: pathOf(id), body }, anyObject);
}

/** The token, or undefined if there is one of that id already. */
function create(
  api: Api,
  { id, machine, expiresAt, groups = tokenGroupsOf() }: TokenRequest,
): Promise<string | undefined> {
  const value = Array.from({ length: 16 }, () => randomInt(36).toString(36)).join('');
  const body = {
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'bootstrap.kubernetes.io/token',
    metadata: { name: nameOf(id), labels: { [MACHINE_LABEL]: machine } },
    stringData: {
      description: descriptionFor(machine),
      'token-id': id,
      'token-secret': value,
      expiration: expirationOf(expiresAt),
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      ...(groups.length > 0 && { 'auth-extra-groups': groups.join(',') }),
    },
  };
  const secrets = [value, Buffer.from(value).toString('base64')];
  return api
    .call({ action: `make bootstrap token ${id}`, method: 'POST', path: SECRETS, body, secrets }, anyObject)
    .then(() => `${id}.${value}`, tolerate('AlreadyExists'));
}

function read(api: Api, id: string): Promise<Secret | undefined> {
  return api.find({ action: `read bootstrap token ${id}`, path: pathOf(id) }, secretSchema);
}

/** Guarded by the version, so that a slower caller cannot move the expiry back. */
function extend(api: Api, { metadata }: Secret, { id, expiresAt }: TokenRequest): Promise<Secret | undefined> {
  const body = {
    metadata: { resourceVersion: metadata.resourceVersion },
    stringData: { expiration: expirationOf(expiresAt) },
  };
  return api
    .call({ action: `extend bootstrap token ${id}`, method: 'PATCH', path: pathOf(id), body }, secretSchema)
    .catch(tolerate('Conflict', 'NotFound'));
}

function belongsTo({ metadata, data }: Secret, machine: string): boolean {
  return metadata.labels[MACHINE_LABEL] === machine || data.description === descriptionFor(machine);
}

function descriptionFor(machine: string): string {
  return `Lets Poolwright's machine ${machine} join`;
}

function lastsUntil({ data }: Secret, at: number): boolean {
  return Date.parse(data.expiration ?? '') >= at;
}

function expirationOf(at: number): string {
  return new Date(Math.ceil(at / 1000) * 1000).toISOString().replace('.000', '');
}

function nameOf(id: string): string {
  return `bootstrap-token-${id}`;
}

function pathOf(id: string): string {
  return `${SECRETS}/${nameOf(id)}`;
}
