import { HOOKS } from '../pool-fields.ts';
import { spoilOtherImages } from '../upsets.ts';
import { liftBudget, runWorkload } from '../workload.ts';
import { NODES, type Story, sweepOver, VMS, vmOf } from './story.ts';

/** What holds a rollout or a machine back. */
export const ROLLOUT_STORIES = {
  'an image breaks its nodes within the soak': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle } = trial;
      await apply({ replicas: 2 });
      await settle();
      runWorkload(world, 2);
      const mend = spoilOtherImages(trial, { afterSeconds: 90 });
      await apply({ template: world.cloud.samples.otherImage });
      await sweepOver(trial, 60, 60, 240);
      mend();
      liftBudget(world);
    },
  },

  'a rollout is paused': {
    options: VMS,
    async play({ world, apply, settle, rollout }) {
      await apply({ replicas: 1 });
      await settle();
      await apply({ template: world.cloud.samples.otherImage });
      await world.advance(1);
      await rollout('pause');
      await world.advance(60);
      await rollout('resume');
    },
  },

  'a rollout waits for its window': {
    options: VMS,
    async play({ world, apply, settle }) {
      const maintenance = { windows: [{ cron: '*/10 * * * *', duration: '1m' }] };
      await apply({ replicas: 1, maintenance });
      await settle();
      await world.advance(720 - ((Date.now() / 1000) % 600));
      await apply({ maintenance, template: world.cloud.samples.otherImage });
    },
  },

  'one hook is completed, and two time out': {
    options: NODES,
    async play(trial) {
      const { world, apply, settle, completeHook } = trial;
      await apply({ replicas: 1, hooks: { ...HOOKS, beforeReady: [{ name: 'enrol' }] } });
      await world.advance(30);
      await completeHook(vmOf(trial, 1).name, 'enrol');
      await settle();
      await world.pools.scale(0);
    },
  },
} satisfies Record<string, Story>;
