import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import { jsonResponse } from '../simulated-server.ts';
import {
  type ApiCall,
  conflictWith,
  deleteOptionsSchema,
  type Endpoint,
  failure,
  metadataOf,
  notFound,
  page,
  success,
  timestamp,
} from './endpoint.ts';
import { keyOf, type LedgerPod } from './ledger.ts';
import type { AdmissionPolicy } from './workloads.ts';

const PRIORITIES = { 'system-cluster-critical': 2_000_000_000, 'system-node-critical': 2_000_001_000 };

const evictionSchema = z.object({
  kind: z.literal('Eviction'),
  metadata: z.object({ name: z.string() }),
  deleteOptions: deleteOptionsSchema,
});

export const POD_ENDPOINTS: Endpoint[] = [
  { role: 'listPods', method: 'GET', path: /^\/api\/v1\/pods$/, right: 'list pods', serve: listPods },
  {
    role: 'evict',
    method: 'POST',
    path: /^\/api\/v1\/namespaces\/(?<namespace>[^/]+)\/pods\/(?<name>[^/]+)\/eviction$/,
    right: 'create pods/eviction',
    serve: evict,
  },
  {
    role: 'listBudgets',
    method: 'GET',
    path: /^\/apis\/policy\/v1\/poddisruptionbudgets$/,
    right: 'list poddisruptionbudgets',
    serve: listBudgets,
  },
  {
    role: 'listAttachments',
    method: 'GET',
    path: /^\/apis\/storage\.k8s\.io\/v1\/volumeattachments$/,
    right: 'list volumeattachments',
    serve: listAttachments,
  },
  {
    role: 'getClaim',
    method: 'GET',
    path: /^\/api\/v1\/namespaces\/(?<namespace>[^/]+)\/persistentvolumeclaims\/(?<name>[^/]+)$/,
    right: 'get persistentvolumeclaims',
    serve: getClaim,
  },
];

function listPods(call: ApiCall): HttpResponse {
  const node = /^spec\.nodeName=(.+)$/.exec(call.query.get('fieldSelector') ?? '')?.[1];
  const pods = node === undefined ? call.ledger.pods : call.workloads.podsOn(node);
  return page(
    call,
    'PodList',
    pods.map((pod) => [keyOf(pod), pod]),
    render,
  );
}

function evict({ ledger, workloads, namespace, name, body }: ApiCall): HttpResponse {
  const { metadata, deleteOptions } = evictionSchema.parse(body);
  if (metadata.name !== name) return failure(400, 'BadRequest', 'name in URL does not match name in Eviction object');
  const pod = ledger.podStore.get(`${namespace}/${name}`);
  if (!pod) return notFound('pods', name);
  const conflict = conflictWith(pod, deleteOptions.preconditions);
  if (conflict) return conflict;

  const policy = workloads.admitEviction(pod);
  if (policy) return denial(policy);

  const [budget, another] = workloads.evict(pod);
  if (!budget) return success(201);
  if (another) {
    const message = 'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.';
    return failure(500, undefined, message);
  }
  const counts = `needs ${budget.minAvailable} healthy pods and has ${workloads.healthyPods(budget)} currently`;
  return failure(429, 'TooManyRequests', "Cannot evict pod as it would violate the pod's disruption budget.", {
    causes: [{ reason: 'DisruptionBudget', message: `The disruption budget ${budget.name} ${counts}` }],
  });
}

function denial({ name, pod, message, reason }: AdmissionPolicy): HttpResponse {
  const verdict = `ValidatingAdmissionPolicy '${name}' with binding '${name}' denied request: ${message}`;
  const details = { name: pod, kind: 'pods', causes: [{ message: verdict }] };
  return failure(reason === 'Invalid' ? 422 : 403, reason, `pods "${pod}" is forbidden: ${verdict}`, details);
}

function listBudgets(call: ApiCall): HttpResponse {
  const { workloads } = call;
  return page(
    call,
    'PodDisruptionBudgetList',
    workloads.budgets.map((it) => [`${it.namespace}/${it.name}`, it]),
    (budget) => ({
      metadata: { namespace: budget.namespace, name: budget.name },
      spec: { minAvailable: budget.minAvailable, selector: { matchLabels: { app: budget.app } } },
      status: { disruptionsAllowed: Math.max(0, workloads.healthyPods(budget) - budget.minAvailable) },
    }),
  );
}

function listAttachments(call: ApiCall): HttpResponse {
  const attachments = [...call.workloads.attachments].map((it) => ({ ...it, name: `csi-${it.volume}-${it.node}` }));
  return page(
    call,
    'VolumeAttachmentList',
    attachments.map((it) => [it.name, it]),
    ({ name, node, volume, isInline }) => ({
      metadata: { name },
      spec: {
        attacher: 'csi.example.com',
        nodeName: node,
        source: isInline ? { inlineVolumeSpec: { csi: { volumeHandle: volume } } } : { persistentVolumeName: volume },
      },
      status: { attached: true },
    }),
  );
}

function getClaim({ ledger, namespace, name }: ApiCall): HttpResponse {
  const pod = ledger.pods.find((it) => it.namespace === namespace && it.volume && claimOf(it) === name);
  if (!pod) return notFound('persistentvolumeclaims', name);
  const spec = { volumeName: pod.volume };
  return jsonResponse(200, { kind: 'PersistentVolumeClaim', apiVersion: 'v1', metadata: { name, namespace }, spec });
}

function claimOf({ name }: LedgerPod): string {
  return `data-${name}`;
}

function sourceOf(pod: LedgerPod): object {
  return pod.inlineVolume
    ? { cinder: { volumeID: pod.volume } }
    : { persistentVolumeClaim: { claimName: claimOf(pod) } };
}

/** The timestamp is the end of the grace period, and the kubelet's last delete cuts that period to zero. */
function deletionOf({ terminatingSince, stoppedAt, graceSeconds }: LedgerPod): object {
  const since = terminatingSince ?? stoppedAt;
  if (since === undefined) return {};
  const seconds = stoppedAt === undefined ? graceSeconds : 0;
  return { deletionTimestamp: timestamp(since + seconds * 1000), deletionGracePeriodSeconds: seconds };
}

function render(pod: LedgerPod): object {
  const { namespace, app, owner, node, priorityClass, volume } = pod;
  return {
    metadata: {
      ...metadataOf(pod),
      namespace,
      labels: { app },
      annotations: owner === 'Node' ? { 'kubernetes.io/config.mirror': pod.uid } : pod.annotations,
      ownerReferences: owner && [{ kind: owner, name: owner === 'Node' ? node : app, controller: true }],
      finalizers: pod.hasFinalizer ? ['example.com/hold'] : undefined,
      ...deletionOf(pod),
    },
    spec: {
      nodeName: node,
      tolerations: pod.toleratesAll ? [{ operator: 'Exists' }] : undefined,
      priorityClassName: priorityClass,
      priority: priorityClass ? PRIORITIES[priorityClass] : 0,
      terminationGracePeriodSeconds: pod.graceSeconds,
      volumes: volume && [{ name: 'data', ...sourceOf(pod) }],
    },
    status: { phase: pod.finished ? 'Succeeded' : node === undefined ? 'Pending' : 'Running' },
  };
}
