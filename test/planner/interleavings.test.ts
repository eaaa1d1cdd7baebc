import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DAY, SECOND } from '../../shared/domain/duration.ts';
import type { Machine } from '../../shared/domain/machine/record.ts';
import { isLive, isReady, removalOf, unhealthyOf } from '../../shared/domain/machine/state.ts';
import { type Plan, planPool } from '../../shared/domain/planner/plan.ts';
import { withRolloutResumed } from '../../shared/domain/planner/rollout.ts';
import { BOOT_ERROR, check, NO_CAPACITY, NO_QUOTA, PaperPool } from './paper-pool.ts';

const nth = (machines: readonly Machine[], n: number) => machines.slice(n % machines.length).slice(0, 1);
const sick = ({ machines }: PaperPool) => machines.filter((it) => unhealthyOf(it) && !removalOf(it));

/** All that can happen between two plans. `n` chooses a machine, a size or a span. */
const HAPPENINGS = {
  oneComesUp: (paper, n) => paper.bringUp(nth(paper.beingMade, n)),
  allComeUp: (paper) => paper.bringUp(),
  oneIsDeleted: (paper, n) => paper.finishDeleting(nth(paper.leaving, n)),
  allAreDeleted: (paper) => paper.finishDeleting(),
  oneFails: (paper, n) => paper.fail(nth(paper.beingMade, n), n % 2 ? BOOT_ERROR : NO_CAPACITY),
  oneIsRefused: (paper, n) => paper.refuse(nth(paper.beingMade, n), n % 2 ? NO_QUOTA : NO_CAPACITY),
  oneFlickers: (paper, n) => paper.sicken(nth(paper.ready, n), { forMs: 0 }),
  oneIsLongSick: (paper, n) => paper.sicken(nth(paper.ready, n)),
  oneLosesItsNode: (paper, n) => paper.sicken(nth(paper.ready, n), { vm: 'running' }),
  oneVanishes: (paper, n) => paper.sicken(nth(paper.ready, n), { vm: 'gone' }),
  oneRecovers: (paper, n) => paper.recover(nth(sick(paper), n)),
  scale: (paper, n) => paper.set({ replicas: n % 13 }),
  newTemplate: (paper) => paper.revise(),
  undo: (paper) => paper.revise(1),
  timePasses: (paper, n) => {
    paper.now += n * 5 * SECOND;
  },
  markFirst: (paper, n) => paper.mark(nth(paper.counted, n), 'first'),
  protect: (paper, n) => paper.mark(nth(paper.counted, n), 'protected'),
} satisfies Record<string, (paper: PaperPool, n: number) => void>;

type Happening = keyof typeof HAPPENINGS;
const ALL = Object.keys(HAPPENINGS) as Happening[];
const UNMARKED = ALL.filter((name) => name !== 'markFirst' && name !== 'protect');

const share = fc.constantFrom(0, 1, 2, 5, '10%', '25%', '100%');
const settings = fc.record({
  replicas: fc.nat(12),
  rollout: fc.record({ maxSurge: share, maxUnavailable: share }).filter((it) => Object.values(it).some(Boolean)),
  zones: fc.constantFrom(undefined, ['a', 'b'], ['a', 'b', 'c']),
  maxInFlight: fc.constantFrom(undefined, undefined, 1, 3),
  keepFailed: fc.constantFrom(undefined, '5m'),
});

function histories(happenings: readonly Happening[]) {
  const step = fc.record({ happening: fc.constantFrom(...happenings), n: fc.nat(60), thenPlan: fc.boolean() });
  return fc.record({
    settings,
    fallbacks: fc.constantFrom([], ['large']),
    startsRolling: fc.boolean(),
    steps: fc.array(step, { maxLength: 60, size: 'max' }),
  });
}
type History = ReturnType<typeof histories> extends fc.Arbitrary<infer Value> ? Value : never;

/** Plays a history, and shows each plan to `judge` with the pool as the plan left it. */
function play(history: History, judge: (paper: PaperPool, plan: Plan) => void = () => {}): PaperPool {
  const paper = new PaperPool(history.settings, [...history.fallbacks]);
  if (history.startsRolling) paper.revise();
  for (const { happening, n, thenPlan } of history.steps) {
    HAPPENINGS[happening](paper, n);
    if (thenPlan) judge(paper, paper.plan());
  }
  return paper;
}

function atEveryPlan(happenings: readonly Happening[], judge: (paper: PaperPool, plan: Plan) => void): void {
  check(fc.property(histories(happenings), (history) => void play(history, judge)));
}

/** Worked out from the documented rounding, and not by the planner. */
function limitsOf({ pool: { settings } }: PaperPool) {
  const { replicas, rollout } = settings;
  const count = (it: number | string) => (typeof it === 'number' ? it : (Number(it.slice(0, -1)) * replicas) / 100);
  const surge = Math.ceil(count(rollout.maxSurge));
  const unavailable = Math.floor(count(rollout.maxUnavailable));
  return { mostVms: replicas + surge, fewestReady: replicas - (surge + unavailable === 0 ? 1 : unavailable) };
}

describe('whatever happens, in whatever order', () => {
  it('never adds a VM beyond the surge, counting those still being deleted', () => {
    atEveryPlan(UNMARKED, (paper, { additions }) => {
      const isRolling = paper.counted.some(({ lineage }) => lineage !== paper.pool.revision.lineage);
      if (isRolling && additions.length > 0) expect(paper.counted.length).toBeLessThanOrEqual(limitsOf(paper).mostVms);
    });
  });

  it('never removes a ready machine that maxUnavailable needs', () => {
    atEveryPlan(UNMARKED, (paper, { removals }) => {
      if (!removals.some(({ machine }) => isReady(machine))) return;
      expect(paper.ready.length).toBeGreaterThanOrEqual(limitsOf(paper).fewestReady);
    });
  });

  it('lets no mark talk a rollout out of its ready machines', () => {
    atEveryPlan(ALL, (paper, { removals }) => {
      if (!removals.some(({ machine, removal }) => isReady(machine) && removal.reason === 'outdated')) return;
      expect(paper.ready.length).toBeGreaterThanOrEqual(limitsOf(paper).fewestReady);
    });
  });

  it('stays within maxInFlight, and keeps at most three failures', () => {
    atEveryPlan(ALL, ({ pool, machines, beingMade }) => {
      expect(beingMade.length).toBeLessThanOrEqual(pool.settings.maxInFlight ?? Infinity);
      expect(machines.filter((it) => removalOf(it)?.keepUntil).length).toBeLessThanOrEqual(3);
    });
  });

  it('adds nothing when it plans again on its own result', () => {
    atEveryPlan(UNMARKED, ({ pool, machines, now }) => {
      expect(planPool(pool, machines, now).additions).toEqual([]);
    });
  });

  it('names a machine at most once in a plan', () => {
    atEveryPlan(ALL, (_, { removals }) => {
      expect(new Set(removals.map(({ machine }) => machine.name)).size).toBe(removals.length);
    });
  });

  it('never scales a protected machine down', () => {
    atEveryPlan(ALL, (_, { removals }) => {
      const scaledDown = removals.filter(({ removal }) => removal.reason === 'scale-down');
      expect(scaledDown.map(({ machine }) => machine.scaleDown)).not.toContain('protected');
    });
  });

  it('does nothing while paused, even to a deleted pool', () => {
    check(
      fc.property(histories(ALL), fc.boolean(), (history, isDeleted) => {
        const paper = play(history);
        paper.set({ paused: true });
        if (isDeleted) paper.pool = { ...paper.pool, deletion: { force: true, keepVms: false } };

        expect(paper.plan()).toMatchObject({ additions: [], removals: [] });
      }),
      100,
    );
  });

  it('settles once the troubles end', () => {
    check(
      fc.property(histories(ALL.filter((name) => name !== 'protect')), (history) => {
        const paper = play(history);

        paper.recover(sick(paper));
        paper.pool = withRolloutResumed(paper.pool, paper.now);
        paper.settle();
        paper.now += DAY;

        const { settings, revision } = paper.pool;
        expect(paper.counted.map(({ lineage }) => lineage)).toEqual(Array(settings.replicas).fill(revision.lineage));
        expect(paper.status.settled).toBe(true);
        // Only `rebalance` moves a healthy machine that a failure sent to another zone.
        expect(paper.status.conditions.filter(({ type }) => type !== 'ZonesUneven')).toEqual([]);
      }),
    );
  });

  it('leaves nothing of a deleted pool', () => {
    check(
      fc.property(histories(ALL), (history) => {
        const paper = play(history);

        paper.pool = { ...paper.pool, deletion: { force: false, keepVms: false } };
        paper.settle();

        expect(paper.machines.filter(isLive)).toEqual([]);
      }),
      100,
    );
  });
});

it('keeps zones even through any scaling, repair and rollouts', () => {
  const change = fc.record({ happening: fc.constantFrom('scale', 'newTemplate', 'oneVanishes'), n: fc.nat(60) });
  check(
    fc.property(settings, fc.array(change, { maxLength: 8 }), (fields, changes) => {
      const zones = ['a', 'b', 'c'];
      const paper = new PaperPool({ ...fields, zones });
      for (const { happening, n } of changes) {
        HAPPENINGS[happening](paper, n);
        paper.settle();

        const counts = zones.map((zone) => paper.ready.filter(({ placement }) => placement.zone === zone).length);
        expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
      }
    }),
    150,
  );
});

describe('the work of a plan', () => {
  /** Counts reads of the records' fields, which unlike time does not depend on the computer's load. */
  function readsToPlan(replicas: number, upset: (paper: PaperPool) => void): number {
    const paper = new PaperPool({ replicas, zones: ['a', 'b', 'c'] });
    upset(paper);
    let reads = 0;
    const counting: ProxyHandler<Machine> = {
      get(machine, field) {
        reads++;
        return Reflect.get(machine, field);
      },
    };
    const watched = paper.machines.map((machine) => new Proxy(machine, counting));
    expect(planPool(paper.pool, watched, paper.now).removals.length).toBeGreaterThanOrEqual(replicas / 5);
    return reads;
  }

  it.each<[string, (paper: PaperPool) => void]>([
    ['a scale-down', (paper) => paper.set({ replicas: 1 })],
    ['a mass loss', (paper) => paper.sicken(paper.ready.slice(paper.ready.length / 2), { vm: 'gone' })],
    [
      'a rollout',
      (paper) => {
        paper.set({ rollout: { maxSurge: '50%', maxUnavailable: '50%' } });
        paper.revise();
      },
    ],
  ])('grows about tenfold from 500 machines to 5,000 in %s', (_, upset) => {
    expect(readsToPlan(5000, upset) / readsToPlan(500, upset)).toBeLessThan(15);
  });
});
