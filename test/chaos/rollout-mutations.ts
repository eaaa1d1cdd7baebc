import type { Mutation } from './mutation.ts';

export const ROLLOUT_MUTATIONS: Record<string, Mutation> = {
  soak: {
    edits: [["(settings.cluster ? '5m' : '0s')", "'0s'"]],
    breaks: 'a bad revision costs no capacity',
    caughtBy: 'an image breaks its nodes within the soak',
  },
  'canary-gate': {
    edits: [['rolloutIsOn, canariesHavePassed,', 'rolloutIsOn,']],
    breaks: 'a bad revision costs no capacity',
    caughtBy: 'an image breaks its nodes within the soak',
  },
  'rollout-pause': {
    edits: [['if (pool.isRolloutPaused) return { gate', 'if (false) return { gate']],
    breaks: 'a stopped rollout replaces nothing',
    caughtBy: 'a rollout is paused',
  },
  window: {
    edits: [['if (opensAt === undefined) return undefined;', 'return undefined;']],
    breaks: 'windows hold',
    caughtBy: 'a rollout waits for its window',
  },
  'ready-hook': {
    edits: [["const held = await waitForHooks(context, 'beforeReady');", 'const held = undefined;']],
    breaks: 'hooks hold',
    caughtBy: 'one hook is completed, and two time out',
  },
  'drain-hook': {
    edits: [["drainOf(context.machine) ? undefined : await waitForHooks(context, 'beforeDrain')", 'undefined']],
    breaks: 'hooks hold',
    caughtBy: 'one hook is completed, and two time out',
  },
  'hook-timeout': {
    edits: [
      [
        'hooks.since + durationMs(hook.timeout)',
        "hooks.since + (hook.onTimeout === 'fail' ? durationMs(hook.timeout) : 1)",
      ],
    ],
    breaks: 'hooks hold',
    caughtBy: 'one hook is completed, and two time out',
  },
};
