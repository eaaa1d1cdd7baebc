import { describe, expect, it } from 'vitest';
import { RemoteError, TemplateError } from '../../shared/domain/errors.ts';
import { Memory } from '../../shared/http/memory.ts';
import type { OpenCloud } from './cloud-view.ts';
import { failureOf, Operator, orFailure, POOL_ID } from './operator.ts';
import { USER_DATA } from './secrets.ts';

/** From a template to a running VM and back, on any cloud, real or simulated. */
export function describeLifecycle(openCloud: OpenCloud) {
  async function start() {
    const view = await openCloud();
    return { view, operator: await Operator.start(view) };
  }

  describe('resolve', () => {
    it('needs no call once its lookups are pinned', async () => {
      const { view, operator } = await start();
      const first = await operator.pool();
      const calls = view.callCount();

      const second = await operator.pool();

      expect(second.resolved).toEqual(first.resolved);
      expect(view.callCount()).toBe(calls);
      expect(operator.driver.networkOf(second)).toBe(operator.driver.networkOf(first));
    });

    it("names the field of an unknown image, and is not misled by another image's pins", async () => {
      const { view, operator } = await start();
      await operator.pool();

      const error = await failureOf(operator.pool(view.samples.unknownImage));

      expect(error).toBeInstanceOf(TemplateError);
      expect(Object.keys(view.samples.unknownImage)).toContain(/^template\.(\w+)/.exec(error.message)?.[1]);
    });
  });

  describe('a machine', () => {
    it('is created, booted, initialized and deleted', async () => {
      const { view, operator } = await start();
      const { normalizeProviderId } = operator.provider;

      const machine = await operator.provision();

      const vms = await view.vms();
      expect(vms).toMatchObject([{ name: machine.name, state: 'running', isInitialized: true, userData: USER_DATA }]);
      const internal = machine.addresses?.filter(({ type }) => type === 'InternalIP').map(({ address }) => address);
      expect(internal).toEqual(vms[0]?.addresses);
      expect(internal).not.toEqual([]);
      expect(normalizeProviderId(machine.providerId ?? '')).toBeTruthy();
      // Autoscalers compare provider ids byte for byte, so the driver's spelling is the cloud controller's.
      expect(machine.providerId).toBe(vms[0]?.providerId);

      await operator.removeAll(machine);
    });

    it('is read with one call once it runs', async () => {
      const { view, operator } = await start();
      const machine = await operator.provision();
      const calls = view.callCount();

      expect(await operator.get(machine)).toMatchObject({ state: 'running' });
      expect(view.callCount() - calls).toBe(1);
    });

    it('can be initialized again from an older handle', async ({ skip }) => {
      const { view, operator } = await start();
      skip(!operator.driver.initialize, 'this cloud needs no initialization');
      const machine = await operator.launch(await operator.machine());
      await operator.boot(machine);

      await operator.initialize({ ...machine });
      await operator.initialize(machine);

      expect(await view.vms()).toMatchObject([{ isInitialized: true }]);
    });

    it('is not initialized when its VM has gone', async ({ skip }) => {
      const { view, operator } = await start();
      skip(!operator.driver.initialize, 'this cloud needs no initialization');
      const machine = await operator.launch(await operator.machine());
      await operator.boot(machine);
      for (const { id } of await view.vms()) await view.tamper(id, 'gone');
      machine.hiddenUntil = 0;

      expect(await orFailure(operator.initialize(machine))).toBeInstanceOf(RemoteError);
    });

    it('shows that someone stopped its VM, and then that someone deleted it', async () => {
      const { view, operator } = await start();
      const machine = await operator.provision();
      const [{ id } = { id: '' }] = await view.vms();
      machine.hiddenUntil = 0;

      await view.tamper(id, 'stopped');
      expect(await operator.get(machine)).toMatchObject({ state: 'stopped' });
      await view.tamper(id, 'gone');
      expect(await operator.get(machine)).toMatchObject({ state: 'absent' });

      await operator.removeAll(machine);
    });
  });

  describe('adopt', () => {
    it('finds each thing that a create made when the handle was never stored', async () => {
      const { view, operator } = await start();
      const machine = await operator.machine();

      await operator.finish(async () => {
        const { handle } = machine;
        const before = (await view.resources()).length;
        const move = await operator.create(machine);
        if (!move.done && (await view.resources()).length === before) return move;
        machine.handle = handle;
        return (await operator.search(machine)) ?? expect.unreachable('adopt found nothing');
      });
      await operator.complete(machine);

      expect(await view.vms()).toMatchObject([{ name: machine.name, isInitialized: true }]);
      await operator.removeAll(machine);
    });

    it('finds nothing among similar names, and makes nothing', async () => {
      const { view, operator } = await start();
      const machine = await operator.machine();
      for (const name of [`${POOL_ID}-10`, `x-${POOL_ID}-1`]) await view.plantVm({ name, owner: machine });
      await view.plantPart({ name: `${POOL_ID}-11`, owner: machine });

      await operator.finish(async () => {
        const before = (await view.resources()).length;
        expect((await operator.adopt({ ...machine }))?.done).toBeFalsy();
        expect(await view.resources()).toHaveLength(before);
        return operator.create(machine);
      });
      await operator.complete(machine);
      await operator.remove(machine);

      expect(await view.vms()).toHaveLength(2);
      expect(await view.resources()).toContainEqual(expect.objectContaining({ name: `${POOL_ID}-10` }));
    });
  });

  describe('delete', () => {
    it('is done for a machine that has nothing', async () => {
      const { view, operator } = await start();
      const neighbour = await operator.provision(10);

      await operator.remove(await operator.machine(1));

      expect(await view.vms()).toMatchObject([{ name: neighbour.name, state: 'running' }]);
    });

    it('removes what exists after any move of a create, a booting VM included', async () => {
      const { operator } = await start();

      for (let moves = 1, isAccepted = false; !isAccepted; moves++) {
        const machine = await operator.machine(moves);
        let movesLeft = moves;
        await operator.finish(async () => {
          const move = await operator.create(machine);
          isAccepted = move.done;
          return { ...move, done: move.done || --movesLeft === 0 };
        });
        await operator.removeAll(machine);
      }
    });

    it('can be repeated, from the last handle or from the first', async () => {
      const { operator } = await start();
      const machine = await operator.provision();
      const late = { ...machine, hiddenUntil: 0 };

      await operator.removeAll(machine);
      await operator.removeAll(machine);
      await operator.removeAll(late);
    });

    it('does not wait out the lag for a VM whose delete was accepted', async () => {
      const { operator } = await start();
      const machine = await operator.provision();

      await operator.removeAll({ ...machine, hiddenUntil: Infinity });
    });

    it('works when the template no longer resolves', async () => {
      const { view, operator } = await start();
      const machine = await operator.provision();

      await operator.removeAll({ ...machine, template: operator.template(view.samples.unknownImage) });
    });
  });

  describe('account', () => {
    it('is remembered, and is the same after a new login', async () => {
      const { view, operator } = await start();
      const account = await operator.driver.account();

      operator.transport = () => expect.unreachable('the account was not remembered');
      expect(await operator.driver.account()).toBe(account);

      Object.assign(operator, { transport: view.transport, memory: new Memory() });
      expect(await operator.driver.account()).toBe(account);
    });

    it("tells another account's credentials apart, or at least never calls the VM absent", async () => {
      const { view, operator } = await start();
      const machine = await operator.provision();
      const account = await operator.driver.account();

      Object.assign(operator, { credentials: view.credentials({ elsewhere: true }), memory: new Memory() });

      const isToldApart = (await operator.driver.account()) !== account;
      const reading = await orFailure(operator.get(machine));
      expect(isToldApart || !('state' in reading) || reading.state !== 'absent').toBe(true);
    });
  });
}
