import { posix } from 'node:path';
import { clamp } from 'es-toolkit';
import * as z from 'zod';
import { forgetSession } from '../aws/credentials.ts';
import { SECOND } from '../domain/duration.ts';
import { RemoteError } from '../domain/errors.ts';
import {
  type CallOptions,
  errorForStatus,
  isSuccess,
  jsonOf,
  parseReply,
  retryAfterSeconds,
  send,
} from '../http/calls.ts';
import type { Connection } from '../http/connection.ts';
import { readList } from '../http/lists.ts';
import type { HttpResponse } from '../http/transport.ts';
import { eksToken } from './eks-token.ts';
import type { ClusterCredentials } from './kubeconfig.ts';

const PAGE_SIZE = 500;
const MAX_DETAIL_CHARACTERS = 300;

export interface ApiRequest extends Pick<CallOptions, 'list'> {
  /** For errors, such as `read node workers-1`. */
  readonly action: string;
  readonly method?: 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  /** For a PATCH, a merge patch. */
  readonly body?: object;
  /** Text to cut from an error that quotes it. */
  readonly secrets?: readonly string[];
}

const statusSchema = z.object({
  kind: z.literal('Status'),
  reason: z.string().default(''),
  message: z.string().default(''),
  details: z
    .object({ causes: z.array(z.object({ reason: z.string().default(''), message: z.string().default('') })) })
    .catch({ causes: [] }),
});
type Status = z.infer<typeof statusSchema>;

/** The API server itself refused a call. What a proxy in front of it says is never one of these. */
export class StatusError extends RemoteError {
  override readonly name = 'StatusError';
  readonly status: Status;

  constructor({ kind, message, retryAfterSeconds }: RemoteError, status: Status) {
    super(kind, message, { retryAfterSeconds });
    this.status = status;
  }
}

/** For `catch`: turns the given refusals into undefined. */
export function tolerate(...reasons: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof StatusError && reasons.includes(error.status.reason))) throw error;
  };
}

/** Any Kubernetes object, which tells a real success from a proxy's page. */
export const anyObject = z.object({ kind: z.string() });

/** The Kubernetes API's conventions: login, errors and paging. */
export class Api {
  readonly #credentials: ClusterCredentials;
  readonly #connection: Connection;
  #aheadMs = 0;

  constructor(credentials: ClusterCredentials, connection: Connection) {
    this.#credentials = credentials;
    this.#connection = connection;
  }

  /** How far the API server's clock is ahead of ours, going by its latest reply. */
  get aheadMs(): number {
    return this.#aheadMs;
  }

  async call<Schema extends z.ZodType>(request: ApiRequest, schema: Schema): Promise<z.output<Schema>> {
    const token = await explained(request, () => this.#token());
    const sentAt = Date.now();
    const response = await explained(request, () => this.#send(request, token));
    this.#aheadMs = aheadMsOf(response, sentAt) ?? this.#aheadMs;
    if (isSuccess(response)) return explained(request, () => parseReply(schema, response));

    const { login } = this.#credentials;
    if (response.status === 401 && login.type === 'eks') forgetSession(login.aws, this.#connection.memory);
    throw refusal({ ...request, secrets: [...(request.secrets ?? []), ...(token ? [token] : [])] }, response);
  }

  /** Undefined only when the API server says that there is no such object. */
  find<Schema extends z.ZodType>(request: ApiRequest, schema: Schema): Promise<z.output<Schema> | undefined> {
    return this.call(request, schema).catch(tolerate('NotFound'));
  }

  list<Item extends z.ZodType>(request: ApiRequest, itemSchema: Item): Promise<z.output<Item>[]> {
    const pageSchema = pageSchemaOf(itemSchema);
    return readList(`the cluster's ${posix.basename(request.path)}`, async (list, next: string | undefined) => {
      const query = { ...request.query, limit: String(PAGE_SIZE), ...(next && { continue: next }) };
      const page = await this.call({ ...request, query, list }, pageSchema);
      return { items: page.items ?? [], next: page.metadata.continue };
    });
  }

  async #token(): Promise<string | undefined> {
    const { login } = this.#credentials;
    if (login.type === 'eks') return eksToken(login, this.#connection);
    return login.type === 'token' ? login.token : undefined;
  }

  #send({ method, path, query, body, list }: ApiRequest, token: string | undefined): Promise<HttpResponse> {
    const { server, tls } = this.#credentials;
    const request = {
      method: method ?? 'GET',
      url: `${server}${path}${query ? `?${new URLSearchParams(query)}` : ''}`,
      headers: {
        accept: 'application/json',
        'user-agent': 'poolwright',
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body && { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' }),
      },
      body: body && JSON.stringify(body),
      tls,
    };
    return send(this.#connection.transport, request, { list });
  }
}

/** The least difference that explains the `Date` header, which is cut to the second and was written during the call. */
function aheadMsOf({ headers }: HttpResponse, sentAt: number): number | undefined {
  const date = Date.parse(headers.date ?? '');
  return Number.isNaN(date) ? undefined : clamp(0, date - Date.now(), date + SECOND - Math.min(sentAt, Date.now()));
}

interface Page<Item> {
  readonly metadata: { readonly continue?: string | undefined };
  readonly items: Item[] | null;
}

function pageSchemaOf<Item extends z.ZodType>(item: Item): z.ZodType<Page<z.output<Item>>> {
  return z.object({
    kind: z.string().endsWith('List').optional(),
    metadata: z.object({ continue: z.string().optional() }),
    items: z.array(item).nullable(),
  });
}

async function explained<Value>({ action }: ApiRequest, work: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (cause) {
    if (!(cause instanceof RemoteError)) throw cause;
    const { kind, message, retryAfterSeconds } = cause;
    throw new RemoteError(kind, `cluster: cannot ${action}: ${message}`, { cause, retryAfterSeconds });
  }
}

function refusal({ action, secrets = [] }: ApiRequest, response: HttpResponse): RemoteError {
  const status = statusSchema.safeParse(jsonOf(response)).data;
  const detail = secrets
    .reduce((text, secret) => text.replaceAll(secret, '[redacted]'), status?.message ?? "the reply is not Kubernetes's")
    .slice(0, MAX_DETAIL_CHARACTERS);
  const message = `cluster: cannot ${action}: ${detail} (HTTP ${response.status})${adviceFor(response, detail)}`;

  // A proxy's 404 passes when its route is back, and a list whose pages expired can start again.
  const passes = response.status === 410 || (response.status === 404 && !status);
  const error = passes
    ? new RemoteError('Transient', message, { retryAfterSeconds: retryAfterSeconds(response) })
    : errorForStatus(response, message);
  return status ? new StatusError(error, status) : error;
}

function adviceFor({ status }: HttpResponse, detail: string): string {
  if (status === 401) return '; store a kubeconfig whose login is valid';
  return status === 403 && / cannot \w+ resource | not permitted to approve /.test(detail)
    ? '; grant the rights in examples/rbac.yaml'
    : '';
}
