import type { SQSEvent, SQSRecord } from 'aws-lambda';
import * as z from 'zod';
import { ACCOUNT, REGION } from './aws-wire.ts';
import { type Message, type QueueName, type Queues, queueArn } from './queues.ts';

export interface PollerOptions {
  readonly queues: Queues;
  readonly queue: QueueName;
  readonly consume: (event: SQSEvent) => Promise<unknown>;
  /** The most batches in hand at once. Asked again whenever a message arrives or a batch ends. */
  readonly concurrency: () => number;
  readonly onError: (error: unknown) => void;
}

const responseSchema = z
  .object({ batchItemFailures: z.array(z.object({ itemIdentifier: z.string() })).nullish() })
  .nullish();

/** Lambda's event source mapping. It looks at the queue only when a message can be there, so idling costs nothing. */
export class Poller {
  readonly #options: PollerOptions;
  #isLookBooked = false;
  #batches = 0;
  #mayHaveMessages = false;
  #isStopped = false;

  constructor(options: PollerOptions) {
    this.#options = options;
    options.queues.on('visible', (queue) => queue === options.queue && this.#lookSoon());
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** Not at once, so that messages which are sent together share a batch. */
  #lookSoon(): void {
    if (this.#isLookBooked) return;
    this.#isLookBooked = true;
    const look = (): void => {
      this.#isLookBooked = false;
      if (!this.#isStopped) this.#takeBatch().catch(this.#options.onError);
    };
    // A fake clock adds a millisecond to a timer that is set inside another one.
    queueMicrotask(() => setTimeout(look));
  }

  async #takeBatch(): Promise<void> {
    const { queues, queue, concurrency, consume } = this.#options;
    this.#mayHaveMessages = this.#batches >= concurrency();
    const batch = this.#mayHaveMessages ? undefined : queues.receive(queue);
    if (!batch) return;

    this.#batches++;
    this.#lookSoon();
    const done = await consume({ Records: batch.messages.map((message) => toRecord(queue, message)) }).then(
      (response) => succeeded(batch.messages, response),
      () => [],
    );
    this.#batches--;
    batch.finish(done);
    if (this.#mayHaveMessages) this.#lookSoon();
  }
}

/** As on AWS, a malformed response or an unknown id fails the whole batch. */
function succeeded(messages: readonly Message[], response: unknown): Message[] {
  const parsed = responseSchema.safeParse(response);
  if (!parsed.success) return [];
  const failed = new Set(parsed.data?.batchItemFailures?.map(({ itemIdentifier }) => itemIdentifier));
  const done = messages.filter(({ id }) => !failed.has(id));
  return done.length + failed.size === messages.length ? done : [];
}

function toRecord(queue: QueueName, message: Message): SQSRecord {
  return {
    messageId: message.id,
    receiptHandle: `${message.id}-${message.receives}`,
    body: message.body,
    md5OfBody: message.md5,
    attributes: {
      ApproximateReceiveCount: String(message.receives),
      ApproximateFirstReceiveTimestamp: String(message.firstReceivedAt),
      SentTimestamp: String(message.sentAt),
      SenderId: ACCOUNT,
    },
    messageAttributes: {},
    eventSource: 'aws:sqs',
    eventSourceARN: queueArn(queue),
    awsRegion: REGION,
  };
}
