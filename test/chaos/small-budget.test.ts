import { describe, expect, it } from 'vitest';
import { runTrial } from './trial.ts';

describe('on a call budget of three a second, a sweep', () => {
  it('still reads an Anexia VM by id after its lists, and so sees that it has stopped', async () => {
    const trial = runTrial({ provider: 'anexia', callsPerSecond: 3 }, async ({ world, apply, settle }) => {
      await apply({ replicas: 1 });
      await settle();
      for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, 'stopped');
    });

    await expect(trial).resolves.not.toThrow();
  });

  it("still lists for a second revision, and so frees a retired name's address", async () => {
    const trial = runTrial({ provider: 'openstack', callsPerSecond: 3 }, async ({ world, apply, rollout }) => {
      world.cloud.failNext('createPort', { delaySeconds: 200 });
      await apply({ replicas: 1, template: { addresses: [`${world.cloud.samples.addressPrefix}.16/28`] } });
      await world.advance(5);
      await rollout('restart');
    });

    await expect(trial).resolves.not.toThrow();
  });
});
