import { describe, expect, it } from 'vitest';
import { PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { only } from './brisk-world.ts';
import { startSettledPool } from './small-pool.ts';

const CLUSTER = { provider: 'openstack', cluster: true } as const;
const ROTATING = { template: { bootstrap: { type: 'kubeadm', kubeletArgs: { 'rotate-server-certificates': true } } } };

describe("a kubelet's request for a serving certificate", () => {
  it.each(PROVIDER_NAMES)('is approved on %s, and so is its renewal', async (provider) => {
    const { cluster, pools, sweepAfter, vmOf } = await startSettledPool({ provider, cluster: true }, ROTATING);
    await sweepAfter(0);
    const { name, addresses } = vmOf(1);
    cluster.requestCertificate({ node: name, altNames: [name, ...addresses] });

    await sweepAfter(60, 60);

    expect(cluster.ledger.certificateRequests.map(({ approvedAt }) => Boolean(approvedAt))).toEqual([true, true]);
    expect(cluster.callsTo('approveCertificate')).toHaveLength(2);
    expect((await pools.get()).status.conditions).toEqual([]);
  });

  it("stays pending, with a condition, if it asks for another machine's name or address", async () => {
    const { cluster, sweepAfter, vmOf, condition } = await startSettledPool(CLUSTER, { replicas: 2 });
    const [own, other] = [vmOf(1), vmOf(2)];
    cluster.requestCertificate({ node: own.name, altNames: [own.name, ...other.addresses] });
    cluster.requestCertificate({ node: own.name, altNames: [other.name] });
    cluster.requestCertificate({ node: own.name, altNames: [`${own.name}.example.com`] });
    cluster.requestCertificate({ node: own.name, altNames: [own.name], commonName: `system:node:${other.name}` });

    await sweepAfter(60);

    expect(cluster.ledger.certificateRequests.filter(({ approvedAt }) => approvedAt)).toEqual([]);
    expect(await condition('CertificatesNotApproved')).toMatchObject({ reason: 'RequestRefused' });
  });

  it("is left alone, in silence, if it comes from anyone but one of the pool's kubelets", async () => {
    const { cluster, pools, sweepAfter, vmOf } = await startSettledPool(CLUSTER, {});
    const { name, addresses } = vmOf(1);
    cluster.requestCertificate({ node: 'control-plane', altNames: ['control-plane'] });
    cluster.requestCertificate({ node: name, altNames: addresses, username: 'system:serviceaccount:shop:web' });

    await sweepAfter(60);

    expect(cluster.callsTo('approveCertificate')).toEqual([]);
    expect((await pools.get()).status.conditions).toEqual([]);
  });

  it.each(['list certificatesigningrequests', 'patch certificatesigningrequests/approval', 'approve signers'])(
    'makes the pool say so when Poolwright may not %s',
    async (right) => {
      const options = { ...CLUSTER, cluster: { deniedRights: [right] } };
      const { cluster, pools, sweepAfter } = await startSettledPool(options, ROTATING);

      await sweepAfter(60);
      expect((await pools.get()).status.conditions).toMatchObject([
        { type: 'CertificatesNotApproved', reason: 'Unauthorized', message: expect.stringContaining('rbac.yaml') },
      ]);

      cluster.settings.deniedRights = [];
      await sweepAfter(60);
      expect(only(cluster.ledger.certificateRequests).approvedAt).toBeDefined();
      expect((await pools.get()).status.conditions).toEqual([]);
    },
  );

  it('needs no right in a pool whose kubelets make none', async () => {
    const options = { ...CLUSTER, cluster: { deniedRights: ['list certificatesigningrequests'] } };
    const { pools, sweepAfter } = await startSettledPool(options, {});

    await sweepAfter(60);

    expect((await pools.get()).status.conditions).toEqual([]);
  });
});
