import * as z from 'zod';
import type { Connection } from '../http/connection.ts';
import { Api } from './api.ts';
import type { Cluster } from './cluster.ts';
import { evictPods } from './evictions.ts';
import { joinInfo } from './join-info.ts';
import type { ClusterCredentials } from './kubeconfig.ts';
import { settingsPatch } from './node-settings.ts';
import { cordon, deleteNode, getNode, listNodes, updateNode } from './nodes.ts';
import { missingRights } from './rights.ts';
import { approveCertificate, pendingCertificateRequests } from './serving-certificates.ts';
import { deleteToken, ensureToken } from './tokens.ts';
import { attachedVolumes } from './volumes.ts';

/** Short, so that a cluster rebuilt behind the same address is soon noticed. */
const FACT_LIFETIME_MS = 60_000;

const namespaceSchema = z.object({ metadata: z.object({ uid: z.string() }) });

/** Makes no call itself. */
export function connectCluster(credentials: ClusterCredentials, connection: Connection): Cluster {
  const api = new Api(credentials, connection);
  const { memory } = connection;
  const remembered = <Fact>(key: string, load: () => Promise<Fact>): Promise<Fact> =>
    memory.recall(key, load, () => FACT_LIFETIME_MS);

  return {
    identity: () => remembered('cluster-identity', () => identity(api, credentials)),
    joinInfo: () => remembered('cluster-join-info', () => joinInfo(api, credentials)),
    ensureToken: (request) => ensureToken(api, request),
    deleteToken: (token) => deleteToken(api, token),
    listNodes: (which) => listNodes(api, which),
    getNode: (name) => getNode(api, name),
    configureNode: (node, owner, settings, registeredWith) =>
      updateNode(api, node, (fresh) => settingsPatch(fresh, owner, settings, registeredWith)),
    cordon: (node) => cordon(api, node),
    evictPods: (node, times) => evictPods(api, node, times),
    attachedVolumes: ({ name }) => attachedVolumes(api, memory, name),
    deleteNode: (node) => deleteNode(api, node),
    pendingCertificateRequests: () => pendingCertificateRequests(api),
    approveCertificate: (request) => approveCertificate(api, request),
    missingRights: () => missingRights(api),
  };
}

/** kube-system is made with the cluster and cannot be deleted, so only a stand-in for a cluster says it has none. */
async function identity(api: Api, { server }: ClusterCredentials): Promise<string> {
  const request = { action: 'read namespace kube-system', path: '/api/v1/namespaces/kube-system' };
  return (await api.find(request, namespaceSchema))?.metadata.uid ?? server;
}
