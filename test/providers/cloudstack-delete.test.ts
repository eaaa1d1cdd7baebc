import { describe, expect, it } from 'vitest';
import { AddressTakenError } from '../../shared/domain/errors.ts';
import { failureOf } from '../conformance/operator.ts';
import { ORIGIN } from '../conformance/simulated-view.ts';
import { startCloudStack } from './cloudstack-world.ts';

const WITH_DISK = { diskOffering: 'data-20' };

describe('deleting a CloudStack machine', () => {
  it('returns at once, and then polls with one read', async () => {
    const { cloud, view, operator, provision } = await startCloudStack({ deleteSeconds: 60 });
    const { machine, vm } = await provision(WITH_DISK);

    expect(await operator.delete(machine)).toMatchObject({
      done: false,
      waitingFor: 'Waiting for CloudStack to destroy the VM',
    });
    const calls = view.callCount();
    expect(await operator.delete(machine)).toMatchObject({ done: false });

    expect(view.callCount() - calls).toBe(1);
    expect(vm.state).toBe('deleting');
    expect(await operator.get(machine)).toMatchObject({ state: 'deleting' });
    await operator.removeAll(machine);
    expect(cloud.callsTo('deleteVm')).toHaveLength(1);
  });

  it.each([
    ['with a data disk', WITH_DISK],
    ['without one', {}],
  ])("leaves a cluster's volumes, and a disk from another VM, on a machine %s", async (_, fields) => {
    const { cloud, operator, provision } = await startCloudStack();
    const { machine, vm } = await provision(fields);
    const volumes = ['pvc-1234', 'DATA-10'].map((name) => cloud.attachVolume(vm, name));

    await operator.remove(machine);

    expect(cloud.ledger.resources).toEqual(volumes);
    expect(volumes.map(({ touchedAt }) => touchedAt)).toEqual([undefined, undefined]);
  });

  it('removes the data disk of a VM that someone else destroyed during its boot', async () => {
    const { cloud, operator, machineWith, kinds } = await startCloudStack();
    const machine = await operator.launch(await machineWith(WITH_DISK));
    cloud.tamper(cloud.ledger.vms[0].id, 'gone');
    expect(kinds()).toEqual(['disk']);

    await operator.removeAll(machine);
  });

  it('knows the data disk although the read after the deploy failed', async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    cloud.failNext('listVolumes', { lose: 'reply' });
    const machine = await operator.complete(await operator.launch(await machineWith(WITH_DISK)));
    cloud.tamper(cloud.ledger.vms[0].id, 'gone');

    await operator.removeAll(machine);
  });

  it('leaves its data disk to another VM that someone has attached it to', async () => {
    const { cloud, operator, provision } = await startCloudStack();
    const { machine, vm } = await provision(WITH_DISK);
    const [disk] = vm.volumes.splice(1);
    disk.vm = cloud.plantVm({ name: 'rescue' });

    await operator.finish(() => operator.delete(machine));

    expect(cloud.ledger.resources).toEqual([disk, disk.vm]);
  });

  it('finds by name a VM that its handle does not know, with its disk', async () => {
    const { operator, machineWith, kinds } = await startCloudStack();
    const machine = await machineWith(WITH_DISK);
    await operator.launch({ ...machine });
    expect(kinds()).toEqual(['disk', 'vm']);

    await operator.removeAll(machine);
  });

  it('says why a destroy failed, and sends it again', async () => {
    const { cloud, operator, provision } = await startCloudStack();
    const { machine } = await provision(WITH_DISK);
    cloud.tables.jobs.failNext('destroyVirtualMachine', { text: 'Instance has delete protection enabled', times: 2 });

    await operator.delete(machine);

    expect(await operator.delete(machine)).toMatchObject({ waitingFor: expect.stringContaining('delete protection') });
    await operator.removeAll(machine);
    expect(cloud.callsTo('deleteVm')).toHaveLength(3);
  });

  it('finishes when its job has been purged', async () => {
    const { view, operator, provision } = await startCloudStack();
    const { machine } = await provision(WITH_DISK);
    await operator.delete(machine);

    await view.wait(2 * 86_400);

    await operator.removeAll(machine);
  });

  it('finishes when its job loses the race with an earlier one', async () => {
    const { cloud, operator, provision } = await startCloudStack();
    const { machine } = await provision(WITH_DISK);
    await operator.delete({ ...machine });

    await operator.removeAll(machine);

    expect(cloud.callsTo('deleteVm')).toHaveLength(2);
  });

  it("takes an orphan's own data disk with it, whatever the template says now", async () => {
    const { cloud, view, operator, provision } = await startCloudStack();
    const { vm } = await provision(WITH_DISK);
    const volume = cloud.attachVolume(vm, 'pvc-1234');
    const pool = await operator.pool();
    const [orphan] = await operator.list(pool);

    await operator.collect(pool, orphan);
    await view.wait(60);
    await operator.collect(pool, orphan);

    expect(cloud.ledger.resources).toEqual([volume]);
  });
});

describe('where CloudStack does not let users expunge', () => {
  it('a delete ends with the VM Destroyed and its disk gone, and the address stays taken until the sweep', async () => {
    const { cloud, view, operator, machineWith, kinds } = await startCloudStack();
    cloud.configuration.usersMayExpunge = false;
    const address = '10.10.200.9';
    const machine = await operator.complete(await operator.launch({ ...(await machineWith(WITH_DISK)), address }));

    await operator.finish(() => operator.delete(machine));

    expect(cloud.callsTo('deleteVm')).toHaveLength(1);
    expect(kinds()).toEqual(['vm']);
    expect(await operator.list(machine)).toEqual([]);
    expect(await failureOf(operator.launch({ ...(await machineWith({}, 2)), address }))).toBeInstanceOf(
      AddressTakenError,
    );
    await view.wait(86_400);
    expect(kinds()).toEqual([]);
  });

  it('a delete that was wrongly told otherwise destroys without expunging', async () => {
    const { cloud, operator, provision } = await startCloudStack();
    await operator.remove((await provision({}, 1)).machine);
    const { machine, vm } = await provision({}, 2);
    cloud.configuration.usersMayExpunge = false;

    await operator.finish(() => operator.delete(machine));

    expect(cloud.callsTo('deleteVm')).toHaveLength(3);
    expect(vm.destroyedAt).toBeLessThanOrEqual(Date.now());
  });

  it('an administrator expunges all the same', async () => {
    const { cloud, operator, provision } = await startCloudStack({ user: 'admin' });
    cloud.configuration.usersMayExpunge = false;

    await operator.removeAll((await provision()).machine);
  });

  it('an administrator sees a Destroyed VM as deleting, does not list it, and expunges it', async () => {
    const { cloud, operator, provision } = await startCloudStack();
    cloud.configuration.usersMayExpunge = false;
    const { machine } = await provision({ project: 'shop' });
    const usersCopy = { ...machine };
    await operator.finish(() => operator.delete(usersCopy));
    operator.credentials = cloud.credentials(ORIGIN, { user: 'admin' });

    expect(await operator.get(machine)).toMatchObject({ state: 'deleting' });
    expect(await operator.list(machine)).toEqual([]);
    await operator.removeAll(machine);
  });
});
