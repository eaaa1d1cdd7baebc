import { describe, expect, it, vi } from 'vitest';
import { nodeTransport } from '../../shared/http/node-transport.ts';
import { openingsOn, type Stage, type StagePod, unique } from './stage.ts';

export function describeDraining(currentStage: () => Stage): void {
  const { start, startWithReadyNode } = openingsOn(currentStage);

  describe('draining', () => {
    it('evicts a pod once, and is done only when it has gone', async () => {
      const { stage, cluster, node, writes } = await startWithReadyNode();
      const pod = unique('web');
      await stage.addPod({ name: pod, node: node.name });
      const waiting = { done: false, blocked: false, waitingFor: `Waiting for pod default/${pod} to stop` };

      expect(await cluster.evictPods(node)).toEqual(waiting);
      expect(await stage.podState(pod)).toBe('terminating');
      expect(await cluster.evictPods(node)).toEqual(waiting);
      await stage.finishPod(pod);

      expect(await cluster.evictPods(node)).toEqual({ done: true });
      expect(writes).toEqual(['POST']);
    });

    it("clears finished pods, and spares DaemonSets', mirror pods and other nodes'", async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const other = await startWithReadyNode();
      const pods: StagePod[] = [
        { name: unique('job'), node: node.name, finished: true },
        { name: unique('daemon'), node: node.name, owner: 'DaemonSet' },
        { name: unique('static'), node: node.name, owner: 'Node' },
        { name: unique('web'), node: other.name },
      ];
      for (const pod of pods) await stage.addPod(pod);

      await cluster.evictPods(node);

      expect(await cluster.evictPods(node)).toEqual({ done: true });
      const states = await Promise.all(pods.map(({ name }) => stage.podState(name)));
      expect(states).toEqual(['gone', 'present', 'present', 'present']);
    });

    it('names the budget that holds a pod, evicts the rest, and goes on when it relents', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const [app, free] = [unique('db'), unique('cache')];
      await stage.addPod({ name: `${app}-0`, node: node.name, app });
      await stage.addPod({ name: free, node: node.name });
      await stage.setBudget({ name: `${app}-budget`, app, minAvailable: 1 });

      expect(await cluster.evictPods(node)).toEqual({
        done: false,
        blocked: true,
        waitingFor: `Waiting for pod default/${app}-0, whose eviction is blocked by disruption budget ${app}-budget, and for 1 more pod`,
      });
      expect([await stage.podState(`${app}-0`), await stage.podState(free)]).toEqual(['present', 'terminating']);

      await stage.setBudget({ name: `${app}-budget`, app, minAvailable: 0 });
      expect(await cluster.evictPods(node)).toMatchObject({ done: false, blocked: false });
      expect(await stage.podState(`${app}-0`)).toBe('terminating');
    });

    it('evicts no more pods than a budget allows', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const app = unique('web');
      const pods = [0, 1, 2].map((ordinal) => `${app}-${ordinal}`);
      for (const name of pods) await stage.addPod({ name, node: node.name, app });
      await stage.setBudget({ name: app, app, minAvailable: 2 });

      expect(await cluster.evictPods(node)).toMatchObject({ blocked: true });

      const states = await Promise.all(pods.map((name) => stage.podState(name)));
      expect(states.sort()).toEqual(['present', 'present', 'terminating']);
    });

    it('reports a pod that two budgets select as blocked', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const app = unique('db');
      await stage.addPod({ name: app, node: node.name, app });
      for (const name of [`${app}-a`, `${app}-b`]) await stage.setBudget({ name, app, minAvailable: 0 });

      expect(await cluster.evictPods(node)).toMatchObject({
        blocked: true,
        waitingFor: expect.stringContaining(
          `default/${app}, whose eviction is blocked by overlapping disruption budgets`,
        ),
      });
    });

    it.each(['Invalid', 'Forbidden'] as const)('is blocked by an admission policy that answers %s', async (reason) => {
      const { stage, cluster, node } = await startWithReadyNode();
      const [pod, name] = [unique('db'), unique('backups')];
      await stage.addPod({ name: pod, node: node.name });
      await stage.addAdmissionPolicy({ name, pod, reason, message: 'a backup is running' });

      expect(await cluster.evictPods(node)).toEqual({
        done: false,
        blocked: true,
        waitingFor: `Waiting for pod default/${pod}, whose eviction is blocked by admission policy ${name} (a backup is running)`,
      });
      expect(await stage.podState(pod)).toBe('present');
    });

    it('evicts critical pods last, each group once the one before has gone', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const [web, dns, mount] = [unique('web'), unique('dns'), unique('mount')];
      await stage.addPod({ name: web, node: node.name });
      await stage.addPod({ name: dns, node: node.name, priorityClass: 'system-cluster-critical' });
      await stage.addPod({ name: mount, node: node.name, priorityClass: 'system-node-critical' });
      const statesAfterLook = async () => {
        await cluster.evictPods(node);
        return Promise.all([web, dns, mount].map((name) => stage.podState(name)));
      };

      expect(await statesAfterLook()).toEqual(['terminating', 'present', 'present']);
      await stage.endContainers(web);
      expect(await statesAfterLook()).toEqual(['terminating', 'present', 'present']);
      await stage.finishPod(web);
      expect(await statesAfterLook()).toEqual(['gone', 'terminating', 'present']);
      await stage.finishPod(dns);
      expect(await statesAfterLook()).toEqual(['gone', 'gone', 'terminating']);
    });

    it('does not wait for a pod that has stopped, and that only a finalizer keeps', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const name = unique('job');
      await stage.addPod({ name, node: node.name, hasFinalizer: true });
      expect(await cluster.evictPods(node)).toMatchObject({ done: false });

      await stage.endContainers(name);
      await stage.finishPod(name);

      expect(await cluster.evictPods(node)).toEqual({ done: true });
      expect(await stage.podState(name)).toBe('terminating');
    });

    it('is not held by a finished pod that may not be evicted', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const pod = unique('job');
      await stage.addPod({ name: pod, node: node.name, finished: true });
      await stage.addAdmissionPolicy({ name: pod, pod, reason: 'Invalid', message: 'jobs stay' });

      expect(await cluster.evictPods(node)).toEqual({ done: true });
    });

    it('gives up on a pod and its volume a minute after its grace period', async ({ onTestFinished }) => {
      const { stage, read } = await startWithReadyNode();
      // The server's clock is what counts, so it has to seem to move with this test's.
      const { cluster } = start(async (request) => {
        const response = await nodeTransport(request);
        return { ...response, headers: { ...response.headers, date: new Date().toUTCString() } };
      });
      const [node, name] = [await read(), unique('stuck')];
      await stage.addPod({ name, node: node.name, graceSeconds: 600, volume: unique('pv') });
      const before = Date.now();
      await cluster.evictPods(node);
      const after = Date.now();
      vi.useFakeTimers({ toFake: ['Date'] });
      onTestFinished(() => void vi.useRealTimers());

      vi.setSystemTime(before + 655_000);
      expect(await cluster.evictPods(node)).toMatchObject({ done: false });
      vi.setSystemTime(after + 661_000);
      expect(await cluster.evictPods(node)).toEqual({ done: true, leftBehind: [expect.stringContaining(name)] });
      expect(await cluster.attachedVolumes(node)).toEqual([]);
    });

    it('lets the pod of a deleted DaemonSet stop', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const name = unique('daemon');
      await stage.addPod({ name, node: node.name, owner: 'DaemonSet' });
      await stage.deleteDaemonSetOf(name);

      expect(await cluster.evictPods(node)).toMatchObject({ done: false, blocked: false });
      await stage.finishPod(name);
      expect(await cluster.evictPods(node)).toEqual({ done: true });
    });

    it('waits for a disk that a pod described itself, unless that pod stays', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const other = await startWithReadyNode();
      const [name, volume] = [unique('db'), unique('disk')];
      await stage.addPod({ name, node: node.name, volume, inlineVolume: true });
      await stage.addPod({
        name: unique('daemon'),
        node: other.name,
        owner: 'DaemonSet',
        volume: unique('disk'),
        inlineVolume: true,
      });
      await stage.finishPod(name);

      expect(await cluster.attachedVolumes(node)).toEqual([expect.stringContaining(volume)]);
      expect(await cluster.attachedVolumes(other.node)).toEqual([]);
    });

    it('takes a node out of load balancers in the write that cordons it', async () => {
      const { cluster, read, writes } = await startWithReadyNode();

      await cluster.cordon(await read());
      await cluster.cordon(await read());

      const labels = { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' };
      expect(await read()).toMatchObject({ cordoned: true, labels });
      expect(writes).toEqual(['PATCH']);
    });

    it('spares a pod that took the name of the one that it listed', async () => {
      const { stage, node } = await startWithReadyNode();
      const other = await startWithReadyNode();
      const name = unique('db');
      await stage.addPod({ name, node: node.name });
      const replace = vi.fn(async () => {
        await stage.finishPod(name);
        await stage.addPod({ name, node: other.name });
      });
      const { cluster } = start(async (request) => {
        if (request.method === 'POST') await replace();
        return nodeTransport(request);
      });

      await cluster.evictPods(node);

      expect(replace).toHaveBeenCalledOnce();
      expect(await stage.podState(name)).toBe('present');
      expect(await cluster.evictPods(node)).toEqual({ done: true });
    });

    it('counts a pod that went by itself as gone', async () => {
      const { stage, node } = await startWithReadyNode();
      const name = unique('web');
      await stage.addPod({ name, node: node.name });
      const { cluster } = start(async (request) => {
        if (request.method === 'POST') await stage.finishPod(name);
        return nodeTransport(request);
      });

      expect(await cluster.evictPods(node)).toEqual({ done: true });
    });

    it('lists the volumes still attached, but for those of pods that stay', async () => {
      const { stage, cluster, node } = await startWithReadyNode();
      const [other, empty] = [await startWithReadyNode(), await startWithReadyNode()];
      const [pod, volume] = [unique('db'), unique('pv')];
      await stage.addPod({ name: pod, node: node.name, volume });
      await stage.addPod({ name: unique('daemon'), node: node.name, owner: 'DaemonSet', volume: unique('pv') });
      await stage.addPod({ name: unique('db'), node: other.name, volume: unique('pv') });
      await stage.finishPod(pod);

      expect(await cluster.attachedVolumes(node)).toEqual([volume]);
      expect(await cluster.attachedVolumes(empty.node)).toEqual([]);
    });
  });
}
