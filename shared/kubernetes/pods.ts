import * as z from 'zod';
import { SECOND } from '../domain/duration.ts';
import type { Api } from './api.ts';

/** How Karpenter's and cluster-autoscaler's users ask for a pod to be left alone. */
const DO_NOT_DISRUPT = {
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};

/** From the least critical up. No other class can have a priority as high as theirs. */
const CRITICAL_CLASSES = ['system-cluster-critical', 'system-node-critical'];

/** The disks that a pod can describe itself, with no claim, and that Kubernetes attaches through a CSI driver. */
const INLINE_DISKS = [
  'awsElasticBlockStore',
  'azureDisk',
  'cinder',
  'gcePersistentDisk',
  'portworxVolume',
  'vsphereVolume',
];

export interface Pod {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** A DaemonSet would put its pod straight back, and a mirror pod cannot be stopped through the API. */
  readonly kind: 'workload' | 'daemon' | 'mirror';
  /** 0 for an ordinary pod, 1 if it is critical to the cluster, and 2 if it is critical to its node. */
  readonly criticality: number;
  readonly createdAt: number;
  /** Its containers have ended for good. */
  readonly finished: boolean;
  /** How long it would get to stop. */
  readonly graceMs: number;
  /** It has been asked to stop, and was given `graceMs`, which ends at `dueAt`. */
  readonly termination: { readonly dueAt: number; readonly graceMs: number } | undefined;
  /** A replacement can get past the cordon, by tolerating it or because its controller names the node. */
  readonly mayReturn: boolean;
  /** The annotation with which it asks not to be disrupted. */
  readonly doNotDisrupt: string | undefined;
  readonly node: string | undefined;
  readonly labels: Readonly<Record<string, string>>;
  /** A controller will replace it. */
  readonly hasController: boolean;
  /** The names of its PersistentVolumeClaims. */
  readonly claims: readonly string[];
  readonly hasInlineDisk: boolean;
}

const time = z.iso.datetime({ offset: true }).transform((text) => Date.parse(text));

const volumeSchema = z.looseObject({
  name: z.string(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  ephemeral: z.object({}).optional(),
});

const tolerationSchema = z.object({ key: z.string().default(''), effect: z.string().default('') });

const wireSchema = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
    creationTimestamp: time.nullish(),
    deletionTimestamp: time.nullish(),
    deletionGracePeriodSeconds: z.number().default(0),
    labels: z.record(z.string(), z.string()).default({}),
    annotations: z.record(z.string(), z.string()).default({}),
    ownerReferences: z.array(z.object({ kind: z.string(), controller: z.boolean().optional() })).default([]),
  }),
  spec: z
    .object({
      nodeName: z.string().optional(),
      priorityClassName: z.string().default(''),
      terminationGracePeriodSeconds: z.number().default(30),
      volumes: z.array(volumeSchema).default([]),
      tolerations: z.array(tolerationSchema).default([]),
    })
    .prefault({}),
  status: z.object({ phase: z.string().optional() }).prefault({}),
});
const podSchema = wireSchema.transform(toPod);

export function podsOn(api: Api, nodeName: string): Promise<Pod[]> {
  const query = { fieldSelector: `spec.nodeName=${nodeName}` };
  return api.list({ action: `list the pods of node ${nodeName}`, path: '/api/v1/pods', query }, podSchema);
}

/** The pods that a drain would evict, on every node of the cluster, in one paged list. */
export async function evictablePods(api: Api): Promise<Pod[]> {
  const query = { fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' };
  const pods = await api.list({ action: 'list pods', path: '/api/v1/pods', query }, podSchema);
  return pods.filter(({ kind, finished, termination }) => kind === 'workload' && !finished && !termination);
}

function toPod({ metadata, spec, status }: z.infer<typeof wireSchema>): Pod {
  const { namespace, name, uid, annotations, deletionTimestamp: dueAt } = metadata;
  const owner = metadata.ownerReferences.find(({ controller }) => controller);
  const isMirror = 'kubernetes.io/config.mirror' in annotations;
  return {
    namespace,
    name,
    uid,
    kind: isMirror ? 'mirror' : owner?.kind === 'DaemonSet' ? 'daemon' : 'workload',
    criticality: CRITICAL_CLASSES.indexOf(spec.priorityClassName) + 1,
    createdAt: metadata.creationTimestamp ?? 0,
    finished: status.phase === 'Succeeded' || status.phase === 'Failed',
    graceMs: spec.terminationGracePeriodSeconds * SECOND,
    termination: dueAt ? { dueAt, graceMs: metadata.deletionGracePeriodSeconds * SECOND } : undefined,
    mayReturn: owner !== undefined || spec.tolerations.some(coversCordon),
    doNotDisrupt: Object.entries(DO_NOT_DISRUPT).find(([key, value]) => annotations[key] === value)?.[0],
    node: spec.nodeName,
    labels: metadata.labels,
    hasController: owner !== undefined,
    claims: spec.volumes.flatMap((volume) =>
      volume.ephemeral ? `${name}-${volume.name}` : (volume.persistentVolumeClaim?.claimName ?? []),
    ),
    hasInlineDisk: spec.volumes.some((volume) => INLINE_DISKS.some((type) => type in volume)),
  };
}

/** An empty key or effect stands for all. */
function coversCordon({ key, effect }: z.infer<typeof tolerationSchema>): boolean {
  return ['', 'node.kubernetes.io/unschedulable'].includes(key) && ['', 'NoSchedule'].includes(effect);
}
