import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../shared/domain/duration.ts';
import { removalOf, unhealthyOf } from '../../shared/domain/machine/state.ts';
import { assessHealth, type Examination } from '../../shared/domain/planner/health.ts';
import { withObservedFault } from '../../shared/domain/pool.ts';
import { BOOT_ERROR, check, NO_CAPACITY, PaperPool } from './paper-pool.ts';

const RUNNING: Examination = { vm: { state: 'running' }, node: undefined };
const STOPPED: Examination = { vm: { state: 'stopped' }, node: undefined };
const UNREAD: Examination = { vm: undefined, node: undefined };

function setBlind(paper: PaperPool, isBlind: boolean): void {
  paper.pool = withObservedFault(
    paper.pool,
    'CloudUnreachable',
    isBlind ? { kind: 'Transient', message: '503' } : undefined,
  );
}

describe('repair', () => {
  it('takes all that are gone and a few of the sick, and none of the sick when too many are', () => {
    const counts = fc.record({ well: fc.nat(12), sick: fc.nat(8), gone: fc.nat(4) });
    const limits = fc.record({ maxConcurrent: fc.integer({ min: 1, max: 5 }), percent: fc.nat(100) });
    check(
      fc.property(counts, limits, ({ well, sick, gone }, { maxConcurrent, percent }) => {
        const replicas = well + sick + gone;
        const paper = new PaperPool({ replicas, repair: { maxConcurrent, maxUnhealthy: `${percent}%` } });
        paper.sicken(paper.ready.slice(0, sick));
        paper.sicken(paper.ready.slice(0, gone), { vm: 'gone' });
        const isTooMany = sick >= 3 && sick * 100 > percent * replicas;
        expect(paper.status.conditions.some(({ type }) => type === 'RepairPaused')).toBe(isTooMany);

        const { removals, additions } = paper.plan();

        const repaired = isTooMany ? 0 : Math.min(sick, Math.max(0, maxConcurrent - gone));
        expect(removals.filter(({ machine }) => unhealthyOf(machine)?.vm === 'gone')).toHaveLength(gone);
        expect(removals).toHaveLength(gone + repaired);
        expect(additions).toHaveLength(gone + repaired);
        expect(paper.plan().removals).toEqual([]);
      }),
    );
  });

  it('starts the next repair only when the old VM has gone and its replacement is up', () => {
    const paper = new PaperPool({ replicas: 10, repair: { maxConcurrent: 1 } });
    paper.sicken(paper.ready.slice(0, 2));
    paper.plan();

    paper.finishDeleting();
    expect(paper.plan().removals).toEqual([]);
    paper.bringUp();
    expect(paper.plan().removals).toHaveLength(1);
  });

  it.each([
    ['are refused', (paper: PaperPool) => paper.refuse(paper.beingMade, NO_CAPACITY)],
    ['fail to boot', (paper: PaperPool) => paper.fail(paper.beingMade, BOOT_ERROR)],
  ])('takes no more machines while the replacements %s', (_, thwart) => {
    const paper = new PaperPool({ replicas: 20 });
    paper.sicken(paper.ready.slice(0, 8));

    for (let round = 0; round < 10; round++) {
      paper.plan();
      thwart(paper);
      paper.finishDeleting();
      paper.now += MINUTE;
    }

    expect(paper.machines.filter((it) => removalOf(it)?.reason === 'unhealthy')).toHaveLength(3);
  });

  it('goes on in a pool that is short of machines for another reason', () => {
    const paper = new PaperPool({ replicas: 5 });
    paper.set({ replicas: 20 });
    paper.plan();
    paper.refuse(paper.beingMade, NO_CAPACITY);
    paper.plan();

    paper.sicken(paper.ready.slice(0, 1));

    expect(paper.plan().removals).toMatchObject([{ removal: { reason: 'unhealthy' } }]);
  });

  it('is not held up by the surge of a rollout', () => {
    const paper = new PaperPool({ replicas: 10, rollout: { maxSurge: 5 } });
    paper.revise();
    paper.plan();

    paper.sicken(paper.ready.slice(0, 1));

    expect(paper.plan().removals).toMatchObject([{ removal: { reason: 'unhealthy' } }]);
  });

  it('spares a sick machine while the template cannot make another', () => {
    const paper = new PaperPool({ replicas: 2 });
    paper.pool = { ...paper.pool, revision: { ...paper.pool.revision, isResolved: false } };

    paper.sicken(paper.ready.slice(0, 1));

    expect(paper.plan().removals).toEqual([]);
  });

  it('replaces nothing while the cloud cannot be read', () => {
    const paper = new PaperPool({ replicas: 5 });
    paper.sicken(paper.ready.slice(0, 1));
    paper.sicken(paper.ready.slice(0, 1), { vm: 'gone' });

    setBlind(paper, true);

    expect(paper.plan()).toMatchObject({ removals: [], additions: [] });
  });
});

describe('the health timer', () => {
  const LOOKS = { sick: STOPPED, well: RUNNING, unread: UNREAD, throttled: undefined, blind: undefined };
  type Look = keyof typeof LOOKS;

  /** Sweeps once a minute, and gives the index of the sweep that replaced the pool's one machine, or -1. */
  function sweepOfReplacement(looks: readonly Look[]): number {
    const paper = new PaperPool({ replicas: 1, timeouts: { health: '3m' } });
    return looks.findIndex((look) => {
      const examination = LOOKS[look];
      const examinations = new Map(examination && paper.machines.map(({ name }) => [name, examination] as const));
      paper.now += MINUTE;
      paper.machines = assessHealth(paper.pool, paper.machines, examinations, paper.now, MINUTE);
      setBlind(paper, look === 'blind');
      return paper.plan().removals.length > 0;
    });
  }

  const histories = (...looks: Look[]) => fc.array(fc.constantFrom(...looks), { maxLength: 20, size: 'max' });
  const endOfFourSick = (looks: readonly Look[]) =>
    looks.findIndex((_, at) => [0, 1, 2, 3].every((back) => looks[at - back] === 'sick'));

  it('runs out only after a whole timeout of sickness with no outage in it', () => {
    check(
      fc.property(histories('sick', 'sick', 'sick', 'blind'), (looks) => {
        expect(sweepOfReplacement(looks)).toBe(endOfFourSick(looks));
      }),
    );
  });

  it('counts earlier spells, but never more sickness than there was', () => {
    check(
      fc.property(histories('sick', 'sick', 'sick', 'well', 'blind'), (looks) => {
        const [replacedAt, latest] = [sweepOfReplacement(looks), endOfFourSick(looks)];
        if (replacedAt < 0) return void expect(latest).toBe(-1);
        if (latest >= 0) expect(replacedAt).toBeLessThanOrEqual(latest);
        expect(looks.slice(0, replacedAt).filter((look) => look === 'sick').length).toBeGreaterThanOrEqual(3);
      }),
    );
  });

  it('stands still, without starting again, while sweeps are throttled', () => {
    expect(sweepOfReplacement(['sick', 'sick', 'throttled', 'sick', 'throttled', 'throttled', 'sick'])).toBe(6);
  });

  it('runs on while the VM waits its turn to be read, but ends only on a read', () => {
    expect(sweepOfReplacement(['sick', 'unread', 'unread', 'unread', 'unread', 'sick'])).toBe(5);
  });

  it('takes a VM that is being restarted for well', () => {
    const { pool, machines, now } = new PaperPool({ replicas: 1 });
    const restarting = new Map(machines.map(({ name }) => [name, { ...RUNNING, vm: { state: 'creating' } }] as const));

    expect(assessHealth(pool, machines, restarting, now, MINUTE).map(unhealthyOf)).toEqual([undefined]);
  });
});
