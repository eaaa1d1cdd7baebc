import type { Dice } from './dice.ts';
import type { Owner } from './owner.ts';
import type { OrdealKind } from './tally.ts';
import type { Trial } from './trial.ts';
import {
  afflict,
  damage,
  denyVms,
  type Ending,
  fillQuota,
  lockOutOfCluster,
  plantBusyOrphan,
  restoreTable,
  servingIn,
  spoilOtherImages,
  warnOfInterruption,
  withdrawSampleImage,
} from './upsets.ts';

interface Cast {
  readonly trial: Trial;
  readonly dice: Dice;
  readonly owner: Owner;
}

/** An upset that a storm's pool, settled at first, must live through for some sweeps. */
export interface Ordeal {
  readonly needsCluster?: true;
  /** Gives nothing if there was nothing to act on. */
  begin(cast: Cast): Promise<Ending | undefined> | Ending | undefined;
}

const NO_ENDING: Ending = () => {};

export const ORDEALS: Record<OrdealKind, Ordeal> = {
  'the cloud denies VMs': {
    begin: ({ trial }) => ifAny(servingIn(trial), (machines) => denyVms(trial, machines)),
  },

  'nodes are cut off': {
    needsCluster: true,
    begin: (cast) => ifAny(someServing(cast), (machines) => afflict(cast.trial, machines, 'Ready')),
  },

  'nodes are under pressure': {
    needsCluster: true,
    begin: (cast) => ifAny(someServing(cast), (machines) => afflict(cast.trial, machines, 'MemoryPressure')),
  },

  'the quota is full in a repair': {
    needsCluster: true,
    begin: (cast) =>
      ifAny(someServing(cast), (machines) => {
        const endings = [fillQuota(cast.trial), afflict(cast.trial, machines, 'KernelDeadlock')];
        return () => endings.map((end) => end());
      }),
  },

  'the cluster is unreadable in a drain': {
    needsCluster: true,
    async begin({ trial, dice, owner }) {
      await owner.do('roll out');
      await owner.tolerate(() => trial.world.pools.scale(dice.between(0, 1)));
      await trial.world.advance(dice.between(0, 5));
      return lockOutOfCluster(trial, dice.pick([401, 503] as const));
    },
  },

  'volumes are slow': {
    needsCluster: true,
    async begin({ trial, owner }) {
      const { cluster } = trial.world;
      // The referee goes by the setting, so it must not change once a volume has begun to detach.
      if (cluster.ledger.podsEverCreated.some(({ volume, deletedAt }) => volume && deletedAt)) return undefined;
      cluster.settings.detachSeconds = 200;
      await owner.tolerate(() => trial.world.pools.scale(0));
      return NO_ENDING;
    },
  },

  'an orphan has a node and pods': {
    needsCluster: true,
    async begin({ trial, dice }) {
      const { cluster } = trial.world;
      const node = await plantBusyOrphan(trial, 500);
      if (!node) return undefined;
      const fail = () =>
        node.deletedAt ?? cluster.setConditions(node.name, { Ready: dice.pick(['False', 'Unknown'] as const) });
      if (dice.chance(0.7)) fail();
      return fail;
    },
  },

  'the table is restored': { begin: ({ trial }) => restoreTable(trial) },

  'VMs are kept in mid-rollout': {
    async begin({ trial, dice, owner }) {
      await owner.do('roll out');
      await trial.world.advance(dice.between(1, 25));
      await owner.tolerate(() => trial.deletePool({ keepVms: true }));
      return NO_ENDING;
    },
  },

  'an image is withdrawn': {
    async begin({ trial, owner }) {
      await withdrawSampleImage(trial);
      await owner.tolerate(() => trial.world.pools.scale(Math.min(servingIn(trial).length + 1, 4)));
      return NO_ENDING;
    },
  },

  // A node is Ready a second after it registers.
  'an image fails at once': badImage({ afterSeconds: 1.1 }),
  'an image fails later': badImage({ afterSeconds: 30 }),
  'an image fails on some machines': badImage({ afterSeconds: 15, every: 2 }),

  'a record is damaged': {
    async begin({ trial, dice, owner }) {
      const machine = dice.chance(0.7) ? dice.pick(trial.referee.pool()?.machines ?? []) : undefined;
      const mend = await damage(trial, machine);
      // Force would write the record off, and then it could not be mended.
      owner.mayForce = false;
      return mend;
    },
  },

  'a spot warning comes': {
    begin: (cast) =>
      ifAny(someServing(cast), (machines) => {
        for (const machine of machines) warnOfInterruption(cast.trial, machine);
        return NO_ENDING;
      }),
  },
};

function badImage(flaw: Parameters<typeof spoilOtherImages>[1]): Ordeal {
  return {
    needsCluster: true,
    async begin({ trial, owner }) {
      const mend = spoilOtherImages(trial, flaw);
      await owner.do('roll out');
      return mend;
    },
  };
}

function someServing({ trial, dice }: Cast) {
  return servingIn(trial).slice(0, dice.between(1, 2));
}

function ifAny<Item>(items: Item[], begin: (items: Item[]) => Ending): Ending | undefined {
  return items.length > 0 ? begin(items) : undefined;
}
