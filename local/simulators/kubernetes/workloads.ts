import { randomHex } from '../simulated-cloud.ts';
import {
  after,
  type ClusterEntry,
  type ClusterLedger,
  isReady,
  keyOf,
  type LedgerNode,
  type LedgerPod,
} from './ledger.ts';

export interface WorkloadSettings {
  /** How long an evicted pod takes to stop; `Infinity` for never. */
  terminationSeconds: number;
  /** How long a volume stays attached after its pod has gone; `Infinity` for ever. */
  detachSeconds: number;
}

/** With no `node` it goes to the emptiest one that is Ready, uncordoned and untainted, as soon as there is one. */
export type PodRequest = { readonly name: string } & Partial<
  Omit<LedgerPod, keyof ClusterEntry | 'terminatingSince' | 'evictedAt' | 'stoppedAt'>
>;

/** A ValidatingAdmissionPolicy that denies the eviction of the pods with one name. */
export interface AdmissionPolicy {
  readonly name: string;
  readonly pod: string;
  readonly message: string;
  readonly reason: 'Invalid' | 'Forbidden';
}

export interface Budget {
  readonly name: string;
  readonly namespace: string;
  readonly app: string;
  minAvailable: number;
}

export interface Attachment {
  readonly node: string;
  readonly volume: string;
  readonly isInline: boolean;
}

const DEFAULT_GRACE_SECONDS = 30;

/** What the scheduler, the controllers and the kubelets do with pods. */
export class Workloads {
  readonly budgets: Budget[] = [];
  readonly policies: AdmissionPolicy[] = [];
  readonly attachments = new Set<Attachment>();

  readonly #ledger: ClusterLedger;
  readonly #settings: WorkloadSettings;
  readonly #podsByNode = new Map<string | undefined, Set<LedgerPod>>();
  readonly #due = new WeakSet<LedgerPod>();
  readonly #attachmentOf = new WeakMap<LedgerPod, Attachment>();

  constructor(ledger: ClusterLedger, settings: WorkloadSettings) {
    this.#ledger = ledger;
    this.#settings = settings;
    ledger.on('change', (entry: ClusterEntry) => entry.kind === 'node' && this.#onNodeChange(entry));
  }

  podsOn(node: string | undefined): LedgerPod[] {
    return [...(this.#podsByNode.get(node) ?? [])];
  }

  addPod({ name, namespace = 'default', app = name, finished = false, ...request }: PodRequest): LedgerPod {
    const node = request.node ?? this.#emptiestNode();
    const graceSeconds =
      request.graceSeconds ?? graceFor(request.terminationSeconds ?? this.#settings.terminationSeconds);
    const fields = { ...request, name, namespace, node, app, owner: request.owner, finished, graceSeconds };
    const pod = this.#ledger.podStore.add({ kind: 'pod', ...fields });
    this.#place(pod);
    return pod;
  }

  /** Ends a pod at once. Its finalizer keeps the object for as long as its node exists. */
  removePod(pod: LedgerPod): void {
    if (this.#nodeOf(pod)) this.#stop(pod);
    else this.#remove(pod);
    if (pod.terminatingSince === undefined) this.#replace(pod);
  }

  /** Begins a graceful deletion, which asks no budget. */
  deletePod(pod: LedgerPod): void {
    if (pod.terminatingSince !== undefined) return;
    this.#ledger.podStore.update(pod, { terminatingSince: Date.now() });
    this.#replace(pod);
    if (pod.finished || pod.node === undefined) this.#stop(pod);
    else this.#terminate(pod);
  }

  healthyPods({ namespace, app }: Budget): number {
    return this.#ledger.pods.filter((pod) => pod.namespace === namespace && pod.app === app && this.#isHealthy(pod))
      .length;
  }

  /** Gives the budgets that refuse it. More than one is a refusal whatever they allow. */
  evict(pod: LedgerPod): Budget[] {
    const refusers = this.#refusersOf(pod);
    this.#noteEviction(pod, refusers);
    if (refusers.length > 0 || pod.terminatingSince !== undefined) return refusers;

    this.#ledger.podStore.update(pod, { evictedAt: Date.now() });
    this.deletePod(pod);
    return [];
  }

  /** Gives the policy that denies the pod's eviction. Admission comes before any budget is asked. */
  admitEviction(pod: LedgerPod): AdmissionPolicy | undefined {
    const policy = this.policies.find((it) => it.pod === pod.name);
    if (policy) this.#noteEviction(pod, [policy]);
    return policy;
  }

  #noteEviction(pod: LedgerPod, refusers: readonly { name: string }[]): void {
    const refusedBy = refusers.map(({ name }) => name);
    this.#ledger.evictions.push({ pod: keyOf(pod), node: pod.node, at: Date.now(), refusedBy });
  }

  #terminate(pod: LedgerPod): void {
    after(pod.terminationSeconds ?? this.#settings.terminationSeconds, () => {
      this.#due.add(pod);
      this.#finishIfDue(pod);
    });
  }

  #refusersOf(pod: LedgerPod): Budget[] {
    if (pod.finished || pod.node === undefined || pod.terminatingSince !== undefined) return [];
    const budgets = this.budgets.filter(({ namespace, app }) => pod.namespace === namespace && pod.app === app);
    if (budgets.length > 1) return budgets;
    const loss = this.#isHealthy(pod) ? 1 : 0;
    return budgets.filter((budget) => this.healthyPods(budget) - loss < budget.minAvailable);
  }

  #isHealthy(pod: LedgerPod): boolean {
    const node = this.#nodeOf(pod);
    return node !== undefined && isReady(node) && !pod.finished && pod.terminatingSince === undefined;
  }

  #onNodeChange(node: LedgerNode): void {
    for (const pod of this.podsOn(node.name)) {
      if (node.deletedAt === undefined) this.#finishIfDue(pod);
      else this.removePod(pod);
    }
    if (!takesPods(node)) return;
    for (const pod of this.podsOn(undefined)) {
      this.#podsByNode.get(undefined)?.delete(pod);
      this.#ledger.podStore.update(pod, { node: node.name });
      this.#place(pod);
    }
  }

  /** Only a kubelet ends a pod, so those of a silent node stay. */
  #finishIfDue(pod: LedgerPod): void {
    if (this.#due.has(pod) && this.#nodeOf(pod)?.conditions.Ready?.status !== 'Unknown') this.#stop(pod);
  }

  #stop(pod: LedgerPod): void {
    if (pod.stoppedAt !== undefined) return;
    if (!pod.hasFinalizer) {
      pod.stoppedAt = Date.now();
      this.#remove(pod);
      return;
    }
    this.#ledger.podStore.update(pod, { finished: true, stoppedAt: Date.now() });
    this.#detach(pod);
  }

  #replace(pod: LedgerPod): void {
    const {
      owner,
      namespace,
      app,
      toleratesAll,
      pinned,
      priorityClass,
      annotations,
      terminationSeconds,
      graceSeconds,
    } = pod;
    if (owner !== 'ReplicaSet') return;
    const template = { toleratesAll, pinned, priorityClass, annotations, terminationSeconds, graceSeconds };
    const node = toleratesAll || pinned ? this.#nodeOf(pod)?.name : undefined;
    this.addPod({ name: `${app}-${randomHex(10)}`, namespace, node, app, owner, ...template });
  }

  #place(pod: LedgerPod): void {
    this.#podsByNode.set(pod.node, (this.#podsByNode.get(pod.node) ?? new Set()).add(pod));
    if (pod.node === undefined || pod.volume === undefined) return;
    const attachment = { node: pod.node, volume: pod.volume, isInline: pod.inlineVolume ?? false };
    this.attachments.add(attachment);
    this.#attachmentOf.set(pod, attachment);
  }

  #remove(pod: LedgerPod): void {
    this.#podsByNode.get(pod.node)?.delete(pod);
    this.#ledger.podStore.remove(pod);
    this.#detach(pod);
  }

  #detach(pod: LedgerPod): void {
    const attachment = this.#attachmentOf.get(pod);
    if (attachment) after(this.#settings.detachSeconds, () => this.attachments.delete(attachment));
  }

  #emptiestNode(): string | undefined {
    const load = (name: string): number => this.#podsByNode.get(name)?.size ?? 0;
    const feasible = this.#ledger.nodes.filter(takesPods);
    // The scheduler gives a PreferNoSchedule taint more weight than an even load.
    const preferred = feasible.filter(({ taints }) => taints.length === 0);
    const names = (preferred.length > 0 ? preferred : feasible).map(({ name }) => name);
    return names.reduce((best, name) => (best !== undefined && load(best) <= load(name) ? best : name), names[0]);
  }

  #nodeOf({ node }: LedgerPod): LedgerNode | undefined {
    return node === undefined ? undefined : this.#ledger.node(node);
  }
}

/** A kubelet kills a pod at the end of its grace period, so one that takes long to stop must have asked for that long. */
function graceFor(terminationSeconds: number): number {
  return Math.max(DEFAULT_GRACE_SECONDS, Number.isFinite(terminationSeconds) ? terminationSeconds : 0);
}

function takesPods(node: LedgerNode): boolean {
  const isTainted = node.taints.some(({ effect }) => effect !== 'PreferNoSchedule');
  return node.deletedAt === undefined && isReady(node) && !node.cordoned && !isTainted && node.maxPods > 0;
}
