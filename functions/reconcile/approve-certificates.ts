import ipaddr from 'ipaddr.js';
import pMap from 'p-map';
import { RemoteError } from '../../shared/domain/errors.ts';
import type { Machine } from '../../shared/domain/machine.ts';
import type { Condition } from '../../shared/domain/pool.ts';
import type { CertificateRequest, Cluster } from '../../shared/kubernetes/cluster.ts';
import type { Workbench } from '../../shared/remote/remotes.ts';
import type { NodeFindings } from './examine-nodes.ts';
import { orRemoteError } from './or-remote-error.ts';
import type { Snapshot } from './snapshot.ts';

const CALL_CONCURRENCY = 10;
/** The kubelet's flag, and the same setting in its configuration file. */
const ASKS_FOR_CERTIFICATES = /rotate-server-certificates|serverTLSBootstrap/;

type Trouble = Omit<Condition, 'type'>;

/** Approves the serving certificates that the pool's kubelets ask for. Says why, if some request stays pending. */
export async function approveCertificates(
  bench: Workbench,
  { pool, machines }: Snapshot,
  { nodes }: NodeFindings,
): Promise<Trouble | undefined> {
  const joined = machines.filter(({ name, node, removal }) => node && !removal && nodes.get(name) !== 'missing');
  if (!pool.settings.cluster || joined.length === 0) return undefined;

  const connection = await orRemoteError(bench.remotes.cluster(pool.settings.cluster, joined[0]?.cluster));
  if (connection instanceof RemoteError) return undefined;
  const requests = await orRemoteError(connection.cluster.pendingCertificateRequests());
  if (requests instanceof RemoteError) {
    // Without the list nobody knows whether there are requests, so only a pool that makes some complains.
    const { template } = await bench.store.blueprints.get(pool.id, pool.revision.blueprint);
    return ASKS_FOR_CERTIFICATES.test(JSON.stringify(template)) ? troubleOf(bench, requests) : undefined;
  }

  const byNode = new Map(joined.map((machine) => [machine.node?.name, machine]));
  const troubles = await pMap(
    requests,
    (request) => {
      const machine = byNode.get(request.node);
      return machine && review(bench, connection.cluster, request, machine);
    },
    { concurrency: CALL_CONCURRENCY },
  );
  return troubles.find(Boolean);
}

async function review(
  bench: Workbench,
  cluster: Cluster,
  request: CertificateRequest,
  machine: Machine,
): Promise<Trouble | undefined> {
  // A kubelet reports its Node's addresses itself, so only the cloud's word counts.
  const own = new Set([request.node, ...machine.addresses.map(({ address }) => address)].map(canonicalHost));
  const foreign = request.hosts?.find((host) => !own.has(canonicalHost(host)));
  if (!request.hosts || foreign !== undefined) {
    const problem = request.hosts
      ? `asks for ${JSON.stringify(foreign)}, which the cloud does not give as that machine's`
      : "asks for more than a kubelet's serving certificate";
    const message = bench.remotes.redactor.redact(`Request ${request.name} of ${machine.name} ${problem}.`);
    return { reason: 'RequestRefused', message };
  }
  const result = await orRemoteError(cluster.approveCertificate(request));
  return result instanceof RemoteError ? troubleOf(bench, result) : undefined;
}

function troubleOf({ remotes }: Workbench, error: RemoteError): Trouble {
  const { kind, message } = remotes.faultOf(error);
  return { reason: kind, message };
}

function canonicalHost(host: string): string {
  return ipaddr.IPv6.isValid(host) ? ipaddr.IPv6.parse(host).toString() : host.toLowerCase();
}
