import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import { jsonResponse } from '../simulated-server.ts';
import {
  type ApiCall,
  conflictWith,
  deleteOptionsSchema,
  type Endpoint,
  failure,
  guardSchema,
  mapPatchSchema,
  mergeMap,
  metadataOf,
  notFound,
  page,
  success,
  timestamp,
  unlessEmpty,
} from './endpoint.ts';
import { hasStartupTaint, type LedgerNode } from './ledger.ts';

const NODE = /^\/api\/v1\/nodes\/(?<name>[^/]+)$/;
const LABEL_VALUE = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/;

const taintSchema = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
  timeAdded: z.string().optional(),
});

const patchSchema = z.object({
  metadata: guardSchema.extend({ labels: mapPatchSchema, annotations: mapPatchSchema }).prefault({}),
  spec: z
    .object({ providerID: z.string(), unschedulable: z.boolean(), taints: z.array(taintSchema) })
    .partial()
    .default({}),
});

export const NODE_ENDPOINTS: Endpoint[] = [
  { role: 'listNodes', method: 'GET', path: /^\/api\/v1\/nodes$/, right: 'list nodes', serve: listNodes },
  { role: 'getNode', method: 'GET', path: NODE, right: 'get nodes', serve: onNode(show) },
  { role: 'patchNode', method: 'PATCH', path: NODE, right: 'patch nodes', serve: onNode(patchNode) },
  { role: 'deleteNode', method: 'DELETE', path: NODE, right: 'delete nodes', serve: onNode(deleteNode) },
];

function onNode(serve: (node: LedgerNode, call: ApiCall) => HttpResponse): Endpoint['serve'] {
  return (call) => {
    const node = call.ledger.node(call.name);
    return node ? serve(node, call) : notFound('nodes', call.name);
  };
}

function listNodes(call: ApiCall): HttpResponse {
  const requirements = (call.query.get('labelSelector') ?? '').split(',').filter(Boolean).map(parseRequirement);
  const nodes = call.ledger.nodes.filter(({ labels }) => requirements.every((holds) => holds(labels)));
  return page(
    call,
    'NodeList',
    nodes.map((node) => [node.name, node]),
    render,
  );
}

/** `key`, `!key`, `key=value` or `key!=value`. */
function parseRequirement(text: string): (labels: Record<string, string>) => boolean {
  const [key = '', value] = text.replace(/^!/, '').split(/!=|==?/);
  const isNegated = text.includes('!');
  return (labels) => (value === undefined ? key in labels : labels[key] === value) !== isNegated;
}

function patchNode(node: LedgerNode, { ledger, body }: ApiCall): HttpResponse {
  const { metadata, spec } = patchSchema.parse(body);
  const conflict = conflictWith(node, metadata);
  if (conflict) return conflict;

  const {
    taints = node.taints,
    unschedulable: cordoned = node.cordoned,
    providerID: providerId = node.providerId,
  } = spec;
  const labels = mergeMap(node.labels, metadata.labels);
  const invalid = (problem: string): HttpResponse =>
    failure(422, 'Invalid', `Node "${node.name}" is invalid: ${problem}`);
  if (!Object.values(labels).every((value) => LABEL_VALUE.test(value))) return invalid('a label has a bad value');
  if (node.providerId && providerId !== node.providerId) {
    return invalid('spec.providerID: Forbidden: node updates may not change providerID except from "" to valid');
  }
  if (new Set(taints.map(({ key, effect }) => `${key}:${effect}`)).size < taints.length) {
    return invalid('taints must be unique by key and effect pair');
  }

  ledger.nodeStore.update(node, {
    providerId,
    labels,
    annotations: mergeMap(node.annotations, metadata.annotations),
    taints: taints.map(({ value, ...taint }) => (value ? { ...taint, value } : taint)),
    cordoned,
    ...(hasStartupTaint(node) && !hasStartupTaint({ taints }) && { untaintedAt: Date.now() }),
    ...(cordoned && !node.cordoned && { cordonedAt: Date.now() }),
  });
  return show(node);
}

function deleteNode(node: LedgerNode, { ledger, body }: ApiCall): HttpResponse {
  const conflict = conflictWith(node, deleteOptionsSchema.parse(body).preconditions);
  if (!conflict) ledger.nodeStore.remove(node);
  return conflict ?? success(200);
}

function show(node: LedgerNode): HttpResponse {
  return jsonResponse(200, { kind: 'Node', apiVersion: 'v1', ...render(node) });
}

function render(node: LedgerNode): object {
  const conditions = Object.entries(node.conditions).map(([type, { status, changedAt }]) => ({
    type,
    status,
    lastTransitionTime: timestamp(changedAt),
  }));
  return {
    metadata: { ...metadataOf(node), labels: unlessEmpty(node.labels), annotations: unlessEmpty(node.annotations) },
    spec: { providerID: node.providerId, unschedulable: node.cordoned || undefined, taints: unlessEmpty(node.taints) },
    status: {
      conditions: unlessEmpty(conditions),
      allocatable: { pods: String(node.maxPods) },
      nodeInfo: { kubeletVersion: node.kubeletVersion },
    },
  };
}
