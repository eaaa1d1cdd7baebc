import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import { jsonResponse } from '../simulated-server.ts';
import type { ClusterEntry, ClusterLedger } from './ledger.ts';
import type { Workloads } from './workloads.ts';

export type ClusterRole =
  | 'identify'
  | 'getClusterInfo'
  | 'getVersion'
  | 'listBudgets'
  | 'reviewAccess'
  | 'getNode'
  | 'listNodes'
  | 'patchNode'
  | 'deleteNode'
  | 'createToken'
  | 'getToken'
  | 'patchToken'
  | 'deleteToken'
  | 'listPods'
  | 'evict'
  | 'listAttachments'
  | 'getClaim'
  | 'listCertificateRequests'
  | 'approveCertificate'
  | 'unknown';

export interface ApiCall {
  readonly ledger: ClusterLedger;
  readonly workloads: Workloads;
  readonly settings: {
    readonly pageSize: number;
    readonly deniedRights: readonly string[];
    readonly publishedServer: string | undefined;
    readonly version: string;
  };
  /** From the path. */
  readonly name: string;
  readonly namespace: string;
  readonly query: URLSearchParams;
  readonly body: unknown;
}

export interface Endpoint {
  readonly role: ClusterRole;
  readonly method: string;
  /** Its groups are `name` and `namespace`. */
  readonly path: RegExp;
  /** What RBAC must allow, such as `patch nodes`. */
  readonly right?: string;
  serve(call: ApiCall): HttpResponse;
}

export function failure(code: number, reason: string | undefined, message: string, details: object = {}): HttpResponse {
  return jsonResponse(code, { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason, message, details, code });
}

export function success(code: number): HttpResponse {
  return jsonResponse(code, { kind: 'Status', apiVersion: 'v1', status: 'Success', code });
}

export function notFound(kind: string, name: string): HttpResponse {
  return failure(404, 'NotFound', `${kind} "${name}" not found`, { name, kind });
}

export const guardSchema = z.object({ uid: z.string().optional(), resourceVersion: z.string().optional() });
export const deleteOptionsSchema = z.object({ preconditions: guardSchema.default({}) }).default({ preconditions: {} });

/** The refusal of a write whose guard no longer matches. */
export function conflictWith(entry: ClusterEntry, guard: z.infer<typeof guardSchema>): HttpResponse | undefined {
  const { uid = entry.uid, resourceVersion = String(entry.resourceVersion) } = guard;
  if (uid === entry.uid && resourceVersion === String(entry.resourceVersion)) return undefined;
  return failure(409, 'Conflict', `Operation cannot be fulfilled on "${entry.name}": the object has been modified`);
}

export const mapPatchSchema = z.record(z.string(), z.string().nullable()).default({});

export function mergeMap(map: Record<string, string>, patch: Record<string, string | null>): Record<string, string> {
  const entries = Object.entries({ ...map, ...patch });
  return Object.fromEntries(entries.flatMap(([key, value]) => (value === null ? [] : [[key, value]])));
}

/** One page, in the order of the items' keys, as etcd gives them. */
export function page<Item>(
  { query, settings, ledger }: ApiCall,
  kind: string,
  items: [key: string, item: Item][],
  render: (item: Item) => object,
): HttpResponse {
  const start = Buffer.from(query.get('continue') ?? '', 'base64url').toString();
  const rest = items.filter(([key]) => key > start).sort(([a], [b]) => (a < b ? -1 : 1));
  const shown = rest.slice(0, Math.min(Number(query.get('limit')) || Infinity, settings.pageSize));
  const last = rest.length > shown.length ? shown.at(-1)?.[0] : undefined;
  return jsonResponse(200, {
    kind,
    metadata: {
      resourceVersion: String(ledger.resourceVersion),
      continue: last && Buffer.from(last).toString('base64url'),
    },
    items: shown.map(([, item]) => render(item)),
  });
}

export function metadataOf({ name, uid, resourceVersion, createdAt }: ClusterEntry): object {
  return { name, uid, resourceVersion: String(resourceVersion), creationTimestamp: timestamp(createdAt) };
}

/** Kubernetes keeps whole seconds. */
export function timestamp(at: number): string {
  return new Date(at).toISOString().replace(/\.\d+/, '');
}

/** Kubernetes leaves an empty list or mapping out. */
export function unlessEmpty<Value extends object>(value: Value): Value | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}
