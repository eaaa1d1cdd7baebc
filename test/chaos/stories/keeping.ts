import { plantOrphan } from '../others.ts';
import { damage, restoreTable, servingIn, withdrawSampleImage } from '../upsets.ts';
import { NODES, type Story, sweepOver, VMS, vmOf } from './story.ts';

/** What must stay as it is until a person says otherwise. */
export const KEEPING_STORIES = {
  'the table is restored while a node joins': {
    options: { ...NODES, kubelets: { joinSeconds: 20 } },
    async play(trial) {
      const { world, apply, settle } = trial;
      const timeouts = { orphanGrace: '1m' };
      await apply({ replicas: 1, timeouts });
      await settle();
      await plantOrphan(trial, 1);
      await world.pools.scale(2);
      await world.advance(10);

      const confirm = await restoreTable(trial);
      await world.advance(30);
      await apply({ replicas: 3, timeouts, node: { labels: { tier: 'gold' } } });
      await sweepOver(trial, 90);
      await confirm();
    },
  },

  'a pool is deleted in mid-rollout and keeps its VMs': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle, deletePool } = trial;
      const timeouts = { deregistration: '30s' };
      await apply({ replicas: 1, timeouts });
      await settle();
      await apply({ timeouts, template: world.cloud.samples.otherImage });
      await world.until(() => world.cluster.ledger.node(vmOf(trial, 1).name)?.cordoned);
      await deletePool({ keepVms: true });
    },
  },

  'a pool is deleted and keeps a VM that is still joining': {
    options: { ...NODES, kubelets: { joinsEarly: true }, cloud: { bootSeconds: () => 20 } },
    async play({ world, apply, deletePool }) {
      await apply({ replicas: 1 });
      await world.until(() => world.cluster.ledger.nodes.length);
      await world.advance(19);
      await deletePool({ keepVms: true });
    },
  },

  'a pool with an orphan is deleted': {
    options: VMS,
    async play(trial) {
      await trial.apply({ replicas: 1, timeouts: { orphanGrace: '1m' } });
      await trial.settle();
      await plantOrphan(trial, 1);
      await trial.deletePool();
    },
  },

  'an image is withdrawn': {
    options: VMS,
    async play(trial) {
      await trial.apply({ replicas: 1 });
      await trial.settle();
      await withdrawSampleImage(trial);
      await trial.world.pools.scale(2);
    },
  },

  'records are damaged, and mended': {
    options: VMS,
    async play(trial) {
      await trial.apply({ replicas: 1, timeouts: { orphanGrace: '1m' } });
      await trial.settle();
      for (const machine of [...servingIn(trial), undefined]) {
        const mend = await damage(trial, machine);
        for (const seconds of [70, 70]) await trial.world.sweep().then(() => trial.world.advance(seconds));
        await mend?.();
      }
    },
  },

  'handlers die as they log events': {
    options: VMS,
    async play({ world, apply }) {
      const logsEvent = ({ function: name, input }: (typeof world.calls)[number]) =>
        name === 'reconcile' && JSON.stringify(input.Item ?? '').includes('"events#');
      world.failNext(logsEvent, { die: 'after' });
      world.failNext(logsEvent, { die: 'before', skip: 1 });
      await apply({ replicas: 1 });
    },
  },
} satisfies Record<string, Story>;
