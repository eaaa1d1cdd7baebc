import { EventEmitter } from 'node:events';
import { STARTUP_TAINT } from '../../../shared/domain/node.ts';
import { randomUuid } from '../simulated-cloud.ts';

export interface NodeTaint {
  readonly key: string;
  readonly effect: string;
  readonly value?: string | undefined;
  readonly timeAdded?: string | undefined;
}

export type ConditionStatus = 'True' | 'False' | 'Unknown';

interface Entry {
  readonly uid: string;
  readonly name: string;
  readonly createdAt: number;
  resourceVersion: number;
  deletedAt?: number;
}

export interface LedgerNode extends Entry {
  readonly kind: 'node';
  /** Put there by a test, with no kubelet behind it. */
  readonly planted: boolean;
  /** The VM whose kubelet registered it. */
  readonly vmId: string | undefined;
  readonly registeredAt: number;
  providerId: string | undefined;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  taints: readonly NodeTaint[];
  conditions: Record<string, { readonly status: ConditionStatus; readonly changedAt: number }>;
  cordoned: boolean;
  /** What its kubelet reports as `status.allocatable.pods`. */
  maxPods: number;
  readonly kubeletVersion: string;
  /** When it lost the startup taint; never, if it registered without. */
  untaintedAt?: number;
  cordonedAt?: number;
}

export interface LedgerToken extends Entry {
  readonly kind: 'token';
  readonly type: string;
  labels: Record<string, string>;
  /** Decoded, such as `token-id` and `expiration`. */
  data: Record<string, string>;
}

export interface LedgerPod extends Entry {
  readonly kind: 'pod';
  readonly namespace: string;
  /** Undefined while it waits for a node. */
  node: string | undefined;
  /** Budgets select by it. */
  readonly app: string;
  /** A ReplicaSet's pod is replaced on another node when it leaves. `Node` makes a mirror pod. */
  readonly owner: 'ReplicaSet' | 'DaemonSet' | 'Node' | undefined;
  /** Its containers have ended. */
  finished: boolean;
  /** It tolerates every taint, so its replacement comes back to the same node, cordoned or not. */
  readonly toleratesAll?: boolean | undefined;
  /** Its template names the node, so its replacement comes back there without asking the scheduler. */
  readonly pinned?: boolean | undefined;
  readonly priorityClass?: 'system-cluster-critical' | 'system-node-critical' | undefined;
  readonly annotations?: Readonly<Record<string, string>> | undefined;
  /** A finalizer keeps the object after the kubelet is done with it. */
  readonly hasFinalizer?: boolean | undefined;
  /** A disk attached to the pod's node: a PersistentVolume, or with `inlineVolume` one that the pod itself describes. */
  readonly volume?: string | undefined;
  readonly inlineVolume?: boolean | undefined;
  /** How long it takes to stop; `Infinity` if the kubelet cannot kill it. */
  readonly terminationSeconds?: number | undefined;
  /** Its `terminationGracePeriodSeconds`. */
  readonly graceSeconds: number;
  /** When it was asked to stop, by an eviction or a plain delete. */
  terminatingSince?: number;
  /** One that is deleted without this was lost with its node, or deleted by someone else. */
  evictedAt?: number;
  /** When the kubelet was done with it. */
  stoppedAt?: number;
}

/** A CertificateSigningRequest for a kubelet's serving certificate. */
export interface LedgerCertificateRequest extends Entry {
  readonly kind: 'certificateRequest';
  /** Who sent it, as the API server knows them. */
  readonly username: string;
  readonly commonName: string;
  /** The host names and addresses that it asks for. */
  readonly altNames: readonly string[];
  approvedAt?: number;
}

export interface Eviction {
  /** `namespace/name` */
  readonly pod: string;
  readonly node: string | undefined;
  readonly at: number;
  /** The budgets or the admission policy that refused it; none if it was granted. */
  readonly refusedBy: readonly string[];
}

export type ClusterEntry = LedgerNode | LedgerToken | LedgerPod | LedgerCertificateRequest;

type Draft<Kind extends ClusterEntry> = Omit<Kind, 'uid' | 'createdAt' | 'resourceVersion'>;

/** One kind of object. Every change goes through here, so that versions move and listeners hear of it. */
export class Collection<Kind extends ClusterEntry> {
  readonly everCreated: Kind[] = [];
  readonly #present = new Map<string, Kind>();
  readonly #changed: (entry: Kind) => void;

  constructor(changed: (entry: Kind) => void) {
    this.#changed = changed;
  }

  get all(): Kind[] {
    return [...this.#present.values()];
  }

  /** By name, or `namespace/name` for a pod. */
  get(key: string): Kind | undefined {
    return this.#present.get(key);
  }

  add(draft: Draft<Kind>): Kind {
    const entry = { ...draft, uid: randomUuid(), createdAt: Date.now(), resourceVersion: 0 } as Kind;
    if (this.#present.has(keyOf(entry))) throw new Error(`${entry.kind} ${keyOf(entry)} already exists`);
    this.#present.set(keyOf(entry), entry);
    this.everCreated.push(entry);
    this.#changed(entry);
    return entry;
  }

  update(entry: Kind, change: Partial<Kind>): void {
    if (entry.deletedAt === undefined) this.#changed(Object.assign(entry, change));
  }

  remove(entry: Kind): void {
    if (entry.deletedAt !== undefined) return;
    this.#present.delete(keyOf(entry));
    this.#changed(Object.assign(entry, { deletedAt: Date.now() }));
  }
}

/** The truth about a simulated cluster. It emits `change` with the entry. */
export class ClusterLedger extends EventEmitter {
  /** kube-system's uid. */
  readonly identity = randomUuid();
  readonly nodeStore = new Collection<LedgerNode>((entry) => this.#record(entry));
  readonly tokenStore = new Collection<LedgerToken>((entry) => this.#record(entry));
  readonly podStore = new Collection<LedgerPod>((entry) => this.#record(entry));
  readonly certificateRequestStore = new Collection<LedgerCertificateRequest>((entry) => this.#record(entry));
  readonly evictions: Eviction[] = [];
  readonly refusedJoins: { readonly vmId: string; readonly at: number; readonly reason: string }[] = [];
  resourceVersion = 0;

  constructor() {
    super();
    // A controller waits on each Node that it cannot yet initialize.
    this.setMaxListeners(0);
  }

  get nodes(): LedgerNode[] {
    return this.nodeStore.all;
  }

  get nodesEverRegistered(): LedgerNode[] {
    return this.nodeStore.everCreated;
  }

  get tokens(): LedgerToken[] {
    return this.tokenStore.all;
  }

  get tokensEverCreated(): LedgerToken[] {
    return this.tokenStore.everCreated;
  }

  get pods(): LedgerPod[] {
    return this.podStore.all;
  }

  get podsEverCreated(): LedgerPod[] {
    return this.podStore.everCreated;
  }

  get certificateRequests(): LedgerCertificateRequest[] {
    return this.certificateRequestStore.all;
  }

  node(name: string): LedgerNode | undefined {
    return this.nodeStore.get(name);
  }

  #record(entry: ClusterEntry): void {
    entry.resourceVersion = ++this.resourceVersion;
    this.emit('change', entry);
  }
}

export function keyOf(entry: ClusterEntry): string {
  return entry.kind === 'pod' ? `${entry.namespace}/${entry.name}` : entry.name;
}

export function hasStartupTaint({ taints }: Pick<LedgerNode, 'taints'>): boolean {
  return taints.some(({ key, effect }) => key === STARTUP_TAINT.key && effect === STARTUP_TAINT.effect);
}

export function isReady({ conditions }: LedgerNode): boolean {
  return conditions.Ready?.status === 'True';
}

/** Uses the global timer, which virtual time replaces. No wait is no timer, and `Infinity` is never. */
export function after(seconds: number, work: () => void): void {
  if (seconds <= 0) work();
  else if (seconds !== Infinity) setTimeout(work, seconds * 1000).unref();
}
