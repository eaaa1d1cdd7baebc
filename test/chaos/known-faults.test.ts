import { describe, expect, it } from 'vitest';
import { runTrial } from './trial.ts';

// Each test pins the violation that a fault of the product causes today. With the fix, make its trial a story.
describe('on a call budget of three a second, a sweep', () => {
  it('never reads an Anexia VM by id after its lists, and so misses that the VM has stopped', async () => {
    const trial = runTrial({ provider: 'anexia', callsPerSecond: 3 }, async ({ world, apply, settle }) => {
      await apply({ replicas: 1 });
      await settle();
      for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, 'stopped');
    });

    await expect(trial).rejects.toThrow(/^the pool settles: \S+ is Running with a VM that is stopped/);
  });

  it("never lists for a second revision, and so holds a retired name's address past the watch", async () => {
    const trial = runTrial({ provider: 'openstack', callsPerSecond: 3 }, async ({ world, apply, rollout }) => {
      world.cloud.failNext('createPort', { delaySeconds: 200 });
      await apply({ replicas: 1, template: { addresses: [`${world.cloud.samples.addressPrefix}.16/28`] } });
      await world.advance(5);
      await rollout('restart');
    });

    await expect(trial).rejects.toThrow(/^nothing is left over: the claim of/);
  });
});
