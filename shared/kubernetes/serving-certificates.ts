import * as z from 'zod';
import { lazy } from '../domain/lazy.ts';
import { type Api, anyObject, tolerate } from './api.ts';
import type { CertificateRequest } from './cluster.ts';

export const SERVING_SIGNER = 'kubernetes.io/kubelet-serving';

const PATH = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
const NODE_USER = 'system:node:';
const SERVING_USAGES = ['digital signature', 'key encipherment', 'server auth'];

// Most clusters never have a pending request, and their functions need not load an ASN.1 parser.
const loadParser = lazy(() => import('./pkcs10.ts'));

const requestSchema = z.object({
  metadata: z.object({ name: z.string(), uid: z.string(), resourceVersion: z.string() }),
  spec: z.object({
    request: z.base64(),
    username: z.string().default(''),
    groups: z.array(z.string()).default([]),
    usages: z.array(z.string()).default([]),
  }),
  status: z.object({ conditions: z.array(z.unknown()).default([]) }).prefault({}),
});
type WireRequest = z.infer<typeof requestSchema>;

export async function pendingCertificateRequests(api: Api): Promise<CertificateRequest[]> {
  const query = { fieldSelector: `spec.signerName=${SERVING_SIGNER}` };
  const all = await api.list({ action: 'list certificate requests', path: PATH, query }, requestSchema);
  const pending = all.filter(
    ({ spec, status }) =>
      status.conditions.length === 0 && spec.username.startsWith(NODE_USER) && spec.groups.includes('system:nodes'),
  );
  return Promise.all(
    pending.map(async ({ metadata, spec }) => ({
      ...metadata,
      node: spec.username.slice(NODE_USER.length),
      hosts: await hostsIn(spec),
    })),
  );
}

export async function approveCertificate(api: Api, { name, uid, resourceVersion }: CertificateRequest): Promise<void> {
  const approval = {
    type: 'Approved',
    status: 'True',
    reason: 'PoolwrightApproved',
    message: "Every name and address in it belongs to the node's own machine.",
  };
  // The guard spares a request that someone has denied, or replaced with another, since it was checked.
  const body = { metadata: { uid, resourceVersion }, status: { conditions: [approval] } };
  const path = `${PATH}/${encodeURIComponent(name)}/approval`;
  await api
    .call({ action: `approve certificate request ${name}`, method: 'PATCH', path, body }, anyObject)
    .catch(tolerate('Conflict', 'NotFound'));
}

async function hostsIn({ request, username, usages }: WireRequest['spec']): Promise<string[] | undefined> {
  const asked = (await loadParser()).parsePkcs10(Buffer.from(request, 'base64').toString());
  const isServingCertificate =
    asked?.commonName === username &&
    asked.organization === 'system:nodes' &&
    usages.every((usage) => SERVING_USAGES.includes(usage));
  return isServingCertificate ? asked.hosts : undefined;
}
