import * as http from 'node:http';
import * as https from 'node:https';
import { EndpointBudget, inMib, REPLY_LIMITS } from './limits.ts';
import { DEFAULT_TIMEOUT_MS, type Transport, TransportError } from './transport.ts';

// A socket that the server closed while it was idle would turn a create into an unknown outcome,
// so idle ones are dropped before any common server does so.
const pooling = { keepAlive: true, timeout: 1_000 };
const httpAgent = new http.Agent(pooling);
const httpsAgent = new https.Agent(pooling);

const arrivingReplies = new EndpointBudget(REPLY_LIMITS.endpointReplyBytes);

/** Node's own client, because `fetch` takes neither a private CA nor a client certificate. */
export const nodeTransport: Transport = ({ method, url, headers, body, tls, timeoutMs = DEFAULT_TIMEOUT_MS }) =>
  new Promise((resolve, reject) => {
    const isSecure = new URL(url).protocol === 'https:';
    const request = isSecure
      ? https.request(url, { method, headers, agent: httpsAgent, rejectUnauthorized: true, ...definedOnly(tls) })
      : http.request(url, { method, headers, agent: httpAgent });

    let isConnected = false;
    let problem = 'no reply';
    const fail = (cause: Error & { code?: string }): void => {
      clearTimeout(timer);
      request.destroy();
      reject(new TransportError(cause.message || String(cause.code), { cause, maybeDelivered: isConnected }));
    };
    const timer = setTimeout(() => fail(new Error(`${problem} within ${Math.round(timeoutMs / 1000)} s`)), timeoutMs);

    request.on('error', fail);
    request.on('socket', (socket) => {
      isConnected = request.reusedSocket;
      if (!isConnected) socket.once(isSecure ? 'secureConnect' : 'connect', () => (isConnected = true));
    });
    request.on('response', (response) => {
      problem = 'the reply did not end';
      readBody(response, url).then((replyBody) => {
        clearTimeout(timer);
        resolve({ status: response.statusCode ?? 0, headers: flattenHeaders(response.headers), body: replyBody });
      }, fail);
    });
    // Node frames no body of a DELETE by itself.
    if (body !== undefined) request.setHeader('content-length', Buffer.byteLength(body));
    request.end(body);
  });

async function readBody(response: AsyncIterable<Buffer>, url: string): Promise<string> {
  const { replyBytes, endpointReplyBytes } = REPLY_LIMITS;
  const reservation = arrivingReplies.reserve(url);
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of response) {
      if (!reservation.grow(chunk.length)) {
        throw new Error(`its unfinished replies together are larger than ${inMib(endpointReplyBytes)}`);
      }
      if (reservation.bytes > replyBytes) throw new Error(`the reply is larger than ${inMib(replyBytes)}`);
      chunks.push(chunk);
    }
    return new TextDecoder().decode(Buffer.concat(chunks));
  } finally {
    reservation.release();
  }
}

export function flattenHeaders(headers: http.IncomingHttpHeaders): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value].flat().join(', ')]));
}

function definedOnly(options: object = {}): object {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
