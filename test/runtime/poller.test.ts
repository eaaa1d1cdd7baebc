import type { SQSEvent } from 'aws-lambda';
import { expect, it } from 'vitest';
import {
  DEAD_LETTER_RETENTION_MS,
  MAX_DEAD_LETTERS,
  MAX_RECEIVES,
  visibilitySeconds,
} from '../../local/runtime/queues.ts';
import { sleep } from '../support/virtual-time.ts';
import { startStage } from './stage.ts';

const VISIBILITY_SECONDS = visibilitySeconds('machine');

async function startConsumer(respond: (event: SQSEvent) => unknown = () => null, concurrency = 5) {
  const seen: string[] = [];
  const dispatch = (event: SQSEvent) => {
    seen.push(...event.Records.map(({ body }) => `${stage.seconds()} ${body}`));
    return respond(event);
  };
  const stage = await startStage({ dispatch }, { queueConcurrency: () => concurrency });
  const send = async (...bodies: string[]) => {
    for (const body of bodies) await stage.sendMessage('machine', body);
  };
  return { ...stage, seen, send };
}

it('delivers at once, or when the delay ends, and only once', async () => {
  const { act, advance, seen } = await startConsumer();

  await act(({ sqs, env }) =>
    sqs.sendMessageBatch({
      QueueUrl: env('MACHINE_QUEUE_URL'),
      Entries: [
        { Id: '1', MessageBody: 'later', DelaySeconds: 7 },
        { Id: '2', MessageBody: 'now' },
      ],
    }),
  );
  await advance(3 * VISIBILITY_SECONDS);

  expect(seen).toEqual(['0 now', '7 later']);
});

it('takes batches of ten, no more at once than its concurrency', async () => {
  const { send, advance, invocationsOf, seconds } = await startConsumer(() => sleep(3000), 2);

  await send(...Array.from({ length: 25 }, (_, index) => `m${index}`));
  await advance(10);

  const batches = invocationsOf('dispatch').map((it) => [seconds(it.startedAt), (it.event as SQSEvent).Records.length]);
  expect(batches).toEqual([
    [0, 10],
    [0, 10],
    [3, 5],
  ]);
});

it('moves a poison message to the dead-letter queue without holding up its batch', async () => {
  const { send, advance, seen, deadLetters } = await startConsumer(({ Records }) => ({
    batchItemFailures: Records.filter(({ body }) => body === 'poison').map((it) => ({ itemIdentifier: it.messageId })),
  }));

  await send('first', 'poison', 'last');
  await advance(10 * VISIBILITY_SECONDS);

  const retries = Array.from({ length: MAX_RECEIVES - 1 }, (_, index) => `${(index + 1) * VISIBILITY_SECONDS} poison`);
  expect(seen).toEqual(['0 first', '0 poison', '0 last', ...retries]);
  expect(await deadLetters('machine')).toEqual(['poison']);
  expect(await deadLetters('pool')).toEqual([]);
});

it('keeps only the newest dead letters, and none past their retention', async () => {
  const { send, advance, deadLetters } = await startConsumer(({ Records }) => ({
    batchItemFailures: Records.map((it) => ({ itemIdentifier: it.messageId })),
  }));
  const bodies = Array.from({ length: MAX_DEAD_LETTERS + 10 }, (_, index) => `m${index}`);
  await send(...bodies);
  await advance(MAX_RECEIVES * VISIBILITY_SECONDS);

  await advance(DEAD_LETTER_RETENTION_MS / 1000 - 1);
  expect(await deadLetters('machine')).toEqual(bodies.slice(10));
  await advance(1);
  expect(await deadLetters('machine')).toEqual([]);
});

it.each([
  ['eleven messages', Array.from({ length: 11 }, (_, index) => ({ Id: `m${index}`, MessageBody: 'a' }))],
  ['one id twice', ['a', 'b'].map((MessageBody) => ({ Id: 'm', MessageBody }))],
  ['a delay over 15 minutes', [{ Id: 'm', MessageBody: 'a', DelaySeconds: 901 }]],
  ['an empty body', [{ Id: 'm', MessageBody: '' }]],
  ['a control character', [{ Id: 'm', MessageBody: 'a\u0000' }]],
])('refuses a batch with %s, as SQS does', async (_, Entries) => {
  const { act, advance, seen } = await startConsumer();

  const name = await act(({ sqs, env }) =>
    sqs.sendMessageBatch({ QueueUrl: env('MACHINE_QUEUE_URL'), Entries }).catch((error) => error.name),
  );
  await advance(1000);

  expect([name, seen]).toEqual(['InvalidParameterValue', []]);
});

it.each([
  ['throws', () => Promise.reject(new Error('out of order'))],
  ['names an unknown message', () => ({ batchItemFailures: [{ itemIdentifier: '' }] })],
])('returns the whole batch when the function %s', async (_, respond) => {
  const { send, advance, seen, allowErrors } = await startConsumer(respond);
  allowErrors('out of order');

  await send('a', 'b');
  await advance(VISIBILITY_SECONDS);

  expect(seen).toEqual(['0 a', '0 b', `${VISIBILITY_SECONDS} a`, `${VISIBILITY_SECONDS} b`]);
});

it('lets a test drop, repeat and delay messages', async () => {
  const { send, advance, seen, interceptMessages } = await startConsumer();
  const faults = { lost: { drop: true }, twice: { repeatAfterSeconds: 2 }, late: { delaySeconds: 5 } } as const;
  interceptMessages(({ body }) => faults[body as keyof typeof faults]);

  await send('lost', 'twice', 'late', 'plain');
  await advance(3 * VISIBILITY_SECONDS);

  expect(seen).toEqual(['0 twice', '0 plain', '2 twice', '5 late']);
});
