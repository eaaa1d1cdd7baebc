import pMap from 'p-map';
import * as z from 'zod';
import type { Api } from './api.ts';
import { SERVING_SIGNER } from './serving-certificates.ts';

export interface Right {
  readonly verb: string;
  readonly group?: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** All that Poolwright does in a cluster. examples/rbac.yaml grants exactly this. */
export const NEEDED_RIGHTS: readonly Right[] = [
  { verb: 'get', resource: 'namespaces', name: 'kube-system' },
  ...['get', 'list', 'patch', 'delete'].map((verb) => ({ verb, resource: 'nodes' })),
  { verb: 'list', resource: 'pods' },
  { verb: 'create', resource: 'pods', subresource: 'eviction' },
  { verb: 'list', group: 'policy', resource: 'poddisruptionbudgets' },
  { verb: 'get', resource: 'persistentvolumeclaims' },
  { verb: 'list', group: 'storage.k8s.io', resource: 'volumeattachments' },
  ...['create', 'get', 'patch', 'delete'].map((verb) => ({ verb, resource: 'secrets', namespace: 'kube-system' })),
  { verb: 'get', resource: 'configmaps', namespace: 'kube-public', name: 'cluster-info' },
  { verb: 'list', group: 'certificates.k8s.io', resource: 'certificatesigningrequests' },
  { verb: 'patch', group: 'certificates.k8s.io', resource: 'certificatesigningrequests', subresource: 'approval' },
  { verb: 'approve', group: 'certificates.k8s.io', resource: 'signers', name: SERVING_SIGNER },
];

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

export async function missingRights(api: Api): Promise<string[]> {
  const allowed = await pMap(NEEDED_RIGHTS, (right) => isAllowed(api, right), { concurrency: 4 });
  return NEEDED_RIGHTS.filter((_, index) => !allowed[index]).map(describe);
}

async function isAllowed(api: Api, resourceAttributes: Right): Promise<boolean> {
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  const body = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } };
  return (await api.call({ action: 'check its rights', method: 'POST', path, body }, reviewSchema)).status.allowed;
}

function describe({ verb, resource, subresource, name, namespace }: Right): string {
  const target = [resource, subresource ?? name].filter(Boolean).join('/');
  return `${verb} ${target}${namespace ? ` in ${namespace}` : ''}`;
}
