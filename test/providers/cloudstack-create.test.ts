import { describe, expect, it } from 'vitest';
import { AddressTakenError } from '../../shared/domain/errors.ts';
import { Memory } from '../../shared/http/memory.ts';
import { failureOf, POOL_ID } from '../conformance/operator.ts';
import { startCloudStack } from './cloudstack-world.ts';

const WITH_PARTS = { diskOffering: 'data-20', affinity: 'spread' };

describe('a CloudStack deploy', () => {
  it('reports a lack of capacity, and leaves no VM, disk or group', async () => {
    const { operator, machineWith, kinds } = await startCloudStack({ capacity: () => 0 });
    const machine = await operator.launch(await machineWith(WITH_PARTS));
    expect(kinds()).toEqual(['disk', 'group', 'vm']);

    expect(await operator.boot(machine)).toMatchObject({
      state: 'failed',
      fault: { kind: 'OutOfCapacity', message: expect.stringMatching(/530: .*due to insufficient capacity/) },
    });
    await operator.removeAll(machine);
  });

  it('reports a full quota, and leaves no VM, disk or group', async () => {
    const { cloud, operator, machineWith } = await startCloudStack({ quota: 0 });
    const machine = await machineWith(WITH_PARTS);

    const error = await failureOf(operator.launch(machine));

    expect(error.kind).toBe('OverQuota');
    expect(error.message).toMatch(/535: Maximum amount of resources of Type = 'user_vm' for Account acme is exceeded/);
    expect(cloud.ledger.vmsEverCreated).toEqual([]);
    await operator.removeAll(machine);
  });

  it('is still `creating` while its VM is Stopped at first, adopted or not', async () => {
    const { operator, machineWith } = await startCloudStack();
    const machine = await operator.launch(await machineWith());
    const adopted = { ...machine, handle: {} };
    await operator.adopt(adopted);

    expect(await operator.get(machine)).toMatchObject({
      state: 'creating',
      progress: expect.stringContaining('has allocated'),
    });
    expect(await operator.get(adopted)).toMatchObject({
      state: 'creating',
      progress: expect.stringContaining('has allocated'),
    });
  });

  it('learns why the boot of an adopted VM failed', async () => {
    const { cloud, operator, machineWith } = await startCloudStack({ capacity: () => 0 });
    const machine = await machineWith();
    cloud.failNext('createVm', { lose: 'reply' });
    await failureOf(operator.launch(machine));
    await operator.search(machine);

    expect(await operator.boot(machine)).toMatchObject({ state: 'failed', fault: { kind: 'OutOfCapacity' } });
  });

  it('keeps a VM that boots although a restart of the server failed its job', async () => {
    const { cloud, view, operator, machineWith } = await startCloudStack();
    cloud.tables.jobs.failNext('deployVirtualMachine', { text: 'job cancelled because of management server restart' });
    const machine = await operator.launch(await machineWith());
    await view.wait(5);

    expect(await operator.boot(machine)).toMatchObject({ state: 'running' });
  });

  it('reports a failed boot after its job was purged', async () => {
    const { cloud, view, operator, machineWith } = await startCloudStack();
    cloud.failNextBoots(1);
    const machine = await operator.launch(await machineWith());
    await view.wait(2 * 86_400);

    expect(await operator.get(machine)).toMatchObject({ fault: { message: expect.stringContaining('state Error') } });
  });

  it('is in doubt, and adopts, when its name is taken already', async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    const machine = await machineWith();
    await operator.launch({ ...machine });

    expect(await failureOf(operator.create(machine))).toMatchObject({ kind: 'OutcomeUnknown' });
    expect(await operator.search(machine)).toMatchObject({ done: true });
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
  });

  it('takes on a VM that a refusal left behind, as a failed one', async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    const machine = await machineWith();
    cloud.failNext('createVm', { status: 533, afterEffect: true });

    const { handle } = await operator.driver.create(operator.scope(machine), undefined);
    cloud.tamper(cloud.ledger.vms[0].id, 'stopped');

    expect(await operator.get({ ...machine, handle })).toMatchObject({ fault: { kind: 'OutOfCapacity' } });
    await operator.removeAll({ ...machine, handle });
  });

  it("adopts neither a longer name on an old server, nor another installation's VM", async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    cloud.configuration.matchesNamesBySubstring = true;
    const machine = await machineWith();
    cloud.plantVm({ name: `${machine.name}0`, owner: machine });
    cloud.plantVm({ name: machine.name, owner: { poolId: POOL_ID, installation: 'elsewhere000' } });

    expect(await operator.adopt(machine)).toBeUndefined();
    expect(await operator.delete(machine)).toMatchObject({ done: true });
    expect(cloud.ledger.vms.map(({ touchedAt }) => touchedAt)).toEqual([undefined, undefined]);
  });

  it('tells an address outside the network from one that is taken', async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    const machine = await machineWith();
    cloud.plantVm({ name: 'squatter', address: '10.10.200.5' });

    expect(await failureOf(operator.launch({ ...machine, address: '10.10.200.5' }))).toBeInstanceOf(AddressTakenError);
    expect((await failureOf(operator.launch({ ...machine, address: '192.0.2.5' }))).message).toBe(
      'template.addresses: 192.0.2.5 is outside the network, which is 10.10.0.0/16',
    );
    expect(cloud.ledger.vms).toHaveLength(1);
  });
});

describe('a CloudStack affinity group', () => {
  it.each([
    ['spread', 'host anti-affinity'],
    ['prefer-spread', 'non-strict host anti-affinity'],
    ['together', 'host affinity'],
    ['prefer-together', 'non-strict host affinity'],
  ])('is made on demand for %s', async (affinity, type) => {
    const { provision } = await startCloudStack();

    expect((await provision({ affinity })).vm.affinityGroups).toMatchObject([{ name: `${POOL_ID}-${affinity}`, type }]);
  });

  it('is made once by machines that race for it', async () => {
    const { cloud, operator } = await startCloudStack();
    const pool = await operator.pool({ affinity: 'spread' });
    const machines = await Promise.all([1, 2, 3].map((ordinal) => operator.machine(ordinal, pool)));

    for (let move = 1; move <= 3; move++) for (const machine of machines) await operator.create(machine);

    expect(cloud.callsTo('createAffinityGroup').map(({ status }) => status)).toEqual([200, 431, 431]);
    expect(cloud.tables.groups.map(({ members }) => members.size)).toEqual([3]);
  });

  it('costs a later machine no move and no call, even in a cold Lambda', async () => {
    const { view, operator, machineWith, provision } = await startCloudStack();
    await provision({ affinity: 'spread' });
    const second = await machineWith({ affinity: 'spread' }, 2);
    operator.memory = new Memory();
    const calls = view.callCount();

    expect(await operator.create(second)).toMatchObject({ done: true });
    expect(view.callCount() - calls).toBe(1);
  });

  it.each(['reply', 'request'] as const)('is adopted only if it exists, after a lost %s', async (lose) => {
    const { cloud, operator, machineWith } = await startCloudStack();
    const machine = await machineWith({ affinity: 'spread' });
    cloud.failNext('createAffinityGroup', { lose });

    expect(await failureOf(operator.launch(machine))).toMatchObject({ kind: 'OutcomeUnknown' });
    expect(await operator.search(machine)).toEqual(lose === 'reply' ? { handle: {}, done: false } : undefined);
    await operator.removeAll(machine);
  });

  it('makes a pool that outgrows the hosts run out of capacity', async () => {
    const { cloud, operator, machineWith, provision } = await startCloudStack();
    cloud.configuration.hostsPerZone = 1;
    await provision({ affinity: 'spread' });

    const second = await operator.launch(await machineWith({ affinity: 'spread' }, 2));

    expect(await operator.boot(second)).toMatchObject({ fault: { kind: 'OutOfCapacity' } });
  });

  it("goes with its pool whatever the revision, and another installation's stays", async () => {
    const { cloud, view, operator, machineWith, provision } = await startCloudStack();
    await operator.remove((await provision({ affinity: 'spread' }, 1)).machine);
    await operator.remove((await provision({ affinity: 'together' }, 2)).machine);
    const foreign = { ...(await machineWith({ affinity: 'prefer-spread' }, 3)), installation: 'elsewhere000' };
    await operator.remove(await operator.launch(foreign));
    const withoutAffinity = await operator.pool();

    expect(await operator.driver.deletePool?.(withoutAffinity)).toBe(false);
    await view.wait(1);
    expect(await operator.driver.deletePool?.(withoutAffinity)).toBe(true);
    expect(cloud.ledger.resources).toMatchObject([{ name: `${POOL_ID}-prefer-spread` }]);
  });
});

describe('tagging a CloudStack VM', () => {
  it('takes one move, which also reports the addresses, when the job is quick', async () => {
    const { cloud, view, operator, machineWith } = await startCloudStack();
    const machine = await operator.launch(await machineWith());
    await view.wait(60);
    cloud.settings.callMs = 100;

    const move = operator.driver.initialize?.(operator.scope(machine));
    await view.wait(1);

    expect(await move).toMatchObject({ done: true, addresses: [{ type: 'InternalIP', address: '10.10.0.2' }] });
  });

  it('sends only what is missing after a key that is there already has failed the batch', async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    const machine = await operator.launch(await machineWith({ tags: { team: 'ours' } }));
    const [vm] = cloud.listableVms();
    vm.tags.set('team', 'theirs');

    await operator.complete(machine);

    expect(Object.fromEntries(vm.tags)).toMatchObject({ team: 'theirs', 'poolwright:machine': machine.name });
  });

  it('shows why its job failed, and tries again', async () => {
    const { cloud, operator, machineWith } = await startCloudStack();
    const machine = await operator.launch(await machineWith());
    await operator.boot(machine);
    cloud.tables.jobs.failNext('createTags', { text: 'the database is busy' });

    const first = await operator.driver.initialize?.(operator.scope(machine));
    const second = await operator.driver.initialize?.(operator.scope({ ...machine, ...first }));

    expect(second).toMatchObject({ done: false, waitingFor: expect.stringContaining('530: the database is busy') });
    await operator.initialize({ ...machine, handle: second?.handle ?? {} });
    expect(cloud.ledger.vms).toMatchObject([{ initializedAt: expect.any(Number) }]);
  });
});
