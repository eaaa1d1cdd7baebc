import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { MACHINE_LABEL, type NodeSettings, POOL_LABEL, STARTUP_TAINT } from '../../shared/domain/node.ts';
import { inlineKubeconfig } from '../../shared/kubernetes/inline-kubeconfig.ts';
import { joinUserData } from '../../shared/kubernetes/join/user-data.ts';
import { parseKubeconfig } from '../../shared/kubernetes/kubeconfig.ts';
import { NEEDED_RIGHTS } from '../../shared/kubernetes/rights.ts';
import { describeClusterContract } from '../kubernetes/cluster-contract.ts';
import { connect, PATIENTLY, type Stage } from '../kubernetes/stage.ts';
import { KubeClient, KubeError } from './kubernetes-admin.ts';
import { type KubernetesTestbed, kubeconfigFor, run, startKubernetes } from './kubernetes-testbed.ts';
import { startKubelet } from './stand-in-kubelet.ts';

let testbed: KubernetesTestbed;

beforeAll(async () => {
  testbed = await startKubernetes();
});
afterAll(() => testbed?.stop());

async function acceptsToken(token: string): Promise<boolean> {
  try {
    await new KubeClient(testbed.server, { ca: testbed.ca }, token).call('GET', '/api');
    return true;
  } catch (error) {
    if (error instanceof KubeError && error.status === 401) return false;
    throw error;
  }
}

const newKey = (name: string) => `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
const openssl = (args: string) => run('openssl', args.split(' '), { cwd: testbed.directory });

async function certificateKubeconfig(name: string, group: string): Promise<string> {
  const signing = '-CA ca.crt -CAkey pki/ca.key -addext basicConstraints=critical,CA:FALSE';
  await openssl(`req -x509 ${newKey(name)} ${signing} -subj /O=${group}/CN=${name} -out ${name}.crt`);
  const written = kubeconfigFor(testbed, { 'client-certificate': `${name}.crt`, 'client-key': `${name}.key` });
  return inlineKubeconfig(written, { readFile: (path) => readFile(join(testbed.directory, path)) });
}

async function requestCertificate({ node, altNames }: { node: string; altNames: string[] }) {
  const user = `system:node:${node}`;
  const names = altNames.map((name) => `${isIP(name) ? 'IP' : 'DNS'}:${name}`).join(',');
  const { stdout } = await openssl(
    `req ${newKey(node)} -subj /O=system:nodes/CN=${user} -addext subjectAltName=${names}`,
  );
  const { server, tls } = parseKubeconfig(await certificateKubeconfig(user, 'system:nodes'));
  await new KubeClient(server, tls).call('POST', '/apis/certificates.k8s.io/v1/certificatesigningrequests', {
    metadata: { generateName: 'csr-' },
    spec: {
      request: Buffer.from(stdout).toString('base64'),
      signerName: 'kubernetes.io/kubelet-serving',
      usages: ['digital signature', 'server auth'],
    },
  });
}

describeClusterContract((): Stage => {
  const { admin, kubeconfig, caCertHash } = testbed;
  return {
    kubeconfig,
    acceptsToken,
    requestCertificate,
    identity: async () => (await admin.call('GET', '/api/v1/namespaces/kube-system')).metadata.uid,
    caCertHash: () => caCertHash,
    async tokenExpiry(id) {
      const expiry = (await admin.find(`/api/v1/namespaces/kube-system/secrets/bootstrap-token-${id}`))?.data
        ?.expiration;
      return expiry && Buffer.from(expiry, 'base64').toString();
    },
    registerNode: ({ name, labels, taints, providerId }) =>
      admin.call('POST', '/api/v1/nodes', {
        metadata: { name, labels },
        spec: { providerID: providerId, taints },
        status: { conditions: [{ type: 'Ready', status: 'False' }] },
      }),
    removeNode: (name) => admin.call('DELETE', `/api/v1/nodes/${name}`),
    addTaint: (node, taint) => admin.changeTaints(node, (taints) => [...taints, taint]),
    setConditions: (node, statuses) => admin.setConditions(node, statuses),
    addPod: (pod) => admin.addPod(pod),
    podState: (name) => admin.podState(name),
    finishPod: (name) => admin.finishPod(name),
    endContainers: (name) => admin.setPodPhase(name, 'Succeeded'),
    deleteDaemonSetOf: (pod) => admin.deleteDaemonSetOf(pod),
    addAdmissionPolicy: (policy) => admin.addAdmissionPolicy(policy),
    setBudget: (budget) => admin.setBudget(budget),
  };
});

describe('logins', () => {
  it('logs in with a client certificate that was inlined from files', async () => {
    const cluster = connect(await certificateKubeconfig('operator', 'system:masters'));

    expect(await cluster.identity()).toBe(await connect(testbed.kubeconfig).identity());
    expect(await cluster.missingRights()).toEqual([]);
  });

  it('tells a user with no rights what is missing', async () => {
    const cluster = connect(await certificateKubeconfig('visitor', 'visitors'));

    const missing = await cluster.missingRights();
    expect(missing).toHaveLength(NEEDED_RIGHTS.length);
    expect(missing).toEqual(expect.arrayContaining(['patch nodes', 'create secrets in kube-system']));
    await expect(cluster.getNode('any')).rejects.toMatchObject({
      kind: 'Unauthorized',
      message: expect.stringContaining('examples/rbac.yaml'),
    });
    expect((await cluster.joinInfo()).caCertHashes).toEqual([testbed.caCertHash]);
  });

  it("checks the server's certificate against the CA and tls-server-name", async () => {
    const withCluster = (line: string) => connect(testbed.kubeconfig.replace(/^( +)server:/m, `$1${line}\n$&`));
    const withoutCa = connect(testbed.kubeconfig.replace(/^ +certificate-authority-data:.*\n/m, ''));

    await expect(withCluster('tls-server-name: localhost').getNode('any')).resolves.toBeUndefined();
    await expect(withCluster('tls-server-name: other.test').getNode('any')).rejects.toThrow(/^cluster: .*altnames/);
    await expect(withoutCa.getNode('any')).rejects.toThrow(/^cluster: .*certificate/);
  });
});

describe('a stand-in kubelet', () => {
  const settings: NodeSettings = {
    labels: { tier: 'gold', 'topology.kubernetes.io/zone': 'a', 'node-restriction.kubernetes.io/trusted': 'yes' },
    taints: [{ key: 'gpu', value: 'a100', effect: 'NoSchedule' }],
  };

  async function prepare(id: string) {
    const cluster = connect(testbed.kubeconfig);
    const identity = { pool: 'workers', machine: `workers-${id}` };
    const request = { id, machine: identity.machine, expiresAt: Date.now() + 600_000 };
    const token = (await cluster.ensureToken(request)) ?? expect.unreachable();
    await expect.poll(() => acceptsToken(token), PATIENTLY).toBe(true);
    const joining = {
      bootstrap: { type: 'kubeadm' },
      join: await cluster.joinInfo(),
      token,
      identity,
      settings,
    } as const;
    return {
      cluster,
      identity,
      request,
      token,
      userData: joinUserData({ ...joining, userData: '#!/bin/sh\ntrue' }),
    };
  }

  it('joins with the generated user data, is opened, drained and removed', async ({ onTestFinished }) => {
    const { cluster, identity, userData } = await prepare('joins1');
    const kubelet = await startKubelet(testbed, { userData, providerId: 'openstack:///1' });
    onTestFinished(kubelet.stop);

    const node = (await cluster.getNode(identity.machine)) ?? expect.unreachable();
    expect(node).toMatchObject({
      ready: true,
      providerId: 'openstack:///1',
      taints: [STARTUP_TAINT, ...settings.taints],
    });
    expect([node.labels[POOL_LABEL], node.labels[MACHINE_LABEL]]).toEqual(['workers', undefined]);

    const opened = await cluster.configureNode(node, identity, settings);
    expect(opened).toMatchObject({ labels: settings.labels, taints: settings.taints });

    await testbed.admin.addPod({ name: 'tenant', node: node.name });
    await cluster.cordon(node);
    await expect.poll(() => cluster.evictPods(node), PATIENTLY).toEqual({ done: true });
    expect(await testbed.admin.podState('tenant')).toBe('gone');
    await cluster.deleteNode(node);
    expect(await testbed.admin.find(`/api/v1/nodes/${node.name}`)).toBeUndefined();
  });

  it('cannot join once its token is deleted', async () => {
    const { cluster, request, token, userData } = await prepare('late01');
    await cluster.deleteToken(request);
    await expect.poll(() => acceptsToken(token), PATIENTLY).toBe(false);

    await expect(startKubelet(testbed, { userData })).rejects.toMatchObject({ status: 401 });
  });
});
