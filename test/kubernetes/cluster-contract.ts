import { createHash, randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { parseKubeconfig } from '../../shared/kubernetes/kubeconfig.ts';
import { describeDraining } from './drain-contract.ts';
import { describeNodes } from './node-contract.ts';
import { connect, openingsOn, PATIENTLY, type Stage } from './stage.ts';

const tokenId = () => randomBytes(3).toString('hex');
const inMinutes = (minutes: number) => Date.now() + minutes * 60_000;

/** What `Cluster` promises. It runs on the simulator and on a real API server, which keeps the simulator honest. */
export function describeClusterContract(currentStage: () => Stage): void {
  const { start } = openingsOn(currentStage);

  describe('access', () => {
    it('knows the cluster by the uid of kube-system', async () => {
      const { stage, cluster } = start();
      expect(await cluster.identity()).toBe(await stage.identity());
    });

    it('tells nodes the published address and the hash of the CA', async () => {
      const { stage, cluster } = start();
      expect(await cluster.joinInfo()).toEqual({
        apiServerEndpoint: 'control-plane.test:6443',
        caCertHashes: [await stage.caCertHash()],
        caBundleHash: createHash('sha256')
          .update(parseKubeconfig(stage.kubeconfig).tls.ca ?? '')
          .digest('hex'),
      });
    });

    it('lacks no right', async () => {
      expect(await start().cluster.missingRights()).toEqual([]);
    });

    it('reports a wrong token as Unauthorized, and not as a missing node', async () => {
      const cluster = connect(currentStage().kubeconfig.replace(/token: \S+/, 'token: wrong'));
      await expect(cluster.getNode('any')).rejects.toMatchObject({
        kind: 'Unauthorized',
        message: expect.stringMatching(/^cluster: cannot read node any: Unauthorized/),
      });
    });
  });

  describe('bootstrap tokens', () => {
    it('makes one token that logs in, however many ask for it at once', async () => {
      const { stage, cluster } = start();
      const request = { id: tokenId(), machine: 'workers-1', expiresAt: inMinutes(20) };

      const [token = '', ...others] = await Promise.all([1, 2, 3].map(() => cluster.ensureToken(request)));

      expect(token).toMatch(new RegExp(`^${request.id}\\.[a-z0-9]{16}$`));
      expect(others).toEqual([token, token]);
      await expect.poll(() => stage.acceptsToken(token), PATIENTLY).toBe(true);
      expect(await stage.acceptsToken(`${request.id}.0123456789abcdef`)).toBe(false);
    });

    it('moves the expiry forward and never back', async () => {
      const { stage, cluster } = start();
      const id = tokenId();
      const until = (time: string) => cluster.ensureToken({ id, machine: 'workers-1', expiresAt: Date.parse(time) });

      const token = await until('2099-01-01T00:00:00Z');
      expect(await until('2099-06-01T00:00:00.200Z')).toBe(token);
      expect(await until('2099-03-01T00:00:00Z')).toBe(token);

      expect(await stage.tokenExpiry(id)).toBe('2099-06-01T00:00:01Z');
    });

    it("neither takes, extends nor deletes another machine's token", async () => {
      const { stage, cluster } = start();
      const id = tokenId();
      await cluster.ensureToken({ id, machine: 'theirs', expiresAt: Date.parse('2099-01-01T00:00:00Z') });

      expect(await cluster.ensureToken({ id, machine: 'ours', expiresAt: Date.parse('2099-06-01') })).toBeUndefined();
      await cluster.deleteToken({ id, machine: 'ours' });

      expect(await stage.tokenExpiry(id)).toBe('2099-01-01T00:00:00Z');
    });

    it('deletes a token, twice if asked', async () => {
      const { stage, cluster } = start();
      const request = { id: tokenId(), machine: 'workers-1', expiresAt: inMinutes(20) };
      const token = (await cluster.ensureToken(request)) ?? expect.unreachable();

      await cluster.deleteToken(request);
      await cluster.deleteToken(request);

      expect(await stage.tokenExpiry(request.id)).toBeUndefined();
      await expect.poll(() => stage.acceptsToken(token), PATIENTLY).toBe(false);
    });
  });

  describeNodes(currentStage);
  describeDraining(currentStage);
}
