import ipaddr from 'ipaddr.js';
import pMap from 'p-map';
import { RemoteError } from '../../shared/domain/errors.ts';
import type { Machine } from '../../shared/domain/machine/record.ts';
import { clusterOfAny, registeredNodeOf, removalOf, vmOf } from '../../shared/domain/machine/state.ts';
import type { CertificateRequest, Cluster } from '../../shared/kubernetes/cluster.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import type { NodeFindings } from './examine-nodes.ts';
import { orRemoteError } from './or-remote-error.ts';
import type { Snapshot } from './snapshot.ts';

const CALL_CONCURRENCY = 10;
/** The kubelet's flag, and the same setting in its configuration file. */
const ASKS_FOR_CERTIFICATES = /rotate-server-certificates|serverTLSBootstrap/;

interface Trouble {
  readonly reason: string;
  readonly problem: string;
}

/** Approves the serving certificates that the pool's kubelets ask for. Says why, if some request stays pending. */
export async function approveCertificates(
  context: InvocationContext,
  { pool, machines }: Snapshot,
  { nodes }: NodeFindings,
): Promise<Trouble | undefined> {
  const joined = machines.filter((it) => registeredNodeOf(it) && !removalOf(it) && nodes.get(it.name) !== 'missing');
  if (!pool.settings.cluster || joined.length === 0) return undefined;

  const connection = await orRemoteError(context.remotes.cluster(pool.settings.cluster, clusterOfAny(joined)));
  if (connection instanceof RemoteError) return undefined;
  const requests = await orRemoteError(connection.cluster.pendingCertificateRequests());
  if (requests instanceof RemoteError) {
    // Without the list nobody knows whether there are requests, so only a pool that makes some complains.
    const { template } = await context.store.blueprints.get(pool.id, pool.revision.blueprint);
    return ASKS_FOR_CERTIFICATES.test(JSON.stringify(template)) ? troubleOf(context, requests) : undefined;
  }

  const byNode = new Map(joined.map((machine) => [registeredNodeOf(machine)?.name, machine]));
  const troubles = await pMap(
    requests,
    (request) => {
      const machine = byNode.get(request.node);
      return machine && review(context, connection.cluster, request, machine);
    },
    { concurrency: CALL_CONCURRENCY },
  );
  return troubles.find(Boolean);
}

async function review(
  context: InvocationContext,
  cluster: Cluster,
  request: CertificateRequest,
  machine: Machine,
): Promise<Trouble | undefined> {
  // A kubelet reports its Node's addresses itself, so only the cloud's word counts.
  const own = new Set(
    [request.node, ...(vmOf(machine)?.addresses ?? []).map(({ address }) => address)].map(canonicalHost),
  );
  const foreign = request.hosts?.find((host) => !own.has(canonicalHost(host)));
  if (!request.hosts || foreign !== undefined) {
    const problem = request.hosts
      ? `asks for ${JSON.stringify(foreign)}, which the cloud does not give as that machine's`
      : "asks for more than a kubelet's serving certificate";
    const message = context.remotes.redactor.redact(`Request ${request.name} of ${machine.name} ${problem}.`);
    return { reason: 'RequestRefused', problem: message };
  }
  const result = await orRemoteError(cluster.approveCertificate(request));
  return result instanceof RemoteError ? troubleOf(context, result) : undefined;
}

function troubleOf({ remotes }: InvocationContext, error: RemoteError): Trouble {
  const { kind, message } = remotes.faultOf(error);
  return { reason: kind, problem: message };
}

function canonicalHost(host: string): string {
  return ipaddr.IPv6.isValid(host) ? ipaddr.IPv6.parse(host).toString() : host.toLowerCase();
}
