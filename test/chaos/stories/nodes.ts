import {
  forgedRequests,
  keepPodsOff,
  liftTaints,
  plantOrphan,
  plantStrangers,
  runAddOn,
  taintNode,
} from '../others.ts';
import { liftBudget, runWorkload } from '../workload.ts';
import { NODES, type Story, sweepOver, vmOf } from './story.ts';

/** Pools that join a cluster. */
export const NODE_STORIES = {
  'a node comes and goes': {
    options: { ...NODES, cluster: { detachSeconds: 20 }, kubelets: { joinsEarly: true } },
    async play(trial) {
      const { world, apply, settle, sweep, deletePool } = trial;
      const template = { addresses: [`${world.cloud.samples.addressPrefix}.16/30`] };
      await apply({ replicas: 1, template });
      await settle();
      taintNode(trial, vmOf(trial, 1).name);
      await apply({ template, node: { labels: { tier: 'gold' } } });
      await sweep();
      await settle();
      runWorkload(world, 1);
      await world.advance(10);
      await deletePool();
    },
  },

  'orphans and strangers turn up': {
    options: { provider: 'ec2', cluster: true },
    async play(trial) {
      const { world, apply, sweep, pause } = trial;
      const pool = { replicas: 0, timeouts: { orphanGrace: '2m' } };
      await apply(pool);
      await plantStrangers(trial, 1);
      await plantOrphan(trial, 1);
      const { id: vmId, name = '', providerId } = (await plantOrphan(trial, 2)) ?? {};
      world.cluster.plantNode({ name, vmId, providerId, ready: 'True' });
      await sweep();
      await world.advance(60);
      await sweep();

      await pause(true);
      await world.advance(120);
      await sweep();
      await apply({ ...pool, orphans: 'report', paused: false });
      await sweepOver(trial, 130);
      await apply(pool);
      await sweepOver(trial, 130);
      world.cluster.setConditions(name, { Ready: 'Unknown' });
    },
  },

  'a budget holds a drain for a while': {
    options: NODES,
    async play({ world, apply, settle }) {
      await apply({ replicas: 1 });
      await settle();
      runWorkload(world, 2);
      await world.advance(10);
      await world.pools.scale(0);
      await world.advance(30);
      liftBudget(world);
    },
  },

  'critical pods share a node with others': {
    options: NODES,
    async play({ world, apply, settle }) {
      await apply({ replicas: 1 });
      await settle();
      runWorkload(world, 1, { returns: true });
      await world.advance(10);
      await world.pools.scale(0);
    },
  },

  'a blocked drain nears its deadline': {
    options: NODES,
    async play({ world, apply, settle }) {
      await apply({ replicas: 1, timeouts: { drain: '1m', deregistration: '90s' } });
      await settle();
      runWorkload(world, 2);
      await world.advance(10);
      await world.pools.scale(0);
    },
  },

  'an empty node leaves its load balancers': {
    options: NODES,
    async play({ world, apply, settle }) {
      await apply({ replicas: 1, timeouts: { drain: '20s', deregistration: '40s' } });
      await settle();
      await world.pools.scale(0);
    },
  },

  'a node joins a cluster with no cloud controller': {
    options: { ...NODES, kubelets: { providerIdSeconds: Infinity } },
    async play(trial) {
      runAddOn(trial, 20);
      await trial.apply({ replicas: 1 });
    },
  },

  'a node waits for its cloud controller': {
    options: { ...NODES, kubelets: { providerIdSeconds: 20 } },
    async play({ apply }) {
      await apply({ replicas: 1, template: withKubeletArgs({ 'cloud-provider': 'external' }) });
    },
  },

  'honest and forged certificate requests come': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle } = trial;
      await apply({ replicas: 1, template: withKubeletArgs({ 'rotate-server-certificates': true }) });
      await settle();
      const requests = world.cluster.ledger.nodes.flatMap((node) => forgedRequests(trial, node));
      for (const request of requests) world.cluster.requestCertificate(request);
    },
  },

  'a new node stops taking pods in a rollout': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle, sweep } = trial;
      await apply({ replicas: 2 });
      await settle();
      await apply({ template: world.cloud.samples.otherImage });
      await world.until(() => vmOf(trial, 1).deleteRequestedAt);
      keepPodsOff(trial, vmOf(trial, 3).name);
      await sweep();
      await world.advance(30);
      liftTaints(trial);
    },
  },

  'a drain is paused, and runs out of time': {
    options: NODES,
    async play({ world, apply, settle, pause }) {
      await apply({ replicas: 1, timeouts: { drain: '30s' } });
      await settle();
      runWorkload(world, 2);
      await world.pools.scale(0);
      await world.advance(5);
      await pause(true);
      await world.advance(60);
      await pause(false);
    },
  },

  'a node never joins': {
    options: { ...NODES, kubelets: { neverJoins: ({ name }) => name.endsWith('-1') } },
    async play({ apply }) {
      await apply({ replicas: 1, timeouts: { creation: '1m' } });
    },
  },

  'a pool is deleted and keeps its VMs': {
    options: NODES,
    async play({ apply, settle, deletePool }) {
      await apply({ replicas: 1 });
      await settle();
      await deletePool({ keepVms: true });
    },
  },
} satisfies Record<string, Story>;

function withKubeletArgs(kubeletArgs: object) {
  return { bootstrap: { type: 'kubeadm', kubeletArgs } };
}
