import * as z from 'zod';
import { parseDocument } from '../domain/documents.ts';
import { InputError, RemoteError } from '../domain/errors.ts';
import { type Api, tolerate } from './api.ts';
import { bundleHash, certificatesIn, publicKeyHash } from './certificates.ts';
import type { JoinInfo } from './cluster.ts';
import { isOwnAddress } from './join/endpoint.ts';
import type { ClusterCredentials } from './kubeconfig.ts';

const clusterInfoSchema = z.object({
  kind: z.literal('ConfigMap'),
  data: z.object({ kubeconfig: z.string().optional() }).default({}),
});

const publishedSchema = z.object({
  server: z
    .url({ protocol: /^https?$/ })
    .optional()
    .catch(undefined),
  'certificate-authority-data': z.string().optional(),
});
type Published = z.infer<typeof publishedSchema>;

const publishedKubeconfigSchema = z.object({ clusters: z.array(z.object({ cluster: publishedSchema })) });

/** What the cluster publishes for its nodes comes first. The kubeconfig may lead through a tunnel or a proxy. */
export async function joinInfo(api: Api, { server, tls }: ClusterCredentials): Promise<JoinInfo> {
  const published = await readPublished(api);
  const encodedCa = published?.['certificate-authority-data'];
  const ca = encodedCa ? Buffer.from(encodedCa, 'base64').toString() : (tls.ca ?? '');
  const caCertHashes = certificatesIn(ca).map(publicKeyHash);
  if (caCertHashes.length === 0) {
    const advice = "add the cluster's certificate-authority-data to the kubeconfig";
    throw new RemoteError('Invalid', `cluster: kube-public/cluster-info gives no CA for nodes to trust; ${advice}`);
  }
  const preferred = endpointOf(published?.server ?? server);
  const apiServerEndpoint = isOwnAddress(preferred) ? endpointOf(server) : preferred;
  return { apiServerEndpoint, caCertHashes, caBundleHash: bundleHash(ca) };
}

function endpointOf(url: string): string {
  const { hostname, port, protocol } = new URL(url);
  return `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
}

/** Undefined where there is none to read, as on k3s and RKE2. */
async function readPublished(api: Api): Promise<Published | undefined> {
  const path = '/api/v1/namespaces/kube-public/configmaps/cluster-info';
  const info = await api
    .call({ action: 'read kube-public/cluster-info', path }, clusterInfoSchema)
    .catch(tolerate('NotFound', 'Forbidden'));
  if (!info?.data.kubeconfig) return undefined;
  try {
    return publishedKubeconfigSchema.safeParse(parseDocument(info.data.kubeconfig)).data?.clusters[0]?.cluster;
  } catch (cause) {
    if (!(cause instanceof InputError)) throw cause;
    throw new RemoteError('Invalid', `cluster: the kubeconfig in kube-public/cluster-info: ${cause.message}`, {
      cause,
    });
  }
}
