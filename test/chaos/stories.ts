// Small directed storms. They assert nothing: the referee that judges every seed must notice what goes wrong.
import type { LedgerVm } from '../../local/simulators/ledger.ts';
import { quotingSecrets } from '../conformance/secrets.ts';
import { forgedRequests, keepPodsOff, liftTaints, plantOrphan, plantStrangers, runAddOn, taintNode } from './others.ts';
import { USER_SECRET } from './referee/secrets.ts';
import { holdNext } from './staging.ts';
import type { Trial, TrialOptions } from './trial.ts';
import { liftBudget, runWorkload } from './workload.ts';

export interface Story {
  readonly options: TrialOptions;
  play(trial: Trial): Promise<void>;
}

// CloudStack takes the fewest calls for a machine.
const VMS = { provider: 'cloudstack' } as const;
const NODES = { ...VMS, cluster: true } as const;

export const STORIES = {
  'two pools reserve on one network': {
    options: { provider: 'anexia' },
    async play({ world, apply }) {
      // The second machine comes while the first one's reservation is under way.
      await apply({ replicas: 1 });
      await world.advance(0.01);
      await apply({ name: 'neighbours', replicas: 1 });
    },
  },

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
      await sweep();
      await apply(pool);
      await sweep();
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

  'three boots fail, and two consoles cannot be read': {
    options: { provider: 'ec2' },
    async play({ world, apply }) {
      world.cloud.failNextBoots(3);
      world.cloud.failNext('readConsole', { delaySeconds: 600 });
      world.cloud.failNext('readConsole', { status: 403 });
      await apply({ replicas: 1 });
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

  'a node never joins': {
    options: { ...NODES, kubelets: { neverJoins: ({ name }) => name.endsWith('-1') } },
    async play({ apply }) {
      await apply({ replicas: 1, timeouts: { creation: '1m' } });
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

  'a pool is deleted and keeps its VMs': {
    options: NODES,
    async play({ apply, settle, deletePool }) {
      await apply({ replicas: 1 });
      await settle();
      await deletePool({ keepVms: true });
    },
  },
} satisfies Record<string, Story>;

export type StoryName = keyof typeof STORIES;

function withKubeletArgs(kubeletArgs: object) {
  return { bootstrap: { type: 'kubeadm', kubeletArgs } };
}

/** The VM of the pool's first, second or later machine. */
function vmOf({ referee }: Trial, ordinal: number): LedgerVm {
  const vm = referee.pool()?.machines[ordinal - 1]?.vm;
  if (!vm) throw new Error(`machine ${ordinal} has no VM`);
  return vm;
}
