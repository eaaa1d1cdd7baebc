import { stringify } from 'yaml';
import * as z from 'zod';
import type { HttpRequest, HttpResponse } from '../../../shared/http/transport.ts';
import { randomHex } from '../simulated-cloud.ts';
import { type Route, type ServerSettings, SimulatedServer } from '../simulated-server.ts';
import { CERTIFICATE_ENDPOINTS } from './certificate-endpoints.ts';
import { CA_DATA, CLUSTER_ENDPOINTS } from './cluster-endpoints.ts';
import { type ClusterRole, type Endpoint, failure } from './endpoint.ts';
import {
  ClusterLedger,
  type ConditionStatus,
  type LedgerCertificateRequest,
  type LedgerNode,
  type LedgerPod,
  type NodeTaint,
} from './ledger.ts';
import { NODE_ENDPOINTS } from './node-endpoints.ts';
import { POD_ENDPOINTS } from './pod-endpoints.ts';
import { acceptsToken, TOKEN_ENDPOINTS } from './token-endpoints.ts';
import { type AdmissionPolicy, type Budget, type PodRequest, type WorkloadSettings, Workloads } from './workloads.ts';

export interface ClusterSettings extends ServerSettings, WorkloadSettings {
  /** The most items on one page of a list, if fewer than the caller asks for. */
  pageSize: number;
  /** Such as `patch nodes` or `create pods/eviction`. */
  deniedRights: readonly string[];
  /** The address in kube-public/cluster-info. Undefined for a cluster without that ConfigMap, such as k3s. */
  publishedServer: string | undefined;
  /** The API server's, and by default each kubelet's. */
  version: string;
}

const DEFAULT_SETTINGS: ClusterSettings = {
  callMs: 0,
  callsPerSecond: undefined,
  pageSize: Infinity,
  deniedRights: [],
  publishedServer: 'https://control-plane.test:6443',
  version: 'v1.34.1',
  terminationSeconds: 5,
  detachSeconds: 5,
};

const ENDPOINTS = [
  ...NODE_ENDPOINTS,
  ...TOKEN_ENDPOINTS,
  ...POD_ENDPOINTS,
  ...CERTIFICATE_ENDPOINTS,
  ...CLUSTER_ENDPOINTS,
];
const TOKEN = 'simulated-service-account-token';
const TOKEN_ELSEWHERE = 'simulated-token-for-another-cluster';
const NOT_READY_TAINTS = { False: 'node.kubernetes.io/not-ready', Unknown: 'node.kubernetes.io/unreachable' };

const REASONS: Record<number, string> = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  409: 'Conflict',
  410: 'Expired',
  422: 'Invalid',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
  504: 'Timeout',
};

export type NodeRequest = { readonly name: string; readonly ready?: ConditionStatus } & Partial<
  Pick<LedgerNode, 'providerId' | 'labels' | 'taints' | 'vmId' | 'maxPods' | 'kubeletVersion'>
>;

export type CertificateRequest = { readonly node: string; readonly altNames: readonly string[] } & Partial<
  Pick<LedgerCertificateRequest, 'username' | 'commonName'>
>;

/** A Kubernetes API server, with as much of its controllers as joining and draining meet. */
export class ClusterSimulator extends SimulatedServer<ClusterRole, ClusterSettings> {
  readonly ledger = new ClusterLedger();
  readonly #workloads = new Workloads(this.ledger, this.settings);
  readonly #clusters = new Map([[`Bearer ${TOKEN}`, { ledger: this.ledger, workloads: this.#workloads }]]);

  constructor(settings: Partial<ClusterSettings> = {}) {
    super({ ...DEFAULT_SETTINGS, ...settings });
    const ledger = new ClusterLedger();
    this.#clusters.set(`Bearer ${TOKEN_ELSEWHERE}`, { ledger, workloads: new Workloads(ledger, this.settings) });
  }

  /** With `elsewhere`, a kubeconfig that is valid for another, empty cluster. */
  credentials(url: string, { elsewhere = false } = {}): string {
    const name = 'simulated';
    const allowHttp = url.startsWith('http:') || undefined;
    return stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server: url, 'certificate-authority-data': CA_DATA, allowHttp } }],
      users: [{ name, user: { token: elsewhere ? TOKEN_ELSEWHERE : TOKEN } }],
    });
  }

  acceptsToken(bootstrapToken: string): boolean {
    return acceptsToken(this.ledger, bootstrapToken);
  }

  /** Adds a Node as a kubelet does, by default not yet Ready. */
  registerNode({
    name,
    providerId,
    labels,
    taints = [],
    vmId,
    maxPods = 110,
    kubeletVersion = this.settings.version,
    ready = 'False',
  }: NodeRequest): LedgerNode {
    return this.ledger.nodeStore.add({
      kind: 'node',
      name,
      planted: vmId === undefined,
      vmId,
      registeredAt: Date.now(),
      providerId,
      labels: { 'kubernetes.io/hostname': name, ...labels },
      annotations: {},
      taints: withReadiness(taints, ready),
      conditions: { Ready: { status: ready, changedAt: Date.now() } },
      cordoned: false,
      maxPods,
      kubeletVersion,
    });
  }

  /** Adds a Node that a machine of the past left behind. */
  plantNode(request: NodeRequest): LedgerNode {
    return this.registerNode({ ready: 'Unknown', ...request });
  }

  /** Such as `{ Ready: 'Unknown' }`, which also brings the lifecycle controller's taint. */
  setConditions(name: string, statuses: Record<string, ConditionStatus>): void {
    const node = this.#node(name);
    const conditions = { ...node.conditions };
    for (const [type, status] of Object.entries(statuses)) {
      if (conditions[type]?.status !== status) conditions[type] = { status, changedAt: Date.now() };
    }
    const taints = statuses.Ready ? withReadiness(node.taints, statuses.Ready) : node.taints;
    this.ledger.nodeStore.update(node, { conditions, taints });
  }

  /** Writes a taint as another controller would. */
  addTaint(name: string, taint: NodeTaint): void {
    const node = this.#node(name);
    const others = node.taints.filter(({ key, effect }) => key !== taint.key || effect !== taint.effect);
    this.ledger.nodeStore.update(node, { taints: [...others, taint] });
  }

  removeTaint(name: string, key: string): void {
    const node = this.#node(name);
    this.ledger.nodeStore.update(node, { taints: node.taints.filter((taint) => taint.key !== key) });
  }

  /** Asks for a serving certificate, by default as the kubelet of `node` would. */
  requestCertificate({ node, ...request }: CertificateRequest): LedgerCertificateRequest {
    const user = `system:node:${node}`;
    const name = `csr-${randomHex(8)}`;
    const fields = { name, username: user, commonName: user, ...request };
    return this.ledger.certificateRequestStore.add({ kind: 'certificateRequest', ...fields });
  }

  /** Deletes a Node as someone else would. */
  removeNode(name: string): void {
    this.ledger.nodeStore.remove(this.#node(name));
  }

  addPod(request: PodRequest): LedgerPod {
    return this.#workloads.addPod(request);
  }

  /** Ends a pod at once, whether or not it was evicted. */
  removePod(name: string, namespace = 'default'): void {
    this.#workloads.removePod(this.#pod(name, namespace));
  }

  /** Deletes a pod gracefully, as the garbage collector or a person would. */
  deletePod(name: string, namespace = 'default'): void {
    this.#workloads.deletePod(this.#pod(name, namespace));
  }

  /** Lets a pod's containers end, while the object stays. */
  endContainers(name: string, namespace = 'default'): void {
    this.ledger.podStore.update(this.#pod(name, namespace), { finished: true });
  }

  addAdmissionPolicy(policy: AdmissionPolicy): void {
    this.#workloads.policies.push(policy);
  }

  /** It covers the pods whose `app` it names, by default its own name. */
  addBudget(budget: Pick<Budget, 'name' | 'minAvailable'> & Partial<Budget>): void {
    this.#workloads.budgets.push({ namespace: 'default', app: budget.name, ...budget });
  }

  changeBudget(name: string, { minAvailable }: Pick<Budget, 'minAvailable'>): void {
    const budget = this.#workloads.budgets.find((it) => it.name === name);
    if (!budget) throw new Error(`no budget ${name}`);
    budget.minAvailable = minAvailable;
  }

  protected route(request: HttpRequest): Route<ClusterRole> {
    const url = new URL(request.url);
    const endpoint = ENDPOINTS.find(({ method, path }) => method === request.method && path.test(url.pathname));
    const role = endpoint?.role ?? 'unknown';
    return { operation: role, role, run: () => dated(this.#serve(endpoint, url, request)) };
  }

  /** An API server does not deny what it holds, so a planned 404 is a proxy's, as a 502 is. */
  protected refusal(_route: Route<ClusterRole>, status: number): HttpResponse {
    const reason = REASONS[status];
    if (!reason) return { status, headers: { 'content-type': 'text/plain' }, body: `the proxy says ${status}` };
    const response = failure(status, reason, `simulated failure: ${reason}`);
    return status === 429 ? { ...response, headers: { ...response.headers, 'retry-after': '1' } } : response;
  }

  #serve(endpoint: Endpoint | undefined, url: URL, { method, headers, body }: HttpRequest): HttpResponse {
    const cluster = this.#clusters.get(headers.authorization ?? '');
    if (!cluster) return failure(401, 'Unauthorized', 'Unauthorized');
    if (!endpoint) return failure(404, 'NotFound', 'the server could not find the requested resource');
    if (endpoint.right && this.settings.deniedRights.includes(endpoint.right)) {
      const [verb, resource] = endpoint.right.split(' ');
      return failure(403, 'Forbidden', `forbidden: User "poolwright" cannot ${verb} resource "${resource}"`);
    }
    if (method === 'PATCH' && headers['content-type'] !== 'application/merge-patch+json') {
      return failure(415, 'UnsupportedMediaType', 'this simulator takes merge patches only');
    }

    const { name = '', namespace = '' } = endpoint.path.exec(url.pathname)?.groups ?? {};
    const call = { ...cluster, settings: this.settings, name, namespace, query: url.searchParams };
    try {
      return endpoint.serve({ ...call, body: body ? JSON.parse(body) : undefined });
    } catch (error) {
      if (!(error instanceof z.ZodError || error instanceof SyntaxError)) throw error;
      return failure(400, 'BadRequest', error.message);
    }
  }

  #pod(name: string, namespace: string): LedgerPod {
    const pod = this.ledger.podStore.get(`${namespace}/${name}`);
    if (!pod) throw new Error(`no pod ${namespace}/${name}`);
    return pod;
  }

  #node(name: string): LedgerNode {
    const node = this.ledger.node(name);
    if (!node) throw new Error(`no node ${name}`);
    return node;
  }
}

function dated(response: HttpResponse): HttpResponse {
  return { ...response, headers: { ...response.headers, date: new Date(Date.now()).toUTCString() } };
}

function withReadiness(taints: readonly NodeTaint[], ready: ConditionStatus): NodeTaint[] {
  const others = taints.filter(({ key }) => !Object.values(NOT_READY_TAINTS).includes(key));
  return ready === 'True' ? others : [...others, { key: NOT_READY_TAINTS[ready], effect: 'NoSchedule' }];
}
