import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../shared/domain/duration.ts';
import { withTimeline } from '../../shared/domain/machine/execution.ts';
import { withRolloutResumed } from '../../shared/domain/planner/rollout.ts';
import { BOOT_ERROR, PaperPool } from './paper-pool.ts';

const lineages = (machines: PaperPool['machines']) => machines.map(({ lineage }) => lineage);

/** Six machines, of which three have been replaced, and then those three break together. */
function halfRolledAndBroken() {
  const paper = new PaperPool({ replicas: 6 });
  paper.revise();
  const fresh = () => paper.ready.filter(({ lineage }) => lineage === 2);
  while (fresh().length < 3 || paper.counted.length > 6) {
    paper.plan();
    paper.bringUp();
    paper.finishDeleting();
  }
  const broken = fresh();
  paper.sicken(broken, { vm: 'running' });
  paper.change(broken, (machine) => withTimeline(machine, paper.now));
  paper.plan();
  return { paper, broken };
}

describe('a rollout whose new machines break together', () => {
  it('gets its capacity back from the last good revision, although many are unhealthy', () => {
    const { paper } = halfRolledAndBroken();

    paper.settle();

    expect(paper.pool.rollout.state).toBe('halted');
    expect(lineages(paper.ready)).toEqual(Array(6).fill(1));
  });

  it('stays resumed when their health timers start again', () => {
    const { paper, broken } = halfRolledAndBroken();
    paper.now += MINUTE;
    paper.pool = withRolloutResumed(paper.pool, paper.now);

    paper.now += MINUTE;
    paper.sicken(broken, { vm: 'running', forMs: 0 });
    paper.plan();

    expect(paper.pool.rollout.state).not.toBe('halted');
  });
});

it.each([1, 3])(
  'with no surge, a pool of %i goes back to the last good revision if the new one never boots',
  (replicas) => {
    const paper = new PaperPool({ replicas, rollout: { maxSurge: 0, maxUnavailable: 1 } });
    paper.revise();

    for (let round = 0; round < 12; round++) {
      paper.plan();
      paper.finishDeleting();
      paper.fail(
        paper.beingMade.filter(({ lineage }) => lineage === 2),
        BOOT_ERROR,
      );
      paper.bringUp();
      paper.now += MINUTE;
    }

    expect(paper.pool.rollout.state).toBe('halted');
    expect(lineages(paper.ready)).toEqual(Array(replicas).fill(1));
  },
);
