import ipaddr from 'ipaddr.js';
import type { GeneratedBootstrap } from '../../domain/bootstrap.ts';
import { RemoteError } from '../../domain/errors.ts';
import type { Cluster, JoinInfo } from '../cluster.ts';

/** What a pool's nodes are told. Its own `apiServerEndpoint` may be on loopback, where an image can run a proxy. */
export async function joinInfoFor(cluster: Cluster, { apiServerEndpoint }: GeneratedBootstrap): Promise<JoinInfo> {
  const known = await cluster.joinInfo();
  if (apiServerEndpoint) return { ...known, apiServerEndpoint };
  if (!isOwnAddress(known.apiServerEndpoint)) return known;

  const problem = `the only known address of the API server is ${known.apiServerEndpoint}, which a VM would take for itself`;
  const advice = 'set template.bootstrap.apiServerEndpoint to a host:port that nodes can reach';
  throw new RemoteError('Invalid', `cluster: ${problem}; ${advice}`);
}

/** Whether a `host:port` leads to whichever machine calls it. k3d writes 0.0.0.0, which does so too. */
export function isOwnAddress(endpoint: string): boolean {
  const host = endpoint.replace(/^\[|\]?:\d+$/g, '');
  if (!ipaddr.isValid(host)) return /(^|\.)localhost\.?$/.test(host);
  return ['loopback', 'unspecified'].includes(ipaddr.process(host).range());
}
