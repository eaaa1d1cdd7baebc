import type { ClusterNode, NodeSettings } from '../domain/node.ts';

export interface TokenRequest {
  /** Six lower-case letters and digits. It is no secret, and is stored before the token is made. */
  readonly id: string;
  readonly machine: string;
  readonly expiresAt: number;
  /** By default kubeadm's. */
  readonly groups?: readonly string[] | undefined;
}

/** What a node needs in order to find and trust the cluster. */
export interface JoinInfo {
  /** `host:port` */
  readonly apiServerEndpoint: string;
  /** The CA as kubeadm pins it. */
  readonly caCertHashes: readonly string[];
  /** The CA as k3s and RKE2 pin it. */
  readonly caBundleHash: string;
}

export interface NodeIdentity {
  readonly pool: string;
  readonly machine: string;
}

export type EvictionProgress =
  | { readonly done: true }
  /** `waitingFor` names a pod, and the budget if one blocks it. */
  | { readonly done: false; readonly waitingFor: string; readonly blocked: boolean };

/** One Kubernetes cluster. Every method is safe to repeat, never sleeps, and throws a classified `RemoteError`. */
export interface Cluster {
  /** Tells this cluster from any other, whatever its address. */
  identity(): Promise<string>;
  joinInfo(): Promise<JoinInfo>;

  /**
   * Makes the machine's token or reads it back, and moves its expiry forward if that is earlier than asked.
   * Gives `<id>.<secret>`, or undefined if that id belongs to someone else.
   */
  ensureToken(request: TokenRequest): Promise<string | undefined>;
  /** Leaves someone else's token alone. */
  deleteToken(token: Pick<TokenRequest, 'id' | 'machine'>): Promise<void>;

  /** Every page or an error. `unclaimed` are the nodes with no machine label. */
  listNodes(which: 'unclaimed' | { readonly pool: string }): Promise<ClusterNode[]>;
  /** Undefined only when the API server itself says that there is none. */
  getNode(name: string): Promise<ClusterNode | undefined>;

  /**
   * Gives the node its pool's labels and taints, takes away those that the pool set before and no longer wants,
   * and removes the startup taint, all in one guarded write. It makes no call if nothing would change.
   * `registeredWith` is what the pool had the kubelet set. Undefined if the node has gone or been replaced.
   */
  configureNode(
    node: ClusterNode,
    identity: NodeIdentity,
    settings: NodeSettings,
    registeredWith?: NodeSettings,
  ): Promise<ClusterNode | undefined>;

  cordon(node: ClusterNode): Promise<void>;
  /**
   * Asks each pod that must leave to go, once. Those that have come despite the cordon, `since` the drain began, are
   * asked last and not waited for.
   */
  evictPods(node: ClusterNode, since?: number): Promise<EvictionProgress>;
  /** The volumes still attached to the node, but for those of pods that stay. */
  attachedVolumes(node: ClusterNode): Promise<string[]>;
  /** Leaves a newer node of the same name alone. */
  deleteNode(node: Pick<ClusterNode, 'name' | 'uid'>): Promise<void>;

  /** The rights that Poolwright needs and these credentials lack, such as `patch nodes`. */
  missingRights(): Promise<string[]>;
}
