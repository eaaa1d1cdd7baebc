import { expect, it } from 'vitest';
import { makeListEndless } from '../support/endless.ts';
import { startWorld } from '../support/test-world.ts';

it("keeps a list that never ends to its own cloud's pools, which say so and lose no VM", async () => {
  const { cloud, pools, addAccount, sweep, advance } = await startWorld({
    provider: 'openstack',
    sweepEverySeconds: false,
  });
  const healthy = await addAccount('healthy');
  await pools.applyAndSettle({ replicas: 2 });
  await healthy.pools.applyAndSettle({ name: 'edge', replicas: 1 });
  const endless = makeListEndless(cloud, 'openstack');
  healthy.cloud.tamper(healthy.cloud.ledger.vms[0]?.id ?? '', 'gone');

  await advance(600);
  await sweep();
  await advance(300);

  expect((await pools.get()).status.conditions).toMatchObject([
    { type: 'CloudUnreachable', message: expect.stringContaining('the list of servers has more than 1000 pages') },
  ]);
  expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }, { state: 'running' }]);
  expect(healthy.cloud.ledger.vms).toMatchObject([{ name: expect.stringMatching(/-2$/), state: 'running' }]);

  endless.mend();
  await sweep();
  await advance(60);
  expect((await pools.get()).status.conditions).toEqual([]);
});
