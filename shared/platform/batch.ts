import { BatchProcessor, EventType, processPartialResponse } from '@aws-lambda-powertools/batch';
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import type * as z from 'zod';
import { parseVersioned } from '../domain/messages.ts';
import { type Handler, lambda } from './lambda.ts';
import type { Platform } from './platform.ts';

/** Handles a batch's messages side by side, and reports only the failed ones. Identical ones are handled once. */
export function queueConsumer<Schema extends z.ZodType>(
  platform: Platform,
  schema: Schema,
  handle: (message: z.output<Schema>, context: Context) => Promise<void>,
): Handler<SQSEvent, SQSBatchResponse> {
  const consume = async ({ body, messageId }: SQSRecord, context: Context): Promise<void> => {
    let message: z.output<Schema> | undefined;
    try {
      message = parseVersioned(schema, JSON.parse(body), 'the message');
      await handle(message, context);
    } catch (error) {
      platform.telemetry.log('error', 'A message failed', { messageId, ...(message ?? {}), error });
      throw error;
    }
  };

  return lambda(platform, (event, context) => {
    const byBody = new Map<string, Promise<void>>();
    const once = (record: SQSRecord): Promise<void> => {
      const handling = byBody.get(record.body) ?? consume(record, context);
      byBody.set(record.body, handling);
      return handling;
    };
    return processPartialResponse(event, once, new BatchProcessor(EventType.SQS), { throwOnFullBatchFailure: false });
  });
}
