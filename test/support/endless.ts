import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline, Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { delay, type SimulatedServer } from '../../local/simulators/simulated-server.ts';
import { REPLY_LIMITS } from '../../shared/http/limits.ts';
import type { HttpRequest, HttpResponse } from '../../shared/http/transport.ts';
import type { ProviderName } from '../../shared/providers/registry.ts';

export const MIB = 1024 * 1024;

interface Paging {
  /** Matches the URL and body of a request for a list of VMs or nodes. */
  readonly request: RegExp;
  /** Rewrites a last page so that it promises another. */
  promiseMore(body: string, cursor: string, request: HttpRequest): string;
}

const withFields = (body: string, fields: object) => JSON.stringify({ ...JSON.parse(body), ...fields });

const PAGING: Record<ProviderName | 'kubernetes', Paging> = {
  anexia: {
    request: /by_name\.json/,
    promiseMore: (body) => withFields(body, { total_pages: 1e9, total_items: 1e11 }),
  },
  azure: {
    request: /virtualMachines\?/,
    promiseMore: (body, cursor, { url }) => withFields(body, { nextLink: `${url.split('?')[0]}?$skiptoken=${cursor}` }),
  },
  cloudstack: {
    request: /keyword=.*command=listVirtualMachines/,
    promiseMore: (body) => body.replace(/"count":\d+/, '"count":1000000000'),
  },
  ec2: {
    request: /^(?=.*Action=DescribeInstances&)(?=.*MaxResults)/,
    promiseMore: (body, cursor) => body.replace('</DescribeInstancesResponse>', `<nextToken>${cursor}</nextToken>$&`),
  },
  openstack: {
    request: /servers\/detail/,
    promiseMore: (body, cursor) => withFields(body, { servers_links: [{ rel: 'next', href: `?marker=${cursor}` }] }),
  },
  kubernetes: {
    request: /nodes\?/,
    promiseMore: (body, cursor) => withFields(body, { metadata: { continue: cursor } }),
  },
};

interface Shape {
  readonly paddingBytes?: number;
  readonly pageSeconds?: number;
}

/** Makes a simulator repeat the first page of its list of VMs or nodes, each time with a new cursor. */
export function makeListEndless(simulator: SimulatedServer, api: keyof typeof PAGING, shape: Shape = {}) {
  const { request: pattern, promiseMore } = PAGING[api];
  const handle = simulator.handle.bind(simulator);
  const padding = ' '.repeat(shape.paddingBytes ?? 0);
  let first: Promise<HttpResponse> | undefined;
  const list = { pages: 0, mend: () => Object.assign(simulator, { handle }) };

  simulator.handle = async (request) => {
    if (!pattern.test(`${request.url} ${request.body}`)) return handle(request);
    // A reader with no limit must fail its test, not hang it.
    const isOverdue = list.pages > 10 * REPLY_LIMITS.listPages || list.pages * padding.length > 1024 * MIB;
    if (isOverdue) throw new Error(`still reading after ${list.pages} pages`);
    const cursor = `page-${++list.pages}`;
    first ??= handle(request);
    const reply = await first;
    await delay((shape.pageSeconds ?? 0) * 1000);
    return { ...reply, body: promiseMore(reply.body, cursor, request) + padding };
  };
  return list;
}

/** A server on loopback that lasts until the test ends. Gives its URL. */
export async function serveRaw(answer: (response: ServerResponse, path: string) => void) {
  const server = createServer((request, response) => answer(response, request.url ?? ''));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Sends spaces for as long as they are read. It stops at eight times the limit, for a reader that has none. */
export function flood(response: ServerResponse, mebibytes = (8 * REPLY_LIMITS.replyBytes) / MIB) {
  pipeline(Readable.from(Array(mebibytes).fill(Buffer.alloc(MIB, ' '))), response, () => {});
}
