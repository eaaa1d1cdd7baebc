import { createHash } from 'node:crypto';
import * as z from 'zod';
import { RemoteError } from '../../domain/errors.ts';
import { type CallOptions, errorForStatus, isSuccess, jsonOf, parseReply, send } from '../../http/calls.ts';
import { readList } from '../../http/lists.ts';
import type { HttpResponse, Transport } from '../../http/transport.ts';
import type { Credentials } from './credentials.ts';

const PAGE_LIMIT = 100;
const MAX_QUOTE_CHARACTERS = 300;

export interface Call extends CallOptions {
  readonly method?: 'POST' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly body?: unknown;
  readonly timeoutMs?: number;
  /** Text in the body that an error must not repeat. */
  readonly secret?: string | undefined;
}

const refusalSchema = z.object({
  error: z.object({
    code: z.coerce.number(),
    message: z.string().catch(''),
    validation: z.record(z.string(), z.unknown()).catch({}),
  }),
});

/** Builds a path in which every interpolated value stays one segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The Engine's own reason for a failed call; undefined for whatever a proxy may have sent. */
export function reasonOf(response: HttpResponse): string | undefined {
  const error = refusalSchema.safeParse(jsonOf(response)).data?.error;
  if (!error) return undefined;
  const fields = Object.entries(error.validation).map(([field, problem]) => `${field}: ${String(problem)}`);
  return [error.message, ...fields].filter(Boolean).join('; ');
}

/** Whether the Engine itself refused with this status. */
export function isRefusal(response: HttpResponse, status: number): boolean {
  return response.status === status && reasonOf(response) !== undefined;
}

/** The Anexia Engine's transport, paging and errors. */
export class Engine {
  /** Tells one token from another, and gives neither away. */
  readonly tokenFingerprint: string;
  readonly #credentials: Credentials;
  readonly #transport: Transport;

  constructor(credentials: Credentials, transport: Transport) {
    this.#credentials = credentials;
    this.#transport = transport;
    this.tokenFingerprint = createHash('sha256').update(credentials.token).digest('hex').slice(0, 8);
  }

  send(call: Call): Promise<HttpResponse> {
    const { url, token, caCertificate } = this.#credentials;
    const request = {
      method: call.method ?? 'GET',
      url: `${url}/api/${call.path}${call.query ? `?${new URLSearchParams(call.query)}` : ''}`,
      headers: {
        authorization: `Token ${token}`,
        accept: 'application/json',
        ...(call.method && { 'content-type': 'application/json' }),
      },
      body: JSON.stringify(call.body),
      tls: { ca: caCertificate },
      timeoutMs: call.timeoutMs,
    };
    return send(this.#transport, request, call);
  }

  async request<Value>(schema: z.ZodType<Value>, call: Call): Promise<Value> {
    return this.parse(schema, await this.send(call), call);
  }

  /** Undefined when the Engine says that there is no such thing. */
  async find<Value>(schema: z.ZodType<Value>, call: Call): Promise<Value | undefined> {
    const response = await this.send(call);
    return isRefusal(response, 404) ? undefined : this.parse(schema, response, call);
  }

  /** Every item of a paged list. A deletion between two pages makes paging skip an item, which the count reveals. */
  async list<Item extends { id: string }>(item: z.ZodType<Item>, call: Call): Promise<Item[]> {
    const schema = pageOf(item);
    let expected = 0;
    const listed = await readList(call.path, async (list, page: number = 1) => {
      const query = { ...call.query, page: String(page), limit: String(PAGE_LIMIT) };
      const { data, total_items, total_pages } = await this.request(schema, { ...call, query, list });
      expected = Math.max(expected, total_items);
      return { items: data, next: page < total_pages && data.length > 0 ? page + 1 : undefined };
    });
    const items = new Map(listed.map((found) => [found.id, found]));
    if (items.size >= expected) return [...items.values()];
    throw new RemoteError('Transient', `Anexia listed only ${items.size} of ${expected} items at ${call.path}`);
  }

  parse<Value>(schema: z.ZodType<Value>, response: HttpResponse, call: Call): Value {
    if (isSuccess(response)) return parseReply(schema, response, call);
    throw this.errorFor(response, call);
  }

  errorFor(response: HttpResponse, call: Call): RemoteError {
    const reason = reasonOf(response);
    const said = reason === undefined ? 'the reply is not from the Engine' : this.quote(reason, call.secret);
    const message = `Anexia answered HTTP ${response.status}: ${said}`;
    const isProxysNotFound = response.status === 404 && reason === undefined;
    return isProxysNotFound ? new RemoteError('Transient', message) : errorForStatus(response, message, call);
  }

  /** Makes the Engine's free text fit for a message. Long base64 goes too: it is how user data would come back. */
  quote(text: string, secret = ''): string {
    const lines = secret.split('\n').filter((line) => line.trim().length >= 8);
    const secrets = [this.#credentials.token, Buffer.from(secret).toString('base64'), secret, ...lines];
    return secrets
      .map((hidden) => hidden.trim())
      .filter(Boolean)
      .reduce((rest, hidden) => rest.replaceAll(hidden, '[hidden]'), text)
      .replace(/[A-Za-z0-9+/]{40,}=*/g, '[hidden]')
      .slice(0, MAX_QUOTE_CHARACTERS);
  }
}

interface Page<Item> {
  readonly data: Item[];
  readonly total_items: number;
  readonly total_pages: number;
}

/** Some endpoints wrap the page in a second envelope. */
function pageOf<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  const flat = z.object({ data: z.array(item), total_items: z.number(), total_pages: z.number() });
  return z.union([flat, z.object({ data: flat }).transform(({ data }) => data)]);
}
