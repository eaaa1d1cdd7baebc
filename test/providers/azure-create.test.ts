import { describe, expect, it } from 'vitest';
import { HOME } from '../../local/simulators/azure/directory.ts';
import { provider } from '../../shared/providers/azure/provider.ts';
import { ORIGIN, startAzure, wait } from './azure-world.ts';

const FAILED_ATTACH = { code: 'AttachDisksWhileBeingDetached', message: 'A disk is being detached.' };

describe('creating on Azure', () => {
  it("takes two writes and no read, and reports the controller manager's provider id", async () => {
    const { cloud, machine, create } = startAzure();
    const made = await machine();
    cloud.calls.length = 0;

    const moves = await create(made);

    const providerId = `azure:///subscriptions/${HOME.subscriptionId}/resourceGroups/cluster/providers/Microsoft.Compute/virtualMachines/${made.name}`;
    expect(cloud.calls.map(({ operation }) => operation)).toEqual(['putNic', 'putVm']);
    expect(moves.at(-1)).toMatchObject({ providerId, addresses: [{ type: 'InternalIP', address: '10.20.0.4' }] });
    expect(provider.normalizeProviderId(providerId.replace('cluster', 'CLUSTER'))).toBe(providerId.toLowerCase());
  });

  it('sends the VM only once a slow NIC is ready', async () => {
    const { cloud, launch, get } = startAzure();
    cloud.quirks.nicSeconds = 7;

    const machine = await launch();

    expect(cloud.callsTo('putVm')).toMatchObject([{ status: 201 }]);
    expect((await get(machine)).addresses).toEqual([{ type: 'InternalIP', address: '10.20.0.4' }]);
  });

  it('makes the NIC again if it went before the VM was sent', async () => {
    const { cloud, driver, machine, create } = startAzure();
    const made = await machine();
    made.handle = (await driver.create(made, undefined)).handle;
    for (const nic of await driver.list(made, 'nic')) await driver.collect(made, nic);
    await wait(2);

    await create(made);

    expect(cloud.ledger.everCreated.map(({ kind }) => kind)).toEqual(['nic', 'nic', 'vm', 'disk']);
  });

  it.each([true, false])('keeps the VM of a PUT that timed out (If-None-Match heeded: %s)', async (isHeeded) => {
    const { cloud, machine, create, get } = startAzure({ bootSeconds: () => 600 });
    cloud.quirks.heedsPreconditions = isHeeded;
    cloud.failNext('putVm', { delaySeconds: 120, afterEffect: true });
    const made = await machine();
    const first = create(made, 'token: first').catch((error) => error);
    await wait(31);
    expect(await first).toMatchObject({ kind: 'OutcomeUnknown' });

    await create(made, 'token: second');

    expect(await get(made)).toMatchObject({ state: 'creating' });
    expect(cloud.ledger.vmsEverCreated[0]?.touchedAt).toBeUndefined();
    await wait(600);
    expect(await get(made)).toMatchObject({ state: 'running' });
    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ userData: 'token: first' }]);
  });

  it('stays in doubt while a repeated PUT says that the VM exists and reads say that it does not', async () => {
    const { cloud, machine, create } = startAzure({ hideNewVmsSeconds: 20 });
    const made = await machine();
    cloud.failNext('putVm', { lose: 'reply' });
    await create(made).catch(() => {});

    await expect(create(made)).rejects.toMatchObject({ kind: 'OutcomeUnknown' });
  });

  it("adopts no stranger's VM of the same name", async () => {
    const { cloud, driver, machine, create, remove } = startAzure();
    const made = await machine();
    made.handle = (await driver.create(made, undefined)).handle;
    const stranger = cloud.plantVm({ name: made.name });

    await expect(create(made)).rejects.toThrow(/is not Poolwright's/);
    expect(await driver.adopt(made)).toBeUndefined();
    await remove(made);

    expect(stranger.state).toBe('running');
    expect(stranger.touchedAt).toBeUndefined();
  });

  it('tells a full quota from throttling, though both are OperationNotAllowed', async () => {
    const { cloud, launch } = startAzure({ quota: 0 });
    const message = expect.stringMatching(/^OperationNotAllowed: /);

    await expect(launch()).rejects.toMatchObject({ kind: 'OverQuota', message });
    await expect(launch({ spot: true })).rejects.toMatchObject({ kind: 'OverQuota', message });
    cloud.failNext('putVm', { status: 429, retryAfterSeconds: 1200 });
    await expect(launch()).rejects.toMatchObject({ kind: 'Throttled', message, retryAfterSeconds: 1200 });
  });

  it('is out of capacity when the zone lacks the size, or the subnet is full', async () => {
    const { launch } = startAzure();
    for (let count = 0; count < 3; count++) await launch({ subnet: 'tiny' });

    await expect(launch({ subnet: 'tiny' })).rejects.toMatchObject({ kind: 'OutOfCapacity' });
    await expect(launch({ vmSize: 'Standard_B1s', zone: 2 })).rejects.toMatchObject({ kind: 'OutOfCapacity' });
  });
});

describe('a fixed address on Azure', () => {
  it.each(['10.20.0.1', '10.20.62.7'])('is taken when it is reserved or held: %s', async (address) => {
    const { cloud, launch } = startAzure();
    cloud.plantPart({ name: 'stranger', address: '10.20.62.7' });

    await expect(launch({}, address)).rejects.toMatchObject({ name: 'AddressTakenError' });
    expect(cloud.ledger.resources).toHaveLength(1);
  });

  it("is the template's fault when it is outside the subnet", async () => {
    await expect(startAzure().launch({}, '192.0.2.1')).rejects.toThrow(/^template.addresses: .*NotInSubnet/);
  });

  it('may be IPv6, in any spelling, beside an IPv4 address that Azure picks', async () => {
    const { launch, vmOf } = startAzure();

    expect(vmOf(await launch({}, 'FD00:20:0:0::0010')).addresses).toEqual(['10.20.0.4', 'fd00:20::10']);
  });

  it('follows the claim when that changes between the NIC and the VM', async () => {
    const { driver, machine, create, launch, vmOf } = startAzure();
    const made = await machine({}, '10.20.62.1');
    made.handle = (await driver.create(made, undefined)).handle;
    made.address = '10.20.62.2';

    await create(made);

    expect(vmOf(made).addresses).toEqual(['10.20.62.2']);
    expect(vmOf(await launch({}, '10.20.62.1')).addresses).toEqual(['10.20.62.1']);
  });
});

describe('reading an Azure VM', () => {
  it('is creating while it is powered on, takes one call each time, and then drops the operation URL', async () => {
    const { cloud, launch, get } = startAzure();
    const machine = await launch();
    cloud.calls.length = 0;

    await wait(20);
    expect(await get(machine)).toMatchObject({
      state: 'creating',
      progress: 'Azure is provisioning the VM (osProvisioningInProgress)',
    });
    await wait(10);
    expect(await get(machine)).toMatchObject({ state: 'running' });

    expect(cloud.calls).toHaveLength(2);
    expect(JSON.stringify(machine.handle).length).toBeLessThan(80);
  });

  describe.each([
    ['with the operation URL', true],
    ['without it', false],
  ])('%s', (_, hasUrl) => {
    it.each([
      ['error', {}, 'OSProvisioningTimedOut', 'Transient'],
      ['capacity', {}, 'AllocationFailed', 'OutOfCapacity'],
      ['capacity', { zone: 1 }, 'ZonalAllocationFailed', 'OutOfCapacity'],
    ] as const)("gives the code and the PUT's request id for %s %j", async (failure, fields, code, kind) => {
      const { cloud, wire, launch, get, remove } = startAzure();
      cloud.failNextBoots(1, failure);
      let requestId;
      wire.alter = (response) => {
        if (response.status === 201) requestId = response.headers['x-ms-request-id'];
        return hasUrl ? response : { ...response, headers: { ...response.headers, 'azure-asyncoperation': '' } };
      };
      const machine = await launch(fields);
      await wait(30);

      const message = expect.stringMatching(new RegExp(`^${code}: .*\\(request ${requestId}\\)$`));
      expect(await get(machine)).toMatchObject({ state: 'failed', fault: { kind, message } });
      expect(cloud.callsTo('getOperation')).toHaveLength(hasUrl ? 1 : 0);
      expect(machine.handle.operationUrl).toBeUndefined();
      await remove(machine);
      expect(cloud.ledger.resources).toEqual([]);
    });

    it('is not running when it is updated before it was ever provisioned', async () => {
      const { cloud, launch, get, vmOf } = startAzure({ bootSeconds: () => 600 });
      const machine = await launch();
      if (!hasUrl) machine.handle = { ...machine.handle, operationUrl: undefined };
      cloud.startUpdate(vmOf(machine).id, { seconds: 100 });
      await wait(50);

      expect(await get(machine)).toMatchObject({ state: 'creating' });
    });
  });

  it('stays failed while a guest that never reported is powered on', async () => {
    const { cloud, launch, get } = startAzure();
    cloud.failNextBoots(1);
    const machine = await launch();

    await wait(86_400);

    expect(await get(machine)).toMatchObject({ state: 'failed' });
  });

  it.each([
    ['an earlier read', 30, true, 0],
    ['the operation', 30, false, 1],
    ["the VM's age", 86_400, false, 0],
  ])(
    'is running during a later update and after a failed one, going by %s',
    async (_, age, wasRead, operationReads) => {
      const { cloud, driver, launch, get, vmOf } = startAzure();
      const machine = await launch();
      await wait(age);
      if (wasRead) await get(machine);
      cloud.startUpdate(vmOf(machine).id, { seconds: 60, failure: FAILED_ATTACH });

      expect(await driver.get(machine)).toMatchObject({ state: 'running' });
      await wait(60);
      expect(await driver.get(machine)).toMatchObject({ state: 'running' });
      expect(cloud.callsTo('getOperation')).toHaveLength(2 * operationReads);
    },
  );

  it('follows the operation while the VM stays hidden', async () => {
    const { launch, get } = startAzure({ hideNewVmsSeconds: 300, bootSeconds: () => 400 });
    const machine = await launch();
    await wait(200);

    expect(await get(machine)).toMatchObject({ state: 'creating' });
  });

  it.each([403, 404])('goes by the VM when the operation answers %i', async (status) => {
    const { cloud, launch, get } = startAzure({ capacity: () => 0 });
    cloud.failNext('getOperation', { status });
    const machine = await launch();
    await wait(5);

    expect(await get(machine)).toMatchObject({ state: 'failed', fault: { kind: 'OutOfCapacity' } });
  });

  it('never sends the token to an operation URL of another origin', async () => {
    const { wire, launch, get } = startAzure({ capacity: () => 0 });
    const foreign = `${ORIGIN}.elsewhere.test/operations/1`;
    wire.alter = (response) => ({ ...response, headers: { ...response.headers, 'azure-asyncoperation': foreign } });
    const machine = await launch();
    expect(machine.handle.operationUrl).toBeUndefined();
    await wait(5);

    machine.handle = { ...machine.handle, operationUrl: foreign };

    expect(await get(machine)).toMatchObject({ state: 'failed' });
    expect(new Set(wire.requests.map(({ url }) => new URL(url).origin))).toEqual(new Set([ORIGIN]));
  });
});

it.each([404, 500])('sees a failed Azure VM although its operation answers a bare %i', async (status) => {
  const { cloud, wire, launch, get } = startAzure();
  cloud.failNextBoots(1);
  const machine = await launch();
  await wait(3600);
  wire.alter = (response) =>
    wire.requests.at(-1)?.url.includes('/operations/') ? { status, headers: {}, body: '' } : response;

  expect(await get(machine)).toMatchObject({ state: 'failed' });
});
