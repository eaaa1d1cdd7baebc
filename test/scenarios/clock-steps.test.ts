import { describe, expect, it } from 'vitest';
import { startWorld } from '../support/test-world.ts';

const HOUR = 3600;

describe('the health timer', () => {
  async function startWithStoppedVm() {
    const world = await startWorld({ provider: 'openstack', cloud: { bootSeconds: () => 1 } });
    await world.pools.applyAndSettle({ replicas: 1, timeouts: { health: '5m' } });
    for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, 'stopped');
    await world.advance(70);
    return world;
  }

  it.each([HOUR])('runs out in its time when the clock steps by %i s', async (step) => {
    const { cloud, advance, stepWallClock } = await startWithStoppedVm();

    stepWallClock(step);

    await advance(200);
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    await advance(200);
    expect(cloud.ledger.vmsEverCreated).toHaveLength(2);
  });
});
