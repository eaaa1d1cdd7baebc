import { describe, expect, it } from 'vitest';
import type { AnexiaSettings } from '../../local/simulators/anexia/settings.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import { provider } from '../../shared/providers/anexia/provider.ts';
import { failureOf, INSTALLATION, POOL_ID } from '../conformance/operator.ts';
import { ORIGIN } from '../conformance/simulated-view.ts';
import { startAnexia } from './anexia-world.ts';

async function startBooting(settings: Partial<AnexiaSettings> = {}) {
  const world = await startAnexia({ bootSeconds: () => 100, ...settings });
  return { ...world, machine: await world.operator.launch(await world.operator.machine()) };
}

async function startWithLostReply(settings: Partial<AnexiaSettings> = {}) {
  const world = await startAnexia({ bootSeconds: () => 100, ...settings });
  const machine = await world.operator.machine();
  world.cloud.failNext('createVm', { lose: 'reply' });
  expect(await failureOf(world.operator.launch(machine))).toMatchObject({ kind: 'OutcomeUnknown' });
  return { ...world, machine };
}

describe('a create task', () => {
  it('shows its progress, and is not done at 100% until it names the VM', async () => {
    const { view, operator, machine } = await startBooting();
    const readings = [];

    for (const seconds of [0, 40, 59, 1]) {
      await view.wait(seconds);
      readings.push(await operator.get(machine));
    }

    expect(readings).toMatchObject([
      { state: 'creating', progress: 'Anexia is provisioning the VM (queued)' },
      { state: 'creating', progress: 'Anexia is provisioning the VM (42%)' },
      { state: 'creating', progress: 'Anexia is provisioning the VM (100%)' },
      { state: 'running' },
    ]);
  });

  it('succeeds in spite of the complaint about the power state', async () => {
    const { operator, machine } = await startBooting({ harmlessTaskError: true });

    expect(await operator.boot(machine)).toMatchObject({ state: 'running' });
  });

  it('that hangs and then fails with no reason is a failure, and its VM is deleted', async () => {
    const { operator, machine } = await startBooting({ bootSeconds: () => Infinity, taskTimeoutSeconds: 60 });

    expect(await operator.boot(machine)).toMatchObject({
      fault: { message: expect.stringMatching(/without a reason/) },
    });
    await operator.removeAll(machine);
  });

  it('that is cancelled is a failure', async () => {
    const { cloud, operator, machine } = await startBooting();

    for (const { id } of cloud.ledger.vms) cloud.tamper(id, 'gone');

    expect(await operator.get(machine)).toMatchObject({ fault: { message: expect.stringMatching(/cancelled/) } });
  });

  it('that has expired unread still leads to its VM', async () => {
    const { cloud, view, operator, machine } = await startBooting({ taskRetentionSeconds: 60 });
    const sameMachine = { ...machine };
    await view.wait(200);

    await operator.complete(machine);
    expect(machine.providerId).toBe(cloud.ledger.vms[0]?.providerId);
    await operator.removeAll(sameMachine);
  });

  it('is followed even when errors came with it, since it may make a VM', async () => {
    const { view, operator } = await startAnexia();
    const machine = await operator.machine();
    operator.transport = async (request) => {
      const reply = JSON.parse((await view.transport(request)).body);
      return jsonResponse(200, request.method === 'POST' ? { ...reply, errors: ['The host is slow'] } : reply);
    };

    await operator.removeAll(await operator.launch(machine));

    expect(machine.attempt).toBe(0);
  });

  it('that never existed fails with the errors that came with its id', async () => {
    const { view, operator } = await startAnexia();
    const machine = await operator.machine();
    operator.transport = async (request) =>
      request.method === 'POST'
        ? jsonResponse(200, { identifier: 'f'.repeat(32), progress: 0, queued: false, errors: ['VM quota exceeded'] })
        : view.transport(request);

    expect(await operator.get(await operator.launch(machine))).toMatchObject({
      state: 'failed',
      fault: { kind: 'OverQuota', message: 'Anexia refused the VM: VM quota exceeded' },
    });
    await operator.removeAll(machine);
  });

  describe('that succeeds after a long time, and names its VM late', () => {
    async function startUnnamed(seconds: number) {
      const world = await startBooting({ bootSeconds: () => 900 });
      const { cloud, view, operator } = world;
      await view.wait(900);
      const namedAt = Date.now() + seconds * 1000;
      cloud.settings.omitFromLists = () => seconds < Infinity && Date.now() < namedAt;
      operator.transport = async (request) => {
        const response = await view.transport(request);
        const isUnnamed = request.url.includes('progress.json') && Date.now() < namedAt;
        return isUnnamed ? jsonResponse(200, { ...JSON.parse(response.body), vm_identifier: '' }) : response;
      };
      return world;
    }

    it.each([30, Infinity])('(after %d s) leads to the VM', async (seconds) => {
      const { cloud, operator, machine } = await startUnnamed(seconds);

      await operator.complete(machine);

      expect(machine.providerId).toBe(cloud.ledger.vms[0]?.providerId);
    });

    it.each([30, Infinity])('(after %d s) leaves nothing when the machine is deleted', async (seconds) => {
      const { operator, machine } = await startUnnamed(seconds);

      await operator.removeAll(machine);
    });
  });

  it('that fails and leaves no VM holds up the delete for a minute only', async () => {
    const { cloud, operator, machine } = await startBooting();
    for (const { id } of cloud.ledger.vms) cloud.tamper(id, 'gone');
    const endedAt = Date.now();
    await operator.get(machine);

    await operator.removeAll(machine);

    expect((Date.now() - endedAt) / 1000).toBeCloseTo(60, -1);
  });

  it('that fails has its VM deleted, even if the first searches come late and miss it', async () => {
    const { cloud, view, operator, machine } = await startBooting();
    for (const { id } of cloud.ledger.vms) cloud.tamper(id, 'failed');
    operator.transport = async (request) => {
      const response = await view.transport(request);
      const reply = JSON.parse(response.body);
      return 'vm_identifier' in reply ? jsonResponse(200, { ...reply, vm_identifier: '' }) : response;
    };
    await operator.get(machine);
    await view.wait(90);
    let misses = 3;
    cloud.settings.omitFromLists = () => misses-- > 0;

    await operator.removeAll(machine);

    expect(cloud.ledger.vms).toEqual([]);
  });

  it('that reports an error and runs on still has its VM deleted', async () => {
    const { view, operator, machine } = await startBooting({ bootSeconds: () => 300, hideNewVmsSeconds: 300 });
    operator.transport = async (request) => {
      const response = await view.transport(request);
      const reply = JSON.parse(response.body);
      return reply.status === '2' && reply.progress < 5
        ? jsonResponse(200, { ...reply, errors: ['The host is slow'] })
        : response;
    };
    expect(await operator.get(machine)).toMatchObject({ state: 'failed' });

    await operator.removeAll(machine);
  });
});

describe('a create', () => {
  it('is refused by errors inside a 200', async () => {
    const { cloud, operator } = await startAnexia({ quota: 0 });

    const error = await failureOf(operator.launch(await operator.machine()));

    expect(error).toMatchObject({ kind: 'OverQuota', message: 'Anexia refused the VM: VM quota exceeded' });
    expect(cloud.callsTo('createVm')).toMatchObject([{ status: 200 }]);
  });

  it('that is sent again makes a second VM, and the list shows both', async () => {
    const { cloud, operator, machine } = await startWithLostReply();

    await operator.launch(machine);

    expect(cloud.ledger.duplicatedNames).toEqual([machine.name]);
    expect(await operator.list(machine)).toMatchObject([{ machine: machine.name }, { machine: machine.name }]);
  });
});

describe('a VM whose create lost its reply', () => {
  it.each([60, 480])('is adopted and initialized although it is hidden for %i s', async (seconds) => {
    const { cloud, operator, machine } = await startWithLostReply({
      hideNewVmsSeconds: seconds,
      bootSeconds: () => seconds,
    });

    expect(await operator.adopt(machine)).toBeUndefined();
    await operator.search(machine);
    await operator.complete(machine);

    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ initializedAt: expect.any(Number) }]);
  });

  it('is creating while it is off, and while it is on but not yet provisioned', async () => {
    const { cloud, view, operator, machine } = await startWithLostReply();
    await operator.adopt(machine);

    expect(await operator.get(machine)).toMatchObject({
      state: 'creating',
      progress: 'Waiting for the VM to power on',
    });
    await view.wait(90);
    expect(await operator.get(machine)).toMatchObject({
      state: 'creating',
      progress: 'Waiting for the guest to report its address',
    });
    expect(await operator.boot(machine)).toMatchObject({ state: 'running' });
    for (const { id } of cloud.ledger.vms) cloud.tamper(id, 'stopped');
    expect(await operator.get(machine)).toMatchObject({ state: 'stopped' });
  });

  it('is deleted, though the Engine refuses that while it provisions', async () => {
    const { cloud, operator, machine } = await startWithLostReply();
    await operator.adopt(machine);

    await operator.removeAll(machine);

    expect(cloud.callsTo('deleteVm')[0]?.status).toBe(409);
  });

  it('is not confused with names that end in its own, or a namesake at another address', async () => {
    const { cloud, view, operator } = await startAnexia();
    const machine = await operator.machine();
    cloud.plantVm({ name: `other-${machine.name}` });
    expect(await operator.adopt(machine)).toBeUndefined();

    cloud.plantVm({ name: machine.name });
    await operator.launch({ ...machine });
    await view.wait(60);

    expect(await operator.adopt(machine)).toMatchObject({ providerId: cloud.ledger.vms[2]?.providerId });
  });
});

describe('initialize', () => {
  it('tags the VM and reports the reserved address before the guest does', async () => {
    const { cloud, operator, machine } = await startBooting({ guestReportSeconds: 300 });

    await operator.complete(machine);

    expect(cloud.listableVms()[0]?.tags).toEqual([`poolwright:installation=${INSTALLATION}`, `pw:pool=${POOL_ID}`]);
    expect(machine.addresses).toEqual([{ type: 'InternalIP', address: '10.1.0.10' }]);
    expect(await operator.get(machine)).toMatchObject({ state: 'running' });
  });

  it('outlasts a conflict, and takes "already tagged" for success', async () => {
    const { cloud, operator, machine } = await startBooting();
    await operator.boot(machine);
    cloud.failNext('addTag', { status: 409, afterEffect: true });

    expect(await failureOf(operator.initialize(machine))).toMatchObject({ kind: 'Transient' });
    await operator.initialize(machine);

    expect(cloud.callsTo('addTag').map(({ status }) => status)).toEqual([409, 422, 200]);
  });

  it('waits until the VM is powered on', async () => {
    const { cloud, operator, machine } = await startBooting();
    await operator.boot(machine);
    const id = cloud.ledger.vms[0]?.id ?? '';
    cloud.tamper(id, 'stopped');
    const poweredOnAt = Date.now() + 30_000;
    setTimeout(() => cloud.tamper(id, 'running'), 30_000);

    await operator.initialize(machine);

    expect(Date.now()).toBeGreaterThanOrEqual(poweredOnAt);
  });
});

describe('a delete', () => {
  it('trusts its task, and not the early 404 from info', async () => {
    const { cloud, operator } = await startAnexia();
    const machine = await operator.provision();
    const unaware = { ...machine };

    await operator.delete(machine);

    expect(await operator.get(unaware)).toMatchObject({ state: 'absent' });
    expect(await operator.get(machine)).toMatchObject({ state: 'deleting' });
    await operator.removeAll(machine);
    expect(cloud.callsTo('deleteVm')).toHaveLength(1);
  });

  it('whose task fails says why, and is sent again', async () => {
    const { cloud, operator } = await startAnexia();
    const machine = await operator.provision();
    cloud.failNextDeletes(1);

    await operator.delete(machine);

    expect((await operator.delete(machine)).waitingFor).toContain('The datastore is busy');
    await operator.removeAll(machine);
  });

  it('whose task has expired ends without waiting for a hidden VM', async () => {
    const { view, operator } = await startAnexia({ taskRetentionSeconds: 5 });
    const machine = await operator.provision();
    await operator.delete(machine);
    await view.wait(20);

    await operator.removeAll(machine);

    expect(operator.scope(machine).mayBeHidden).toBe(true);
  });
});

describe('another token', () => {
  async function startWithGoneVm() {
    const world = await startAnexia();
    const machine = await world.operator.provision();
    for (const { id } of world.cloud.ledger.vms) world.cloud.tamper(id, 'gone');
    return { ...world, machine };
  }

  it('of the same account is believed that a VM is gone', async () => {
    const { cloud, operator, machine } = await startWithGoneVm();

    operator.credentials = cloud.credentials(ORIGIN, { rotated: true });

    expect(await operator.get(machine)).toMatchObject({ state: 'absent' });
    expect(await operator.delete(machine)).toMatchObject({ done: true });
  });

  it('of another account is never believed, in any phase', async () => {
    const { cloud, operator } = await startAnexia();
    const running = await operator.provision(1);
    const booting = await operator.launch(await operator.machine(2));

    operator.credentials = cloud.credentials(ORIGIN, { elsewhere: true });

    for (const machine of [running, booting]) {
      expect(await failureOf(operator.get(machine))).toMatchObject({ kind: 'Unauthorized' });
      expect(await failureOf(operator.delete(machine))).toMatchObject({ kind: 'Unauthorized' });
    }
  });
});

describe('a list', () => {
  it('joins VMs that have only the name with those that have only the tags', async () => {
    const { cloud, operator, machine } = await startBooting();
    cloud.plantVm({ name: 'renamed', owner: machine });
    cloud.plantVm({ name: 'foreign', owner: { installation: 'someoneelse1', poolId: POOL_ID } });
    cloud.plantVm({ name: `other-${machine.name}` });

    expect(await operator.list(machine)).toMatchObject([
      { machine: machine.name, marked: false },
      { machine: 'renamed', marked: true },
    ]);
  });

  it('fails when a deletion between two pages makes it skip a VM', async () => {
    const { cloud, view, operator } = await startAnexia({ pageSize: 2 });
    const pool = await operator.pool();
    const [first] = [1, 2, 3, 4].map((ordinal) => cloud.plantVm({ name: `${POOL_ID}-${ordinal}` }));
    operator.transport = (request) => {
      if (first && request.url.includes('page=2')) cloud.tamper(first.id, 'gone');
      return view.transport(request);
    };

    expect((await failureOf(operator.list(pool))).message).toContain('only 3 of 4');
  });
});

describe('provider ids', () => {
  const id = '0f3c5d7e9a1b2c4d6e8f0a1b3c5d7e9f';

  it.each([id, `anexia://${id}`, `anexia:///${id}`])('include %s', (providerId) =>
    expect(provider.normalizeProviderId(providerId)).toBe(id),
  );

  it.each([`k3s://${id}`, `openstack:///${id}`, 'anexia://'])('do not include %s', (providerId) =>
    expect(provider.normalizeProviderId(providerId)).toBeUndefined(),
  );
});
