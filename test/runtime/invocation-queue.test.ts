import { expect, it } from 'vitest';
import { InvocationQueue, MAX_STEPS_IN_FLIGHT, OLDEST_GOES_EVERY } from '../../local/invocation-queue.ts';
import type { FunctionName } from '../../shared/domain/deployment.ts';

/** Invocations that last until they are told to end. */
function startQueue() {
  const queue = new InvocationQueue();
  const started: string[] = [];
  const endings: (() => void)[] = [];
  const ask = (name: FunctionName, pool = 'a', ordinal = 1) => {
    void queue.run(name, { pool, machine: `${pool}-${ordinal}` }, () => {
      started.push(`${name} ${pool}-${ordinal}`);
      return new Promise<void>((resolve) => endings.push(resolve));
    });
  };
  /** Gives what starts until nothing more can. */
  const settle = async () => {
    for (let turn = 0; turn < 2 * MAX_STEPS_IN_FLIGHT; turn++) await new Promise((resolve) => setImmediate(resolve));
    return started.splice(0);
  };
  const fill = (count: number) => {
    for (let ordinal = 1; ordinal <= count; ordinal++) ask('create', 'a', ordinal);
    return settle();
  };
  return { started, ask, settle, fill, endOne: () => endings.shift()?.() };
}

it('bounds the steps in flight, and still answers the API at once and reconciles', async () => {
  const { started, ask, settle, fill, endOne } = startQueue();
  expect(await fill(1000)).toHaveLength(MAX_STEPS_IN_FLIGHT);

  ask('reconcile');
  ask('api');

  expect(started).toEqual(['api a-1']);
  endOne();
  expect(await settle()).toEqual(['api a-1', 'reconcile a-1', `create a-${MAX_STEPS_IN_FLIGHT + 1}`]);
});

it('finishes started machines first', async () => {
  const { ask, settle } = startQueue();

  ask('reserve-ip', 'a', 30);
  ask('create', 'a', 20);
  ask('create', 'a', 3);
  ask('poll', 'a', 2);
  ask('join', 'a', 10);

  expect(await settle()).toEqual(['join a-10', 'poll a-2', 'create a-3', 'create a-20', 'reserve-ip a-30']);
});

it('lets no number of drains starve a create', async () => {
  const { ask, settle } = startQueue();

  ask('create');
  for (let ordinal = 2; ordinal < 500; ordinal++) ask('drain', 'a', ordinal);

  expect((await settle()).slice(0, OLDEST_GOES_EVERY)).toContain('create a-1');
});

it('serves another pool while one whose cloud hangs holds every place, and gives it the next free one', async () => {
  const { ask, settle, fill, endOne } = startQueue();
  await fill(1000);

  ask('create', 'b', 1);
  ask('create', 'b', 2);

  expect(await settle()).toEqual(['create b-1']);
  endOne();
  endOne();
  expect(await settle()).toEqual(['create b-2']);
});
