import pMap from 'p-map';
import * as z from 'zod';
import type { Memory } from '../http/memory.ts';
import type { Api } from './api.ts';
import { type Pod, podsOn } from './pods.ts';

/** The server cannot select attachments by node, so nodes that drain together share one list. */
const LIST_LIFETIME_MS = 2_000;

const attachmentSchema = z
  .object({
    metadata: z.object({ name: z.string() }),
    spec: z.object({ nodeName: z.string(), source: z.object({ persistentVolumeName: z.string().optional() }) }),
  })
  .transform(({ metadata, spec }) => ({
    node: spec.nodeName,
    volume: spec.source.persistentVolumeName ?? metadata.name,
    isInline: spec.source.persistentVolumeName === undefined,
  }));

const claimSchema = z.object({ spec: z.object({ volumeName: z.string().optional() }) });

export async function attachedVolumes(api: Api, memory: Memory, nodeName: string): Promise<string[]> {
  const request = { action: 'list volume attachments', path: '/apis/storage.k8s.io/v1/volumeattachments' };
  const attachments = await memory.recall(
    'volume-attachments',
    () => api.list(request, attachmentSchema),
    () => LIST_LIFETIME_MS,
  );
  const attached = attachments.filter(({ node }) => node === nodeName);
  if (attached.length === 0) return [];

  const remaining = (await podsOn(api, nodeName)).filter(({ finished }) => !finished);
  const inUse = await volumesOf(api, remaining);
  // An inline disk's attachment has no name by which to tell whose it is.
  const usesInlineDisks = remaining.some(({ hasInlineDisk }) => hasInlineDisk);
  return attached
    .filter(({ volume, isInline }) => (isInline ? !usesInlineDisks : !inUse.includes(volume)))
    .map(({ volume }) => volume);
}

function volumesOf(api: Api, pods: readonly Pod[]): Promise<(string | undefined)[]> {
  const claims = pods.flatMap(({ namespace, claims }) => claims.map((name) => ({ namespace, name })));

  const volumeOf = async ({ namespace, name }: (typeof claims)[number]): Promise<string | undefined> => {
    const path = `/api/v1/namespaces/${namespace}/persistentvolumeclaims/${encodeURIComponent(name)}`;
    return (await api.find({ action: `read volume claim ${namespace}/${name}`, path }, claimSchema))?.spec.volumeName;
  };
  return pMap(claims, volumeOf, { concurrency: 4 });
}
