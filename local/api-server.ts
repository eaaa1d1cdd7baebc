import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import { MAX_BODY_BYTES } from '../shared/domain/api/routes.ts';
import type { Problem } from '../shared/domain/api/views.ts';
import { flattenHeaders } from '../shared/http/node-transport.ts';
import { type ApiReply, callApi } from './runtime/api-gateway.ts';
import type { Invoke } from './runtime/lambda.ts';
import type { Table } from './runtime/table.ts';
import { copyOf, TABLE_COPY_PATH } from './storage/table-copy.ts';

export interface ApiServerOptions {
  readonly port: number;
  readonly token: string;
  readonly invoke: Invoke;
  readonly table: Pick<Table, 'contents'>;
}

export interface ApiServer {
  readonly url: string;
  close(): Promise<void>;
}

/** Any port, because a tunnel may change it. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/** Stands where API Gateway does, on loopback alone. */
export async function serveApi({ port, token, invoke, table }: ApiServerOptions): Promise<ApiServer> {
  const answer = (request: IncomingMessage): Promise<ApiReply> =>
    request.method === 'GET' && request.url === TABLE_COPY_PATH ? copyTable(table) : forward(request, invoke);
  const server = createServer(async (request, response) => {
    const { statusCode, headers, body } =
      refusalOf(request, token) ??
      (await answer(request).catch(() => problem(500, "The request failed. The server's log says why.")));
    response.writeHead(statusCode, headers).end(body);
  });

  await once(server.listen({ port, host: '127.0.0.1' }), 'listening').catch((cause) => {
    throw cause.code === 'EADDRINUSE' ? new Error(`Port ${port} is in use. Choose another one.`, { cause }) : cause;
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.address}:${bound.port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

/** Host and Origin keep out a web page that has the user's browser call this port. */
function refusalOf({ headers }: IncomingMessage, token: string): ApiReply | undefined {
  const { host = '', origin, authorization = '' } = headers;
  if (!OWN_HOST.test(host)) return problem(403, 'Host: must be 127.0.0.1 or localhost.');
  if (origin !== undefined && origin !== `http://${host}`) {
    return problem(403, 'Origin: pages from elsewhere may not call this API.');
  }
  const [, offered = ''] = /^Bearer +(\S+)$/i.exec(authorization) ?? [];
  if (timingSafeEqual(digest(offered), digest(token))) return undefined;
  const detail = 'Authorization: must be "Bearer", a space, and the contents of the file "token" in the data folder.';
  return problem(401, detail, { 'www-authenticate': 'Bearer' });
}

async function forward(request: IncomingMessage, invoke: Invoke): Promise<ApiReply> {
  const body = await readBody(request);
  if (body === undefined) return problem(413, `The body must be at most ${MAX_BODY_BYTES / 1024} KiB.`);
  const { authorization: _, ...headers } = flattenHeaders(request.headers);
  return callApi(invoke, { method: request.method ?? 'GET', target: request.url ?? '/', headers, body });
}

async function copyTable(table: ApiServerOptions['table']): Promise<ApiReply> {
  const body = JSON.stringify(copyOf(await table.contents()));
  return { statusCode: 200, headers: { 'content-type': 'application/json' }, body };
}

/** Undefined as soon as it is too large. The rest is discarded and not cut off, so that the sender sees the reply. */
function readBody(request: IncomingMessage): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks).toString()));
    request.on('error', reject);
  });
}

function problem(status: number, detail: string, headers: Record<string, string> = {}): ApiReply {
  const body: Problem = { type: 'about:blank', title: STATUS_CODES[status] ?? 'Error', status, detail };
  return {
    statusCode: status,
    headers: { 'content-type': 'application/problem+json', ...headers },
    body: JSON.stringify(body),
  };
}

/** Digests have one length, so comparing them reveals nothing. */
function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
