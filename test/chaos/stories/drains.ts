import { afflict, lockOutOfCluster, plantBusyOrphan, servingIn, warnOfInterruption } from '../upsets.ts';
import { liftBudget, runWorkload } from '../workload.ts';
import { NODES, type Story, sweepOver } from './story.ts';

/** Drains that take long, and the deadlines that they have or lack. */
export const DRAIN_STORIES = {
  'a budget holds a drain for hours': {
    options: NODES,
    async play({ world, apply, settle }) {
      await apply({ replicas: 1 });
      await settle();
      world.cluster.addBudget({ name: 'web', minAvailable: 1 });
      world.cluster.addPod({ name: 'web' });
      await world.pools.scale(0);
      await world.advance(2 * 3600 + 300);
      liftBudget(world);
    },
  },

  'a budget holds a repair for good': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle } = trial;
      await apply({ replicas: 1, timeouts: { health: '1m' } });
      await settle();
      world.cluster.addBudget({ name: 'db', minAvailable: 1 });
      world.cluster.addPod({ name: 'db' });
      afflict(trial, servingIn(trial), 'KernelDeadlock');
      await sweepOver(trial, 70);
    },
  },

  'the cluster cannot be read in a drain': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle } = trial;
      await apply({ replicas: 1, timeouts: { drain: '1m' } });
      await settle();
      runWorkload(world, 2);
      await world.pools.scale(0);
      await world.advance(10);
      const letIn = lockOutOfCluster(trial, 401);
      await world.advance(120);
      letIn();
    },
  },

  'a volume is slow to detach': {
    options: { ...NODES, cluster: { detachSeconds: 200 } },
    async play({ world, apply, settle }) {
      await apply({ replicas: 1 });
      await settle();
      world.cluster.addPod({ name: 'db', volume: 'db-data' });
      await world.pools.scale(0);
    },
  },

  'a volume outlasts the deadline': {
    options: { ...NODES, cluster: { detachSeconds: 200 } },
    async play({ world, apply, settle }) {
      await apply({ replicas: 1, timeouts: { drain: '30s' } });
      await settle();
      world.cluster.addPod({ name: 'db', volume: 'db-data' });
      await world.pools.scale(0);
    },
  },

  'a node is cut off and scaled away': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle } = trial;
      await apply({ replicas: 1 });
      await settle();
      world.cluster.addPod({ name: 'web' });
      afflict(trial, servingIn(trial), 'Ready');
      await world.pools.scale(0);
    },
  },

  'a spot warning comes': {
    options: { provider: 'ec2', cluster: true },
    async play(trial) {
      const { world, apply, settle } = trial;
      await apply({ replicas: 1, template: { spot: true } });
      await settle();
      runWorkload(world, 1);
      for (const machine of servingIn(trial)) warnOfInterruption(trial, machine);
      await world.advance(130);
    },
  },

  "an orphan's node fails, recovers and fails again": {
    options: NODES,
    async play(trial) {
      const { world, apply } = trial;
      await apply({ replicas: 0, timeouts: { orphanGrace: '2m' } });
      const { name = '' } = (await plantBusyOrphan(trial, 1)) ?? {};
      await sweepOver(trial, 300);
      for (const Ready of ['False', 'True', 'False'] as const) {
        world.cluster.setConditions(name, { Ready });
        await sweepOver(trial, 130);
      }
    },
  },
} satisfies Record<string, Story>;
