import { describe, expect, it } from 'vitest';
import { MACHINE_LABEL, type NodeSettings, POOL_LABEL, STARTUP_TAINT } from '../../shared/domain/node.ts';
import { nodeTransport } from '../../shared/http/node-transport.ts';
import type { Cluster } from '../../shared/kubernetes/cluster.ts';
import { openingsOn, type Stage, unique } from './stage.ts';

const NONE: NodeSettings = { labels: {}, taints: [] };
const NOT_READY = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };

export function describeNodes(currentStage: () => Stage): void {
  const { start, startWithNode } = openingsOn(currentStage);

  describe('nodes', () => {
    it('reads a node as it registers, becomes Ready and falls ill', async () => {
      const { stage, name, node, read } = await startWithNode({
        providerId: 'openstack:///1',
        taints: [STARTUP_TAINT],
      });
      expect(node).toMatchObject({ name, providerId: 'openstack:///1', ready: false, cordoned: false });
      expect(node).toMatchObject({ taints: [STARTUP_TAINT, NOT_READY], problems: ['Ready is False'] });

      await stage.setConditions(name, { Ready: 'True', DiskPressure: 'False', EtcdIsVoter: 'True' });
      expect(await read()).toMatchObject({ ready: true, problems: [] });

      await stage.setConditions(name, { Ready: 'Unknown', DiskPressure: 'True' });
      const ill = await read();
      expect(ill).toMatchObject({ ready: false, problems: ['Ready is Unknown', 'DiskPressure'] });
      expect(ill.readyChangedAt).toBeGreaterThanOrEqual(node.createdAt);
    });

    it('finds no node of an unknown name', async () => {
      expect(await start().cluster.getNode('nobody')).toBeUndefined();
    });

    it("lists a pool's nodes and the unclaimed ones, across pages", async () => {
      const { stage, cluster } = start((request) =>
        nodeTransport({ ...request, url: request.url.replace(/limit=\d+/, 'limit=2') }),
      );
      const pool = unique('pool');
      const names = [1, 2, 3, 4, 5].map((ordinal) => `${pool}-${ordinal}`);
      for (const name of names) await stage.registerNode({ name, labels: { [POOL_LABEL]: pool } });
      await stage.registerNode({ name: `${pool}-claimed`, labels: { [POOL_LABEL]: 'other', [MACHINE_LABEL]: 'm' } });
      const listed = async (which: Parameters<Cluster['listNodes']>[0]) =>
        (await cluster.listNodes(which)).map(({ name }) => name).filter((name) => name.startsWith(pool));

      expect(await listed({ pool })).toEqual(names);
      expect(await listed('unclaimed')).toEqual(names);
      expect(await listed({ pool: 'other' })).toEqual([`${pool}-claimed`]);
    });

    it('labels, taints and opens a node in one write, and then writes no more', async () => {
      const { cluster, node, read, identity, writes } = await startWithNode({ taints: [STARTUP_TAINT] });
      const settings: NodeSettings = {
        labels: { 'node-role.kubernetes.io/worker': '', tier: 'gold' },
        taints: [{ key: 'gpu', value: '', effect: 'NoSchedule' }],
      };

      const configured = await cluster.configureNode(node, identity, settings);
      await cluster.configureNode(await read(), identity, settings);

      expect(configured).toEqual(await read());
      expect(configured?.taints).toEqual([NOT_READY, { key: 'gpu', effect: 'NoSchedule' }]);
      expect(configured?.labels).toMatchObject({
        ...settings.labels,
        [POOL_LABEL]: identity.pool,
        [MACHINE_LABEL]: node.name,
      });
      expect(writes).toEqual(['PATCH']);
    });

    it('gives a node its provider id, but never another than the one that it has', async () => {
      const { cluster, node, read, identity } = await startWithNode();

      await cluster.configureNode(node, { ...identity, providerId: 'openstack:///first' }, NONE);
      await cluster.configureNode(node, { ...identity, providerId: 'openstack:///second' }, NONE);

      expect((await read()).providerId).toBe('openstack:///first');
    });

    it("reads and approves a kubelet's request for a serving certificate", async () => {
      const { stage, cluster, name } = await startWithNode();
      const pending = async () => (await cluster.pendingCertificateRequests()).filter(({ node }) => node === name);
      await stage.requestCertificate({ node: name, altNames: [name, '10.0.0.5', 'fd00::5'] });
      const [request] = await pending();
      expect(request?.hosts).toEqual([name, '10.0.0.5', 'fd00::5']);

      await cluster.approveCertificate({ ...request, resourceVersion: String(Number(request.resourceVersion) - 1) });
      expect(await pending(), 'a request that has changed since it was read').toHaveLength(1);
      await cluster.approveCertificate(request);
      await cluster.approveCertificate(request);

      expect(await pending()).toEqual([]);
    });

    it('keeps a taint that another controller wrote meanwhile', async () => {
      const { stage, cluster, node, read, identity } = await startWithNode({ taints: [STARTUP_TAINT] });
      const foreign = { key: 'example.com/agent', effect: 'NoExecute', timeAdded: '2026-01-01T00:00:00Z' };
      await stage.addTaint(node.name, foreign);

      await cluster.configureNode(node, identity, NONE);

      expect((await read()).taints).toEqual([NOT_READY, foreign]);
    });

    it('takes away only what the pool set before', async () => {
      const theirs = { key: 'old', effect: 'PreferNoSchedule' };
      const { cluster, node, read, identity } = await startWithNode({ labels: { theirs: 'yes' }, taints: [theirs] });
      await cluster.configureNode(node, identity, {
        labels: { old: 'a', changed: 'a' },
        taints: [
          { key: 'old', effect: 'NoSchedule' },
          { key: 'changed', value: 'a', effect: 'NoSchedule' },
        ],
      });

      const changed = { key: 'changed', value: 'b', effect: 'NoSchedule' } as const;
      await cluster.configureNode(await read(), identity, { labels: { changed: 'b' }, taints: [changed] });
      const { labels, taints } = await read();
      expect([labels.old, labels.changed, labels.theirs]).toEqual([undefined, 'b', 'yes']);
      expect(taints).toEqual([theirs, NOT_READY, changed]);

      await cluster.configureNode(await read(), identity, NONE);
      expect(await read()).toMatchObject({ taints: [theirs, NOT_READY] });
      expect((await read()).annotations).toEqual({});
    });

    it('cordons a node that has changed since it was read', async () => {
      const { stage, cluster, node, read } = await startWithNode();
      await stage.setConditions(node.name, { Ready: 'True' });

      await cluster.cordon(node);

      expect((await read()).cordoned).toBe(true);
    });

    it('deletes a node, and takes every later call on it in its stride', async () => {
      const { cluster, node, identity } = await startWithNode();

      await cluster.deleteNode(node);
      await cluster.deleteNode(node);
      await cluster.cordon(node);

      expect(await cluster.getNode(node.name)).toBeUndefined();
      expect(await cluster.configureNode(node, identity, NONE)).toBeUndefined();
    });

    it('leaves a newer node of the same name alone', async () => {
      const { stage, cluster, node, read, identity } = await startWithNode();
      await stage.removeNode(node.name);
      await stage.registerNode({ name: node.name, taints: [STARTUP_TAINT] });
      const newer = await read();

      expect(await cluster.configureNode(node, identity, NONE)).toBeUndefined();
      await cluster.cordon(node);
      await cluster.deleteNode(node);

      expect(await read()).toEqual(newer);
    });
  });
}
