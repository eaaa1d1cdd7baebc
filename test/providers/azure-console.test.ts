import { describe, expect, it } from 'vitest';
import type { Simulator } from '../../local/simulators/azure/simulator.ts';
import type { CloudSettings } from '../../local/simulators/simulated-cloud.ts';
import type { HttpRequest } from '../../shared/http/transport.ts';
import { failureOf } from '../conformance/operator.ts';
import { ORIGIN, simulate } from '../conformance/simulated-view.ts';

/** Azure's links lead to another host, which the simulator stands in for. */
async function startWithStorageAt(storage: string, settings?: Partial<CloudSettings>) {
  const { cloud, view, operator } = await simulate('azure', settings);
  const machine = await operator.provision();
  const downloads: HttpRequest[] = [];
  operator.transport = async (request) => {
    if (request.url.startsWith(storage)) downloads.push(request);
    const response = await view.transport({ ...request, url: request.url.replace(storage, ORIGIN) });
    return { ...response, body: response.body.replace(`${ORIGIN}/bootdiagnostics`, `${storage}/bootdiagnostics`) };
  };
  return { cloud, view, operator, machine, downloads };
}

describe('the signed link', () => {
  it('is followed with no token', async () => {
    const { operator, machine, downloads } = await startWithStorageAt('https://storage.test');

    expect(await operator.readConsole(machine)).toContain('login:');
    expect(downloads.map(({ headers }) => Object.keys(headers))).toEqual([['range']]);
  });

  it('is not followed over plain http', async () => {
    const { operator, machine, downloads } = await startWithStorageAt('http://storage.test');

    expect((await failureOf(operator.readConsole(machine))).message).toBe(
      'a reply gives a signed link that is not https://',
    );
    expect(downloads).toEqual([]);
  });

  it('stays out of the error when storage refuses it and quotes it', async () => {
    const { view, operator, machine } = await startWithStorageAt('https://storage.test');
    operator.transport = (request) => view.transport({ ...request, url: request.url.replace('sig=', 'sig=0') });

    const { message } = await failureOf(operator.readConsole(machine));

    expect(message).toBe('the storage of the boot diagnostics answered 403 AuthenticationFailed');
  });

  it('gives the end of a log of many megabytes, without downloading it all', async () => {
    const output = `${'an early line\n'.repeat(500_000)}the last line\n`;
    const { operator, machine } = await startWithStorageAt('https://storage.test', { consoleOutput: () => output });

    const read = await operator.driver.readConsole?.(operator.scope(machine));

    expect(read?.slice(-28)).toBe('an early line\nthe last line\n');
    expect(read?.length).toBeLessThanOrEqual(2 ** 20);
  });
});

describe('a VM that was asked for without boot diagnostics', () => {
  it.each([true, false])('is not made twice by a create that is sent again with them (412: %s)', async (heeds) => {
    const { cloud, view, operator } = await simulate('azure');
    (cloud as Simulator).quirks.heedsPreconditions = heeds;
    const machine = await operator.machine();
    await operator.create(machine);
    operator.transport = (request) =>
      view.transport({ ...request, body: request.body?.replace(/,"diagnosticsProfile":\{[^}]*\}\}/, '') });
    cloud.failNext('createVm', { lose: 'reply' });
    expect(await failureOf(operator.launch(machine))).toMatchObject({ kind: 'OutcomeUnknown' });

    operator.transport = view.transport;
    await operator.launch(machine);
    await view.wait(60);

    expect(await operator.get(machine)).toMatchObject({ state: 'running' });
    expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    if (heeds) expect((await failureOf(operator.readConsole(machine))).message).toContain('not enabled');
  });
});
