import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { boot } from '../../local/simulators/kubernetes/guest-boot.ts';
import { readJoinInstructions } from '../../local/simulators/kubernetes/join-instructions.ts';
import { InputError } from '../../shared/domain/errors.ts';
import { STARTUP_TAINT } from '../../shared/domain/node.ts';
import { type JoinRequest, joinUserData } from '../../shared/kubernetes/join/user-data.ts';
import { HOSTILE_VALUE, JOIN_REQUEST, OWN_MULTIPART } from './join-request.ts';

const render = (fields: Partial<JoinRequest> = {}) => joinUserData({ ...JOIN_REQUEST, ...fields });
const configurationOf = (fields: Partial<JoinRequest>) =>
  parse([...boot(render(fields), 'cloud-init').files.values()].join(''));

it("joins under the machine's name, tainted and unclaimed", () => {
  expect(configurationOf({})).toEqual({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'JoinConfiguration',
    discovery: {
      bootstrapToken: {
        apiServerEndpoint: 'api.example.test:6443',
        caCertHashes: JOIN_REQUEST.join.caCertHashes,
        token: JOIN_REQUEST.token,
      },
    },
    nodeRegistration: {
      name: 'workers-k3x9ab-1',
      taints: [STARTUP_TAINT, { key: 'gpu', value: 'yes', effect: 'NoSchedule' }],
      kubeletExtraArgs: [{ name: 'node-labels', value: 'poolwright.dev/pool=workers,tier=gold' }],
    },
  });
});

it('leaves out the labels that a kubelet may not set', () => {
  const allowed = ['topology.kubernetes.io/zone', 'node.kubernetes.io/kind', 'notkubernetes.io/x'];
  const refused = [
    'node-role.kubernetes.io/worker',
    'node-restriction.kubernetes.io/x',
    'k8s.io/x',
    'kubernetes.io/role',
  ];
  const labels = Object.fromEntries([...allowed, ...refused].map((key) => [key, 'a']));

  const registered = readJoinInstructions(render({ settings: { labels, taints: [] } })).labels;

  expect(Object.keys(registered)).toEqual([...allowed, 'poolwright.dev/pool'].sort());
});

it("takes flags, and adds to the user's label and taint flags", () => {
  const kubeletArgs = { 'max-pods': '50', 'node-labels': 'own=1', 'register-with-taints': 'own:NoExecute' };
  const bootstrap = { type: 'kubeadm', kubeletArgs } as const;

  const { nodeRegistration } = configurationOf({ bootstrap });

  expect(nodeRegistration.kubeletExtraArgs).toEqual([
    { name: 'max-pods', value: '50' },
    { name: 'node-labels', value: 'own=1,poolwright.dev/pool=workers,tier=gold' },
    { name: 'register-with-taints', value: `own:NoExecute,${STARTUP_TAINT.key}:NoSchedule,gpu=yes:NoSchedule` },
  ]);
});

it('keeps a hostile value as data', () => {
  const { nodeRegistration } = configurationOf({ bootstrap: { type: 'kubeadm', kubeletArgs: { a: HOSTILE_VALUE } } });
  expect(nodeRegistration.kubeletExtraArgs[0]).toEqual({ name: 'a', value: HOSTILE_VALUE });
});

it('leaves nothing in a value for Flatcar to replace', () => {
  expect(render({ bootstrap: { type: 'kubeadm', kubeletArgs: { a: '$private_ipv4' } } })).not.toContain('$private');
});

it('gives the same bytes whatever the order of the keys', () => {
  const withLabels = (labels: Record<string, string>) =>
    render({ settings: { labels, taints: [] }, userData: '#!/bin/sh' });
  expect(withLabels({ a: '1', b: '2' })).toBe(withLabels({ b: '2', a: '1' }));
});

it.each([
  ['text/cloud-config', '#cloud-config\nwrite_files: [{ path: /a, permissions: 0644 }]\nruncmd: [ls]\n'],
  ['text/x-shellscript', '#!/bin/sh\ncat <<END\nEND\nexit 0'],
  ['text/jinja2', '## template: jinja\n#cloud-config\nhostname: {{ v1.instance_id }}\n'],
])("carries the user's %s word for word, ahead of the same join", (type, userData) => {
  const combined = render({ userData });

  const [, own = '', join] = combined.split(/^--[0-9a-f]{32}\n/m);
  expect(own).toContain(`Content-Type: ${type}`);
  expect(own).toContain(userData);
  expect(join).toContain('exec kubeadm join');
  expect(readJoinInstructions(combined)).toEqual(readJoinInstructions(render()));
});

it.each([
  OWN_MULTIPART,
  OWN_MULTIPART.replace('\n\n--==OWN==\n', '\n\nA preamble\n--==OWN== \n').concat('An epilogue\n'),
  OWN_MULTIPART.replace('\n--==OWN==--\n', ''),
])('puts the parts of multipart %# word for word ahead of the join', (userData) => {
  const [, ...parts] = render({ userData }).split(/\n--[0-9a-f]{32}\n/);

  expect(parts).toEqual([
    ...OWN_MULTIPART.split(/\n--==OWN==-*\n/).slice(1, -1),
    expect.stringContaining('kubeadm join'),
  ]);
});

describe('the agent of k3s and RKE2', () => {
  it('gets a drop-in that adds to the lists of other files', () => {
    const kubeletArgs = {
      'max-pods': '50',
      'eviction-hard': 'a<1,b<2',
      'register-with-taints': 'a:NoExecute,b:NoExecute',
    };

    expect(configurationOf({ bootstrap: { type: 'k3s', kubeletArgs } })).toEqual({
      server: 'https://api.example.test:6443',
      token: `K10${'cd'.repeat(32)}::abc123.0123456789abcdef`,
      'node-name': 'workers-k3x9ab-1',
      'node-label+': ['poolwright.dev/pool=workers', 'tier=gold'],
      'node-taint+': ['a:NoExecute', 'b:NoExecute', `${STARTUP_TAINT.key}:NoSchedule`, 'gpu=yes:NoSchedule'],
      'kubelet-arg+': ['eviction-hard=a<1,b<2', 'max-pods=50'],
    });
  });

  it.each([
    [undefined, 'https://[fd00::1]:9345'],
    [443, 'https://[fd00::1]:443'],
  ])("finds RKE2's supervisor with supervisorPort %s at %s", (supervisorPort, server) => {
    const join = { ...JOIN_REQUEST.join, apiServerEndpoint: '[fd00::1]:6443' };
    expect(configurationOf({ bootstrap: { type: 'rke2', supervisorPort }, join })).toMatchObject({ server });
  });
});

it('names the filesystem of its script in Ignition 2, and takes the empty lists that Go writes as null', () => {
  const own = { ignition: { version: '2.3.0', config: { replace: { source: null } } }, storage: { files: null } };
  expect(JSON.parse(render({ userData: JSON.stringify(own) })).storage.files).toMatchObject([{ filesystem: 'root' }]);
});

it('takes blank user data for none, and Windows line endings for any others', () => {
  expect(render({ userData: ' \n' })).toBe(render());
  expect(render({ userData: `\uFEFF${OWN_MULTIPART.replaceAll('\n', '\r\n')}` })).toBe(
    render({ userData: OWN_MULTIPART }),
  );
});

it.each([
  ['apt-get install kubeadm', 'must start with #cloud-config or #!'],
  ['runcmd: [ls]\n\n', 'must start with #cloud-config or #!'],
  ['{"ignition": {"version": "3.4.0"},}', "or Ignition's JSON"],
  ['variant: flatcar\nversion: 1.0.0\n', "or Ignition's JSON"],
  ['{"ignition": {"version": "2.0.0"}}', 'must be 2.1.0 or later'],
  ['{"ignition": {"version": "3.4.0", "config": {"replace": {"source": "data:,"}}}}', 'would discard the join'],
  ['{"ignition": {"version": "3.4.0"}, "systemd": {"units": [{"name": "poolwright-join.service"}]}}', 'is taken'],
  ['{"ignition": {"version": "3.4.0"}, "storage": {"files": {}}}', 'must be a list'],
  [OWN_MULTIPART.replace('"==OWN=="', 'other'), 'no part begins with its boundary'],
  [OWN_MULTIPART.replace('setup.sh', 'zzzz.sh'), 'would run after the join'],
])('refuses to combine with text %#', (userData, problem) => {
  expect(() => render({ userData })).toThrow(InputError);
  expect(() => render({ userData })).toThrow(new RegExp(`^template.userData.*: .*${problem}`));
});
