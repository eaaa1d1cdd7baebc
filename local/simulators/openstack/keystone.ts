import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import { randomHex } from '../simulated-cloud.ts';
import { jsonResponse } from '../simulated-server.ts';
import { keystoneError, type Rejection } from './http.ts';
import { OTHER_PROJECT_ID, PROJECT_ID, REGION } from './offerings.ts';

const TOKEN_LIFETIME_MS = 3_600_000;

/** A user with one project of the same name, and one application credential. Its secret is also the password. */
export interface Account {
  readonly name: string;
  readonly userId: string;
  readonly projectId: string;
  readonly credentialId: string;
  secret: string;
  credentialExpiresAt?: number;
}

const domainSchema = z.object({ id: z.string().optional(), name: z.string().optional() });
const referenceSchema = domainSchema.extend({ domain: domainSchema.optional() });
type Reference = z.infer<typeof referenceSchema>;

const loginSchema = z.object({
  auth: z.object({
    identity: z.union([
      z.object({
        methods: z.tuple([z.literal('password')]),
        password: z.object({ user: referenceSchema.extend({ password: z.string() }) }),
      }),
      z.object({
        methods: z.tuple([z.literal('application_credential')]),
        application_credential: domainSchema.extend({ user: referenceSchema.optional(), secret: z.string() }),
      }),
    ]),
    scope: z.object({ project: referenceSchema }).optional(),
  }),
});

export class Keystone {
  readonly account = newAccount('demo', PROJECT_ID);
  readonly otherAccount = newAccount('neighbour', OTHER_PROJECT_ID);
  /** Paths under the simulator's origin, or whole URLs. */
  readonly catalog: Record<string, string> = {
    compute: '/compute/v2.1',
    network: '/network',
    image: '/image',
    volumev3: `/volume/v3/${PROJECT_ID}`,
  };
  readonly regions = [REGION];

  readonly #tokens = new Map<string, { projectId: string | undefined; expiresAt: number }>();

  logIn(body: unknown, origin: string): HttpResponse {
    const { data } = loginSchema.safeParse(body);
    if (!data) throw keystoneError(400, 'Invalid input for field identity.');
    const { identity, scope } = data.auth;
    const accounts = [this.account, this.otherAccount];

    if ('password' in identity) {
      const { user } = identity.password;
      const account = accounts.find(({ userId, name }) => refersTo(user, userId, name));
      if (account?.secret !== user.password) throw unauthorized();
      if (scope && !refersTo(scope.project, account.projectId, account.name)) throw unauthorized();
      return this.#issue(scope && account.projectId, origin);
    }

    const { id, name, user = {}, secret } = identity.application_credential;
    const account = accounts.find((candidate) =>
      id ? candidate.credentialId === id : name === 'poolwright' && refersTo(user, candidate.userId, candidate.name),
    );
    if (!account) throw keystoneError(404, `Could not find Application Credential: ${id ?? name}.`);
    const { credentialExpiresAt = Infinity } = account;
    if (scope || account.secret !== secret || credentialExpiresAt <= Date.now()) throw unauthorized();
    const holder = { user: { id: account.userId }, application_credential: { id: account.credentialId } };
    return this.#issue(account.projectId, origin, credentialExpiresAt, holder);
  }

  showApplicationCredential(token: string | undefined, userId: string, id: string): HttpResponse {
    const projectId = this.authenticate(token);
    const account = [this.account, this.otherAccount].find((it) => it.projectId === projectId);
    if (account?.userId !== userId) throw keystoneError(403, 'You are not authorized to perform the requested action.');
    if (account.credentialId !== id) throw keystoneError(404, `Could not find Application Credential: ${id}.`);
    const { credentialExpiresAt: expiresAt } = account;
    const expires_at = expiresAt === undefined ? null : `${timestamp(expiresAt)}.000000`;
    return jsonResponse(200, { application_credential: { id, name: 'poolwright', expires_at } });
  }

  /** The project of a valid token. */
  authenticate(token = ''): string | undefined {
    const grant = this.#tokens.get(token);
    if (!grant || grant.expiresAt <= Date.now()) throw unauthorized();
    return grant.projectId;
  }

  revokeAll(): void {
    this.#tokens.clear();
  }

  #issue(projectId: string | undefined, origin: string, notAfter = Infinity, holder = {}): HttpResponse {
    const now = Date.now();
    const expiresAt = Math.min(now + TOKEN_LIFETIME_MS, notAfter);
    const secret = `gAAAAA${randomHex(40)}`;
    this.#tokens.set(secret, { projectId, expiresAt });

    const token = {
      ...holder,
      issued_at: `${timestamp(now)}.000000Z`,
      expires_at: expiresAt === notAfter ? timestamp(expiresAt) : `${timestamp(expiresAt)}.000000Z`,
      ...(projectId && { project: { id: projectId }, catalog: this.#catalogAt(origin) }),
    };
    return jsonResponse(201, { token }, { 'x-subject-token': secret });
  }

  #catalogAt(origin: string): object[] {
    return Object.entries(this.catalog).map(([type, path]) => ({
      type,
      endpoints: this.regions.flatMap((region) =>
        ['internal', 'public'].map((kind) => ({
          interface: kind,
          region,
          region_id: region,
          url: new URL(path, origin).href,
        })),
      ),
    }));
  }
}

export function unauthorized(): Rejection {
  return keystoneError(401, 'The request you have made requires authentication.');
}

function newAccount(name: string, projectId: string): Account {
  const ids = { userId: `a${projectId.slice(1)}`, credentialId: `c${projectId.slice(1)}` };
  return { name, projectId, ...ids, secret: `simulated-secret-of-${name}` };
}

function refersTo({ id, name, domain }: Reference, ownId: string, ownName: string): boolean {
  if (id !== undefined) return id === ownId;
  return name === ownName && (domain?.id === 'default' || domain?.name === 'Default');
}

function timestamp(time: number): string {
  return new Date(time).toISOString().slice(0, 19);
}
