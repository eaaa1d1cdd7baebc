import type { JoinRequest } from '../../shared/kubernetes/join/user-data.ts';

export const JOIN_REQUEST: JoinRequest = {
  bootstrap: { type: 'kubeadm' },
  join: {
    apiServerEndpoint: 'api.example.test:6443',
    caCertHashes: [`sha256:${'ab'.repeat(32)}`],
    caBundleHash: 'cd'.repeat(32),
  },
  token: 'abc123.0123456789abcdef',
  identity: { pool: 'workers', machine: 'workers-k3x9ab-1' },
  settings: { labels: { tier: 'gold' }, taints: [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }] },
  userData: undefined,
};

/** What a shell, a here-document, YAML, MIME or a replacement pattern would each take for syntax. */
export const HOSTILE_VALUE = '$(touch pwned) `id` $& "\' \\n\nEND\n--x\n- é😀\u2028\u0085: # $private_ipv4';

export const OWN_MULTIPART = `MIME-Version: 1.0
Content-Type: multipart/mixed;
  boundary="==OWN=="

--==OWN==
Content-Type: text/cloud-config

#cloud-config
packages: [jq]
--==OWN==
Content-Type: text/x-shellscript
Content-Disposition: attachment; filename="setup.sh"

#!/bin/sh
echo own >>log
--==OWN==--
`;
