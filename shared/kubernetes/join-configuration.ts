import { stringify } from 'yaml';
import type { KubeadmBootstrap } from '../domain/bootstrap.ts';
import { type NodeSettings, POOL_LABEL, STARTUP_TAINT } from '../domain/node.ts';
import type { JoinInfo, NodeIdentity } from './cluster.ts';
import { distinctTaints } from './node-settings.ts';

export interface JoinRequest {
  readonly bootstrap: KubeadmBootstrap;
  readonly join: JoinInfo;
  readonly token: string;
  readonly identity: NodeIdentity;
  readonly settings: NodeSettings;
}

const RESERVED_LABEL = /^(.+\.)?(kubernetes|k8s)\.io\//;
const KUBELET_LABELS = [
  /^(.+\.)?(kubelet|node)\.kubernetes\.io\//,
  /^kubernetes\.io\/(hostname|os|arch)$/,
  /^beta\.kubernetes\.io\/(instance-type|os|arch)$/,
  /^(topology|failure-domain\.beta)\.kubernetes\.io\/(region|zone)$/,
];

/** kubeadm's JoinConfiguration. Every value is quoted, on one line and in ASCII, so none can break out of it. */
export function joinConfiguration({ bootstrap, join, token, identity, settings }: JoinRequest): string {
  const taints = distinctTaints([STARTUP_TAINT, ...settings.taints]).map(({ key, value, effect }) => ({
    key,
    ...(value && { value }),
    effect,
  }));
  const labels = sorted({ ...settings.labels, [POOL_LABEL]: identity.pool }).filter(([key]) => kubeletMaySet(key));

  // The user's flags would replace kubeadm's of the same name, and with them the startup taint.
  const flags = { ...bootstrap.kubeletArgs };
  const extend = (name: string, items: string[]): void => {
    flags[name] = [flags[name], ...items].filter(Boolean).join(',');
  };
  extend(
    'node-labels',
    labels.map(([key, value]) => `${key}=${value}`),
  );
  if ('register-with-taints' in flags) {
    extend(
      'register-with-taints',
      taints.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`),
    );
  }

  const apiServerEndpoint = bootstrap.apiServerEndpoint ?? join.apiServerEndpoint;
  return inertYaml({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'JoinConfiguration',
    discovery: { bootstrapToken: { apiServerEndpoint, token, caCertHashes: join.caCertHashes } },
    nodeRegistration: {
      name: identity.machine,
      taints,
      kubeletExtraArgs: sorted(flags).map(([name, value]) => ({ name, value })),
    },
  });
}

/** A kubelet that is given any other label, such as a node role, refuses to start. */
function kubeletMaySet(key: string): boolean {
  return !RESERVED_LABEL.test(key) || KUBELET_LABELS.some((pattern) => pattern.test(key));
}

/** A store may return a mapping's keys in any order, and a retried create must send the same bytes. */
function sorted(mapping: Record<string, string>): [string, string][] {
  return Object.entries(mapping).sort(([a], [b]) => (a < b ? -1 : 1));
}

function inertYaml(value: object): string {
  return stringify(value, {
    defaultStringType: 'QUOTE_DOUBLE',
    defaultKeyType: 'PLAIN',
    doubleQuotedAsJSON: true,
    lineWidth: 0,
  }).replace(/[^\n -~]/gu, (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`);
}
