import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { bearer, type HttpResponse, PoolwrightClient, TransportError } from '../../cli/client/index.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import { poolWith } from './replies.ts';

type Outcome = HttpResponse | TransportError;

/** API Gateway's own limit, and what it answers when Lambda throttles the function behind it. */
const TOO_MANY = jsonResponse(429, { message: 'Too Many Requests' });
const UNAVAILABLE = jsonResponse(503, { message: 'Service Unavailable' });
const LOST = new TransportError('socket hang up', { maybeDelivered: true });
const REFUSED = new TransportError('connection refused', { maybeDelivered: false });
const params = { pool: 'workers' };

const CALLS = {
  read: (client: PoolwrightClient) => client.call('getPool', { params }),
  scale: (client: PoolwrightClient) => client.call('scalePool', { params, body: { replicas: 3 } }),
  'guarded scale': (client: PoolwrightClient) =>
    client.call('scalePool', { params, body: { replicas: 3 }, ifMatch: '"1"' }),
  delete: (client: PoolwrightClient) => client.call('deletePool', { params }),
};

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** The API gives these outcomes in turn, and then the pool. */
async function attempt(call: keyof typeof CALLS, outcomes: Outcome[], maxAttempts?: number) {
  let requests = 0;
  async function transport() {
    const outcome = outcomes[requests++] ?? jsonResponse(200, poolWith());
    if (outcome instanceof TransportError) throw outcome;
    return outcome;
  }
  const client = new PoolwrightClient({
    url: 'http://127.0.0.1:9',
    authorization: bearer('t'),
    transport,
    maxAttempts,
  });
  const [[{ status }]] = await Promise.all([Promise.allSettled([CALLS[call](client)]), vi.runAllTimersAsync()]);
  return { succeeded: status === 'fulfilled', requests };
}

describe('the client', () => {
  it.each(['read', 'scale'] as const)('repeats a %s, which is safe whatever became of it', async (call) => {
    expect(await attempt(call, [UNAVAILABLE, LOST])).toEqual({ succeeded: true, requests: 3 });
  });

  it.each(['delete', 'guarded scale'] as const)('repeats a %s only if it cannot have arrived', async (call) => {
    expect(await attempt(call, [TOO_MANY, REFUSED])).toEqual({ succeeded: true, requests: 3 });
    expect(await attempt(call, [UNAVAILABLE])).toEqual({ succeeded: false, requests: 1 });
    expect(await attempt(call, [LOST])).toEqual({ succeeded: false, requests: 1 });
  });

  it("does not repeat what the API's own function has answered", async () => {
    const problem = { type: 'about:blank', title: 'Bad Gateway', status: 502, detail: 'the cloud is down' };

    expect(await attempt('read', [jsonResponse(502, problem)])).toEqual({ succeeded: false, requests: 1 });
  });

  it('gives up after three attempts, or as many as it is told', async () => {
    const outage = Array(5).fill(UNAVAILABLE);

    expect(await attempt('read', outage)).toEqual({ succeeded: false, requests: 3 });
    expect(await attempt('read', outage, 1)).toEqual({ succeeded: false, requests: 1 });
    expect(await attempt('read', outage, 6)).toEqual({ succeeded: true, requests: 6 });
  });
});
