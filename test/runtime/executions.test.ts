import { expect, it } from 'vitest';
import { Engine, withoutTaskTimeouts } from '../../local/runtime/engine.ts';
import { Executions, MAX_HISTORY_EVENTS, STATE_MACHINE_ARN } from '../../local/runtime/executions.ts';
import { sharedDefinition } from '../support/definition.ts';
import { sleep } from '../support/virtual-time.ts';
import { startStage } from './stage.ts';

const pollForEver = () => ({ next: 'poll', waitSeconds: 10 });

function fail(): never {
  throw new Error('out of order');
}

it('follows the definition, waiting only when a payload says so', async () => {
  const { start, advance, executions, seconds, invocationsOf } = await startStage({
    create: () => ({ next: 'poll', waitSeconds: 7 }),
    poll: () => ({ next: 'initialize', waitSeconds: 0 }),
    initialize: () => ({ next: 'running' }),
  });

  await start('m-1', { next: 'create' });
  await advance(60);

  const { states, ...execution } = executions.get('m-1');
  expect(states.map(({ name, at }) => `${seconds(at)} ${name}`)).toEqual([
    '0 Route',
    '0 Create',
    '0 After Create',
    '0 Wait for the VM',
    '7 Poll',
    '7 After Poll',
    '7 Initialize',
    '7 After Initialize',
    '7 Running',
  ]);
  expect(states[4]?.payload).toEqual({ next: 'poll', waitSeconds: 7 });
  expect(execution).toMatchObject({ status: 'SUCCEEDED', transitions: 9, historyEvents: 2 + 3 * 5 + 6 * 2 });
  expect(invocationsOf('notice')).toEqual([]);
});

it('accepts a name again only with the same input and only while it runs', async () => {
  const { start, advance, executions } = await startStage({
    poll: () => sleep(5000).then(() => ({ next: 'running' })),
  });

  const arn = await start('m-1', { next: 'poll' });

  expect(arn).toMatch(/:execution:poolwright:m-1$/);
  expect(await start('m-1', { next: 'poll' })).toBe(arn);
  expect(await start('m-1', { next: 'create' })).toBe('ExecutionAlreadyExists');
  await advance(6);
  expect(await start('m-1', { next: 'poll' })).toBe('ExecutionAlreadyExists');
  expect(await start('m 2', { next: 'poll' })).toBe('InvalidName');
  expect(executions.all()).toHaveLength(1);
});

it("fails with the payload's status as the cause, and gives notice", async () => {
  const { start, advance, executions, invocationsOf } = await startStage({
    poll: () => ({ next: 'failed', status: 'no valid host' }),
  });

  await start('m-1', { next: 'poll' });
  await advance(0);

  expect(executions.get('m-1').failure).toEqual({ error: 'MachineFailed', cause: 'no valid host' });
  expect(invocationsOf('notice').map(({ event }) => event)).toEqual([{ type: 'execution-ended', name: 'm-1' }]);
});

it('retries a failing step eight times, and a redrive resumes at that step', async () => {
  let isBroken = true;
  const { start, advance, executions, invocationsOf, allowErrors } = await startStage({
    create: () => ({ next: 'poll' }),
    poll: () => (isBroken ? fail() : { next: 'running' }),
  });
  allowErrors('out of order');
  await start('m-1', { next: 'create' });
  await advance(300);
  expect(executions.get('m-1').status).toBe('FAILED');
  expect(invocationsOf('poll')).toHaveLength(9);

  isBroken = false;
  executions.redrive('m-1');
  await advance(0);

  expect(executions.get('m-1').status).toBe('SUCCEEDED');
  expect(invocationsOf('create')).toHaveLength(1);
  expect(() => executions.redrive('m-1')).toThrow('cannot be redriven');
});

it.each([
  ['a wait', pollForEver],
  ['a back-off', fail],
])('invokes nothing more once stopped in %s', async (_, poll) => {
  const { start, advance, executions, invocationsOf, allowErrors } = await startStage({ poll });
  allowErrors('out of order');
  await start('m-1', { next: 'poll' });
  await advance(0);

  executions.stop('m-1');
  await advance(300);

  expect(executions.get('m-1').status).toBe('ABORTED');
  expect(invocationsOf('poll')).toHaveLength(1);
  expect(invocationsOf('notice')).toHaveLength(1);
});

it('retries a step that timed out while its handler runs on', async () => {
  const remainingMs: number[] = [];
  const { start, advance, executions, invocationsOf, storedKeys } = await startStage({
    async poll(_, { put }, context) {
      if (remainingMs.push(context.getRemainingTimeInMillis()) > 1) return { next: 'running' };
      await sleep(100_000);
      await put('late');
      return { next: 'failed' };
    },
  });

  await start('m-1', { next: 'poll' });
  await advance(47);
  expect(invocationsOf('poll').map(({ outcome }) => outcome)).toEqual(['timedOut', 'succeeded']);
  expect(await storedKeys()).toEqual([]);
  await advance(60);

  expect(await storedKeys()).toEqual(['late']);
  expect(remainingMs).toEqual([45_000, 45_000]);
  expect(executions.get('m-1').status).toBe('SUCCEEDED');
});

it('fails an execution whose history is full', async () => {
  const { start, advance, executions } = await startStage({ poll: pollForEver });

  await start('m-1', { next: 'poll' });
  await advance((MAX_HISTORY_EVENTS / 9) * 10 + 20);

  expect(executions.get('m-1')).toMatchObject({ status: 'FAILED', failure: { cause: 'the history is full' } });
});

it('forgets the oldest closed executions beyond its bound', async () => {
  const executions = new Executions(new Engine(await sharedDefinition(), async () => ({ next: 'running' })), 2);
  const start = async (name: string) => {
    const body = JSON.stringify({ stateMachineArn: STATE_MACHINE_ARN, name, input: '{"next":"poll"}' });
    const { status } = await executions.serve({ service: 'states', operation: 'StartExecution', body });
    await new Promise((resolve) => setImmediate(resolve));
    return status;
  };

  for (const name of ['a', 'b', 'c']) await start(name);

  expect([await start('c'), await start('b'), await start('a')]).toEqual([400, 400, 200]);
});

it('does not time out or repeat a step that waits an hour for its turn in the embedded runtime', async () => {
  const { advance } = await startStage();
  const definition = await sharedDefinition();
  const attempts = { aws: 0, embedded: 0 };
  const definitions = { aws: definition, embedded: withoutTaskTimeouts(definition) };

  for (const runtime of ['aws', 'embedded'] as const) {
    const engine = new Engine(definitions[runtime], async () => {
      attempts[runtime]++;
      return sleep(3_600_000).then(() => ({ next: 'running' }));
    });
    engine.run(runtime, { state: engine.startAt, input: { next: 'poll' } });
  }
  await advance(3700);

  expect(attempts.aws).toBeGreaterThan(1);
  expect(attempts.embedded).toBe(1);
});
