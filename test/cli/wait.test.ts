import { stripVTControlCharacters } from 'node:util';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { bearer, type PoolView, PoolwrightClient, TransportError } from '../../cli/client/index.ts';
import { Printer } from '../../cli/printer.ts';
import { follow } from '../../cli/wait/follow.ts';
import { deleted, settled } from '../../cli/wait/goals.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import { poolWith, SETTLED } from './replies.ts';
import { Screen } from './shell.ts';

type Reply = PoolView | number | 'no reply';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'Date'] }));
afterEach(() => void vi.useRealTimers());

/** The API gives these replies in turn, and then the last one for ever. */
async function watch(replies: Reply[], { goal = settled, timeoutMs = Infinity, terminal = false } = {}) {
  const client = new PoolwrightClient({
    url: 'http://127.0.0.1:9',
    authorization: bearer('token'),
    // So that the wait sees each reply.
    maxAttempts: 1,
    async transport() {
      const reply = replies.length > 1 ? replies.shift() : replies[0];
      if (reply === 'no reply') throw new TransportError('connection refused', { maybeDelivered: false });
      return typeof reply === 'number' ? jsonResponse(reply, { message: 'no' }) : jsonResponse(200, reply);
    },
  });
  const screen = new Screen(terminal);
  const startedAt = Date.now();
  let ending: string | undefined;
  follow(poolWith(), goal, { client, printer: new Printer(screen, {}), deadlineAt: startedAt + timeoutMs }).then(
    () => (ending = 'done'),
    (error) => (ending = error.message),
  );
  while (ending === undefined) await vi.advanceTimersToNextTimerAsync();
  return { ending, text: screen.text, lines: screen.text.trimEnd().split('\n'), tookMs: Date.now() - startedAt };
}

const creating = poolWith({ phases: { Creating: 2 } });
const failing = (reason: string, message: string) =>
  poolWith({ phases: { Creating: 2 }, conditions: [{ type: 'BackingOff', reason, message }] });

it('prints one plain line for each change in a pipe', async () => {
  const half = poolWith({ ready: 1, updated: 1, phases: { Running: 1, Joining: 1 } });

  const { lines } = await watch([creating, creating, creating, half, poolWith(SETTLED)]);

  expect(lines.map((line) => line.replace(/^ +\ds +/, ''))).toEqual([
    'workers: 0/2 ready (2 Creating)',
    'workers: 1/2 ready (1 Joining, 1 Running)',
    'workers: 2/2 ready (2 Running)',
    'Pool workers has 2 machines running on revision 1 (1s).',
  ]);
});

it('redraws a bar for each phase on a terminal', async () => {
  const { text } = await watch([poolWith({ phases: { Pending: 1, Creating: 2 } }), poolWith(SETTLED)], {
    terminal: true,
  });

  expect(stripVTControlCharacters(text)).toMatch(/Pending +1 +█{10}\n +Creating +2 +█{20}\n/);
  expect(text).toContain('\u001B[2K');
});

it('prints a condition when it appears, changes its reason or returns, and not when only its message changes', async () => {
  const [quota, later, capacity] = [
    failing('OverQuota', 'a'),
    failing('OverQuota', 'b'),
    failing('OutOfCapacity', 'c'),
  ];

  const { lines } = await watch([quota, later, capacity, creating, capacity, poolWith(SETTLED)]);

  expect(lines.filter((line) => line.startsWith('BackingOff'))).toEqual([
    'BackingOff (OverQuota): a',
    'BackingOff (OutOfCapacity): c',
    'BackingOff (OutOfCapacity): c',
  ]);
});

it('carries on through a brief outage, and says so once', async () => {
  const { ending, text } = await watch([creating, 'no reply', 503, 429, poolWith(SETTLED)]);

  expect(ending).toBe('done');
  expect(text.match(/Retrying.*|The API answers again/g)).toEqual([
    'Retrying: connection refused',
    'The API answers again',
  ]);
});

it('gives up after an outage of two minutes, and never takes it for a deletion', async () => {
  expect((await watch([creating, 'no reply'], { goal: deleted })).ending).toContain('the API has failed for 2m');
});

it('stops at once when it is not allowed to read', async () => {
  expect(await watch([403])).toMatchObject({ ending: 'HTTP 403: no', tookMs: 0 });
});

it('fails at the timeout, with what is left', async () => {
  const { ending, tookMs } = await watch([creating], { timeoutMs: 90_000 });

  expect(ending).toContain('timed out, with 2 Creating in pool workers');
  expect(Math.round(tookMs / 1000)).toBe(90);
});

it('does not take a new pool of the same name for the one that it follows', async () => {
  const namesake = { ...poolWith(SETTLED), id: 'workers-def456' };

  expect((await watch([creating, namesake], { goal: deleted })).ending).toBe('done');
  expect((await watch([creating, namesake])).ending).toBe('the pool was deleted before it settled');
});
