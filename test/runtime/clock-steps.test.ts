import type { SQSEvent } from 'aws-lambda';
import { expect, it } from 'vitest';
import { visibilitySeconds } from '../../local/runtime/queues.ts';
import { sleep } from '../support/virtual-time.ts';
import { startStage } from './stage.ts';

it.each([-3600, 3600])('keeps every wait of the runtime when the wall clock steps by %i s', async (stepSeconds) => {
  const startedAt = { ns: 0n };
  const log: string[] = [];
  const note = (what: string) => log.push(`${(process.hrtime.bigint() - startedAt.ns) / 1_000_000_000n} ${what}`);
  const { sendMessage, start, advance, stepWallClock } = await startStage(
    {
      sweep: () => note('sweep'),
      dispatch: ({ Records }: SQSEvent) => {
        for (const { body } of Records) note(body);
        const failed = Records.filter(({ body }) => body === 'failing');
        return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
      },
      create: () => ({ next: 'poll', waitSeconds: 30 }),
      poll: () => ({ next: 'running', at: note('poll') }),
      initialize: async (_, __, context) => {
        const before = context.getRemainingTimeInMillis();
        await sleep(10_000);
        return { next: 'running', at: note(`used ${before - context.getRemainingTimeInMillis()} ms`) };
      },
    },
    { sweepEverySeconds: 100 },
  );
  startedAt.ns = process.hrtime.bigint();
  await sendMessage('machine', 'delayed', { delaySeconds: 20 });
  await sendMessage('machine', 'failing');
  await start('waits', { next: 'create' });
  await start('works', { next: 'initialize' });
  await advance(5);
  log.length = 0;

  stepWallClock(stepSeconds);
  await sendMessage('machine', 'new');
  await advance(visibilitySeconds('machine'));

  const retried = `${visibilitySeconds('machine')} failing`;
  expect(log).toEqual(['5 new', '10 used 10000 ms', '20 delayed', '30 poll', '100 sweep', retried]);
});
