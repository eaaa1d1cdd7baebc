import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import type { ClusterNode } from '../../shared/domain/node.ts';
import { Memory } from '../../shared/http/memory.ts';
import { nodeTransport } from '../../shared/http/node-transport.ts';
import type { Transport } from '../../shared/http/transport.ts';
import type { Cluster } from '../../shared/kubernetes/cluster.ts';
import { connectCluster } from '../../shared/kubernetes/connect.ts';
import { parseKubeconfig } from '../../shared/kubernetes/kubeconfig.ts';

type Later<Value = unknown> = Value | Promise<Value>;
type Taint = ClusterNode['taints'][number];

export interface StagePod {
  name: string;
  node: string;
  app?: string;
  owner?: 'DaemonSet' | 'Node';
  finished?: boolean;
  volume?: string;
  inlineVolume?: boolean;
  priorityClass?: 'system-cluster-critical' | 'system-node-critical';
  graceSeconds?: number;
  hasFinalizer?: boolean;
  annotations?: Record<string, string>;
}

/** A ValidatingAdmissionPolicy that denies one pod's eviction. */
export interface StagePolicy {
  name: string;
  pod: string;
  message: string;
  reason: 'Invalid' | 'Forbidden';
}

/** Everyone else in a cluster: its administrator, kubelets and controllers. Pods are in the default namespace. */
export interface Stage {
  readonly kubeconfig: string;
  identity(): Later<string>;
  caCertHash(): Later<string>;
  acceptsToken(token: string): Later<boolean>;
  tokenExpiry(id: string): Later<string | undefined>;
  registerNode(node: { name: string; providerId?: string; labels?: Record<string, string>; taints?: Taint[] }): Later;
  removeNode(name: string): Later;
  addTaint(node: string, taint: Taint): Later;
  setConditions(node: string, statuses: Record<string, 'True' | 'False' | 'Unknown'>): Later;
  requestCertificate(request: { node: string; altNames: string[] }): Later;
  addPod(pod: StagePod): Later;
  podState(name: string): Later<'present' | 'terminating' | 'gone'>;
  /** Ends a pod as its kubelet would. Its volume stays attached. */
  finishPod(name: string): Later;
  /** Reports a pod's containers as ended, which a kubelet does before it unmounts the volumes. */
  endContainers(name: string): Later;
  /** Has the garbage collector delete the pod of a DaemonSet, by deleting the DaemonSet. */
  deleteDaemonSetOf(pod: string): Later;
  addAdmissionPolicy(policy: StagePolicy): Later;
  setBudget(budget: { name: string; app: string; minAvailable: number }): Later;
}

export const PATIENTLY = { timeout: 60_000, interval: 100 };

export const unique = (prefix: string) => `${prefix}-${randomBytes(4).toString('hex')}`;

export function connect(kubeconfig: string, transport: Transport = nodeTransport): Cluster {
  return connectCluster(parseKubeconfig(kubeconfig), { transport, memory: new Memory() });
}

/** Ways to begin a test. Tests share one cluster, so each makes names of its own. */
export function openingsOn(currentStage: () => Stage) {
  const start = (transport?: Transport) => ({
    stage: currentStage(),
    cluster: connect(currentStage().kubeconfig, transport),
  });

  async function startWithNode(fields: Omit<Parameters<Stage['registerNode']>[0], 'name'> = {}) {
    const writes: string[] = [];
    const { stage, cluster } = start((request) => {
      if (request.method !== 'GET') writes.push(request.method);
      return nodeTransport(request);
    });
    const name = unique('node');
    await stage.registerNode({ name, ...fields });
    const read = async () => (await cluster.getNode(name)) ?? expect.unreachable(`node ${name} has gone`);
    return {
      stage,
      cluster,
      name,
      read,
      writes,
      node: await read(),
      identity: { pool: unique('pool'), machine: name },
    };
  }

  async function startWithReadyNode() {
    const world = await startWithNode();
    await world.stage.setConditions(world.name, { Ready: 'True' });
    return world;
  }

  return { start, startWithNode, startWithReadyNode };
}
