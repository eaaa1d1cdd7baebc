import { expect, it } from 'vitest';
import { FORMAT_VERSION } from '../../shared/domain/messages.ts';
import { STEPS } from '../../shared/domain/steps.ts';
import { startWorld } from '../support/test-world.ts';

const NEWER = FORMAT_VERSION + 1;
const REFUSAL = `has format ${NEWER}, and this release reads up to ${FORMAT_VERSION}. Upgrade Poolwright.`;

async function startSettled() {
  const world = await startWorld({ provider: 'openstack', sweepEverySeconds: false, cloud: { bootSeconds: () => 1 } });
  const addresses = `${world.cloud.samples.addressPrefix}.0/24`;
  await world.pools.applyAndSettle({ template: { addresses }, timeouts: { orphanGrace: '1s' } });
  await world.advance(60);
  world.allowErrors(REFUSAL);
  return world;
}

it('puts a version on every item, message and payload', async () => {
  const { table, deliveries, executions } = await startSettled();
  const payloads = executions.all().flatMap(({ states }) => states.map(({ payload }) => payload));

  expect((await table.items()).filter(({ format }) => !(Number(format) >= 1))).toEqual([]);
  for (const sent of [deliveries.map(({ body }) => body), payloads]) {
    expect(new Set(sent.map((it) => (it as { format?: number }).format))).toEqual(new Set([FORMAT_VERSION]));
  }
});

it.each(['pools', 'machines', 'blueprints'])(
  'refuses a newer record of %s, and leaves it and the VM alone',
  async (kind) => {
    const { api, table, cloud, advance, recycle, sweep, allowErrors } = await startSettled();
    const found = (await table.items()).find(({ pk }) => pk.split('#')[0] === kind);
    const known = Number(found?.format);
    const record = { pk: '', sk: '', ...found, format: known + 1, data: 'of a shape that is yet to come' };
    const refusal = `the record ${record.pk} ${record.sk} has format ${known + 1}, and this release reads up to ${known}. Upgrade Poolwright.`;
    allowErrors(refusal);
    await table.put(record);
    recycle();

    const reply = await api('GET', '/v1/pools/workers');
    for (let round = 0; round < 3; round++) {
      await sweep();
      await advance(60);
    }
    const forced = await api('DELETE', '/v1/pools/workers?force');

    expect(JSON.stringify(reply.body)).toContain(refusal);
    expect(forced).toMatchObject({ status: 500, body: { detail: refusal } });
    expect(await table.items()).toContainEqual(record);
    expect(cloud.ledger.vmsEverCreated).toMatchObject([{ state: 'running' }]);
  },
);

it('keeps the fields that a later release has added to a record, when it writes to that record', async () => {
  const { api, pools, table, recycle, advance } = await startSettled();
  const records = async () => (await table.items()).filter(({ pk }) => /^(pools$|machines#)/.test(pk));
  for (const item of await records()) {
    const data = JSON.parse(String(item.data));
    const nested = data.vm
      ? { vm: { ...data.vm, later: 'nested' } }
      : { settings: { ...data.settings, later: 'nested' } };
    await table.put({ ...item, data: JSON.stringify({ ...data, ...nested, later: 'top' }) });
  }
  recycle();
  const before = await records();

  const [machine] = await pools.machines();
  await api('PUT', `/v1/pools/workers/machines/${machine?.name}/scale-down`, { body: { scaleDown: 'protected' } });
  await api('PUT', '/v1/pools/workers/pause', { body: { paused: true } });
  await advance(5);

  const after = await records();
  expect(after.filter((item) => before.some(({ version }) => version === item.version))).toEqual([]);
  const fields = after
    .map(({ data }) => JSON.parse(String(data)))
    .map((it) => [it.later, (it.vm ?? it.settings).later]);
  expect(fields).toEqual(Array(2).fill(['top', 'nested']));
});

it('refuses a newer payload in every step, before any call', async () => {
  const { invoke, calls } = await startSettled();
  const before = calls.length;

  for (const step of STEPS) {
    await expect(invoke(step, { format: NEWER, renamed: true })).rejects.toThrow(`the execution's payload ${REFUSAL}`);
  }
  expect(calls).toHaveLength(before);
});

it('keeps a newer message in the dead-letter queue, and logs why', async () => {
  const { sendMessage, advance, deadLetters, errors } = await startSettled();
  const message = JSON.stringify({ format: NEWER, renamed: true });

  await sendMessage('pool', message);
  await sendMessage('machine', message);
  await advance(2 * 3600);

  expect([await deadLetters('pool'), await deadLetters('machine')]).toEqual([[message], [message]]);
  for (const name of ['reconcile', 'dispatch']) {
    expect(errors.find((text) => text.startsWith(name))).toContain(`the message ${REFUSAL}`);
  }
});
