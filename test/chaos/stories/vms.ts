import { quotingSecrets } from '../../conformance/secrets.ts';
import { USER_SECRET } from '../referee/secrets.ts';
import { holdNext } from '../staging.ts';
import { type Story, VMS, vmOf } from './story.ts';

/** Pools of plain VMs. */
export const VM_STORIES = {
  'two pools reserve on one network': {
    options: { provider: 'anexia' },
    async play({ world, apply }) {
      // The second machine comes while the first one's reservation is under way.
      await apply({ replicas: 1 });
      await world.advance(0.01);
      await apply({ name: 'neighbours', replicas: 1 });
    },
  },

  'a deletion overtakes a create': {
    options: VMS,
    async play({ world, apply, settle }) {
      // The create has read its machine, and goes on only when that has been deleted.
      const create = holdNext(world, { function: 'create', service: 'secretsmanager' });
      await apply({ replicas: 1 });
      await create.reached();
      await world.pools.scale(0);
      await settle();
      await world.advance(10);
      await create.release();
    },
  },

  'a handler dies after a create': {
    options: { provider: 'anexia' },
    async play({ world, apply }) {
      world.failNext({ role: 'createVm' }, { die: 'after' });
      await apply({ replicas: 1 });
    },
  },

  'a scale-up overtakes a plan': {
    options: VMS,
    async play({ world, apply, settle }) {
      await apply({ replicas: 1 });
      await settle();
      const read = holdNext(world, { function: 'reconcile', operation: 'Query' }, { afterEffect: true });
      await world.pools.scale(0);
      await read.reached();
      await world.pools.scale(1);
      await read.release();
    },
  },

  'three boots fail, and two consoles cannot be read': {
    options: { provider: 'ec2' },
    async play({ world, apply }) {
      world.cloud.failNextBoots(3);
      world.cloud.failNext('readConsole', { delaySeconds: 600 });
      world.cloud.failNext('readConsole', { status: 403 });
      await apply({ replicas: 1 });
    },
  },

  'a paused pool is scaled': {
    options: VMS,
    async play({ world, apply, sweep, pause }) {
      await apply({ replicas: 1, paused: true });
      await sweep();
      await world.advance(10);
      await pause(false);
    },
  },

  'a rollout in percentages': {
    options: { ...VMS, cloud: { deleteSeconds: 10 } },
    async play({ world, apply, settle }) {
      const rollout = { maxSurge: '25%', maxUnavailable: '50%' };
      await apply({ replicas: 3, rollout });
      await settle();
      await apply({ rollout, template: world.cloud.samples.otherImage });
    },
  },

  'a new machine breaks in a rollout': {
    options: VMS,
    async play(trial) {
      const { world, apply, settle, sweep } = trial;
      await apply({ replicas: 2 });
      await settle();
      await apply({ template: world.cloud.samples.otherImage });
      await world.until(() => vmOf(trial, 1).deleteRequestedAt);
      world.cloud.tamper(vmOf(trial, 3).id, 'stopped');
      await sweep();
      await world.advance(30);
      world.cloud.tamper(vmOf(trial, 3).id, 'running');
      await sweep();
    },
  },

  'a rollout is undone': {
    options: VMS,
    async play({ world, apply, settle, rollout }) {
      await apply({ replicas: 1 });
      await settle();
      await apply({ template: world.cloud.samples.otherImage });
      await world.advance(1);
      await rollout('undo');
    },
  },

  'a machine grows old': {
    options: VMS,
    async play({ world, apply, settle, sweep }) {
      await apply({ replicas: 1, maxAge: '3h' });
      await settle();
      await world.advance(2 * 3600);
      await sweep();
      await world.advance(3600 + 60);
      await sweep();
      await settle();
      await apply();
    },
  },

  'a pool with marks shrinks': {
    options: VMS,
    async play(trial) {
      const { world, apply, settle, sweep, mark } = trial;
      await apply({ replicas: 5, maxInFlight: 3 });
      await settle();
      await mark(vmOf(trial, 1).name, 'protected');
      await mark(vmOf(trial, 4).name, 'first');
      world.cloud.tamper(vmOf(trial, 5).id, 'stopped');
      await sweep();
      for (const replicas of [4, 3, 0]) {
        await world.pools.scale(replicas);
        await world.advance(5);
      }
    },
  },

  'a pool in three zones changes size': {
    options: VMS,
    async play({ world, apply, settle }) {
      const { zones } = world.cloud.samples;
      for (const replicas of [4, 3, 4, 3]) {
        await apply({ replicas, zones });
        await settle();
      }
      await apply({ zones: zones.slice(1) });
    },
  },

  'three of four machines break': {
    options: VMS,
    async play(trial) {
      const { world, apply, settle, sweep } = trial;
      await apply({ replicas: 4, timeouts: { health: '2m' }, repair: { maxConcurrent: 1 } });
      await settle();
      for (const ordinal of [1, 2]) world.cloud.tamper(vmOf(trial, ordinal).id, 'stopped');
      await sweep();
      await sweep();
      world.cloud.tamper(vmOf(trial, 3).id, 'stopped');
      await sweep();
      await world.advance(150);
      await sweep();
      world.cloud.tamper(vmOf(trial, 3).id, 'running');
      await sweep();
      await world.advance(150);
      await sweep();
    },
  },

  'the cloud goes down during a repair': {
    options: VMS,
    async play(trial) {
      const { world, apply, settle, sweep } = trial;
      const timeouts = { health: '1m' };
      await apply({ replicas: 2, timeouts, repair: { maxConcurrent: 1 } });
      await settle();
      for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, 'stopped');
      await sweep();
      await world.advance(70);
      await sweep();

      // The second machine is overdue, and its turn comes in the outage.
      const endOutage = world.cloud.failNext('*', { status: 503, times: Infinity });
      await sweep();
      await apply({ timeouts, repair: { maxConcurrent: 2 } });
      await world.advance(1);
      endOutage();
      await sweep();
    },
  },

  'four boots fail in a row': {
    options: VMS,
    async play({ world, apply }) {
      world.cloud.failNextBoots(4);
      await apply({ replicas: 1, keepFailed: '10m' });
    },
  },

  'the cloud refuses a create and quotes it': {
    options: {
      provider: 'openstack',
      distortions: {
        skewMs: () => 0,
        link: (transport) => (request) => {
          const userData = request.body?.match(/[A-Za-z0-9+/]{60,}=*/g) ?? [];
          return quotingSecrets(transport, [USER_SECRET, ...userData], [])(request);
        },
      },
    },
    async play({ world, apply }) {
      const relent = world.cloud.failNext('createVm', { status: 400, times: Infinity });
      await apply({ replicas: 1 });
      await world.advance(30);
      relent();
    },
  },

  'a pool grows on a small call budget': {
    options: { ...VMS, callsPerSecond: 1 },
    async play({ apply }) {
      await apply({ replicas: 4 });
    },
  },
} satisfies Record<string, Story>;
