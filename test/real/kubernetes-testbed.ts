import { execFile } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { vi } from 'vitest';
import { stringify } from 'yaml';
import { PATIENTLY } from '../kubernetes/stage.ts';
import { KubeAdmin } from './kubernetes-admin.ts';

export const run = promisify(execFile);

const SCRIPT = fileURLToPath(new URL('../testbeds/kubernetes.sh', import.meta.url));
const RBAC = fileURLToPath(new URL('../../examples/rbac.yaml', import.meta.url));
const TOOLS = join(tmpdir(), 'poolwright-kubernetes-tools');
/** No VM is sent to a loopback address. Nothing calls this one: the stand-in kubelet talks only to the testbed. */
const PUBLISHED_SERVER = 'https://control-plane.test:6443';
const MAX_STARTS = 3;

export interface KubernetesTestbed {
  readonly directory: string;
  readonly server: string;
  /** PEM */
  readonly ca: string;
  /** As kubeadm pins it, computed by openssl. */
  readonly caCertHash: string;
  /** The service account's, with the rights of examples/rbac.yaml and no others. */
  readonly kubeconfig: string;
  readonly admin: KubeAdmin;
  /** Runs as the administrator, and gives what it printed. */
  kubectl(...args: string[]): Promise<string>;
  stop(): Promise<void>;
}

/**
 * An empty, real control plane on loopback, as kubeadm would have prepared it for joining nodes. Real guests need
 * `guestApi`, the address and port at which they reach it. Then kubeadm itself prepares it, and it has a scheduler.
 */
export async function startKubernetes({ guestApi = '' } = {}): Promise<KubernetesTestbed> {
  const directory = await mkdtemp(join(tmpdir(), 'poolwright-kubernetes-'));
  const stop = async () => {
    await script('down', directory);
    await rm(directory, { recursive: true, force: true });
  };
  try {
    const testbed = await prepare(directory, await startOnFreePorts(directory, guestApi));
    if (!guestApi) await admitJoiningNodes(testbed.admin, testbed.ca);
    return { ...testbed, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The path of a program such as `kubeadm`, which is installed if it is missing. */
export async function kubernetesTool(name: string): Promise<string> {
  await script('tools', TOOLS);
  return join(TOOLS, 'bin', name);
}

export function kubeconfigFor({ server, ca }: { server: string; ca: string }, user: object): string {
  const name = 'testbed';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user }],
  };
  return stringify(config, { lineWidth: 0 });
}

function script(command: string, directory: string, env: Record<string, string> = {}) {
  return run('bash', [SCRIPT, command, directory], { env: { ...process.env, K8S_TOOLS: TOOLS, ...env } });
}

/** The ports are below those that the kernel hands out, so only another testbed can race for them. */
async function startOnFreePorts(directory: string, guestApi: string, attempt = 1): Promise<string> {
  const port = 20_000 + 3 * randomInt(4000);
  try {
    await script('up', directory, { K8S_PORT: String(port), K8S_GUEST_API: guestApi });
    return `https://127.0.0.1:${port}`;
  } catch (error) {
    if (attempt === MAX_STARTS || !/is taken|address already in use/.test(String(error))) throw error;
    await rm(join(directory, 'etcd'), { recursive: true, force: true });
    return startOnFreePorts(directory, guestApi, attempt + 1);
  }
}

async function prepare(directory: string, server: string): Promise<Omit<KubernetesTestbed, 'stop'>> {
  const ca = await readFile(join(directory, 'ca.crt'), 'utf8');
  const admin = new KubeAdmin(server, { ca }, (await readFile(join(directory, 'admin.token'), 'utf8')).trim());
  const kubectl = async (...args: string[]) =>
    (await run('bin/kubectl', ['--kubeconfig=kubeconfig', '--cache-dir=cache', ...args], { cwd: directory })).stdout;

  await kubectl('apply', '-f', RBAC);
  const token = await vi.waitUntil(
    async () => (await admin.call('GET', '/api/v1/namespaces/kube-system/secrets/poolwright-token')).data?.token,
    PATIENTLY,
  );
  const kubeconfig = kubeconfigFor({ server, ca }, { token: Buffer.from(token, 'base64').toString() });

  const hashing = 'openssl x509 -in ca.crt -pubkey -noout | openssl pkey -pubin -outform der | sha256sum';
  const caCertHash = `sha256:${(await run('sh', ['-c', hashing], { cwd: directory })).stdout.slice(0, 64)}`;
  return { directory, server, ca, caCertHash, kubeconfig, admin, kubectl };
}

/** What `kubeadm init` leaves: its token group may get a node's certificate, and the CA is published. */
async function admitJoiningNodes(admin: KubeAdmin, ca: string): Promise<void> {
  const apiGroup = 'rbac.authorization.k8s.io';
  for (const name of ['system:node-bootstrapper', 'system:certificates.k8s.io:certificatesigningrequests:nodeclient']) {
    await admin.call('POST', `/apis/${apiGroup}/v1/clusterrolebindings`, {
      metadata: { name: `kubeadm:${name}` },
      roleRef: { apiGroup, kind: 'ClusterRole', name },
      subjects: [{ apiGroup, kind: 'Group', name: 'system:bootstrappers:kubeadm:default-node-token' }],
    });
  }
  await admin.call('POST', '/api/v1/namespaces/kube-public/configmaps', {
    metadata: { name: 'cluster-info' },
    data: { kubeconfig: kubeconfigFor({ server: PUBLISHED_SERVER, ca }, {}) },
  });
}
