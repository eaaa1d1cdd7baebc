import { stringify } from 'yaml';
import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import { jsonResponse } from '../simulated-server.ts';
import { CA_CERTIFICATE } from './ca-certificate.ts';
import { type ApiCall, type Endpoint, notFound } from './endpoint.ts';

export const CA_DATA = Buffer.from(CA_CERTIFICATE).toString('base64');

const reviewSchema = z.object({
  spec: z.object({
    resourceAttributes: z.object({ verb: z.string(), resource: z.string(), subresource: z.string().optional() }),
  }),
});

export const CLUSTER_ENDPOINTS: Endpoint[] = [
  {
    role: 'identify',
    method: 'GET',
    path: /^\/api\/v1\/namespaces\/kube-system$/,
    right: 'get namespaces',
    serve: ({ ledger }) =>
      jsonResponse(200, { kind: 'Namespace', metadata: { name: 'kube-system', uid: ledger.identity } }),
  },
  {
    role: 'getVersion',
    method: 'GET',
    path: /^\/version$/,
    serve: ({ settings }) =>
      jsonResponse(200, { major: '1', minor: settings.version.split('.')[1], gitVersion: settings.version }),
  },
  {
    role: 'getClusterInfo',
    method: 'GET',
    path: /^\/api\/v1\/namespaces\/kube-public\/configmaps\/cluster-info$/,
    right: 'get configmaps',
    serve: clusterInfo,
  },
  {
    role: 'reviewAccess',
    method: 'POST',
    path: /^\/apis\/authorization\.k8s\.io\/v1\/selfsubjectaccessreviews$/,
    serve: reviewAccess,
  },
];

function clusterInfo({ settings: { publishedServer: server } }: ApiCall): HttpResponse {
  if (server === undefined) return notFound('configmaps', 'cluster-info');
  const clusters = [{ name: '', cluster: { server, 'certificate-authority-data': CA_DATA } }];
  const data = { kubeconfig: stringify({ apiVersion: 'v1', kind: 'Config', clusters }) };
  return jsonResponse(200, { kind: 'ConfigMap', metadata: { name: 'cluster-info' }, data });
}

function reviewAccess({ body, settings }: ApiCall): HttpResponse {
  const { spec } = reviewSchema.parse(body);
  const { verb, resource, subresource } = spec.resourceAttributes;
  const allowed = !settings.deniedRights.includes(`${verb} ${resource}${subresource ? `/${subresource}` : ''}`);
  return jsonResponse(201, { kind: 'SelfSubjectAccessReview', spec, status: { allowed } });
}
