import { expect, it } from 'vitest';
import { STEPS } from '../../shared/domain/steps.ts';
import { PAST_ANY_LAG_SECONDS, startSettledPool } from './small-pool.ts';

it('heals with no failed execution when each step takes five minutes to wake from being inactive', async () => {
  const world = await startSettledPool({ provider: 'openstack', cluster: true }, { replicas: 1 });
  world.deactivate(STEPS, { wakeSeconds: 300 });

  world.cloud.tamper(world.vmOf(1).id, 'gone');
  await world.sweepAfter(PAST_ANY_LAG_SECONDS);
  await world.advance(STEPS.length * 330);

  expect(world.executions.all().filter(({ status }) => status !== 'SUCCEEDED')).toEqual([]);
  expect(world.ordinals()).toEqual([2]);
  expect(await world.phases()).toEqual({ Running: 1 });
});
