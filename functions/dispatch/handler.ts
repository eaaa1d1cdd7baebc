import { SFNClient } from '@aws-sdk/client-sfn';
import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { machineMessageSchema } from '../../shared/domain/messages.ts';
import { queueConsumer } from '../../shared/platform/batch.ts';
import type { Handler } from '../../shared/platform/lambda.ts';
import type { Platform } from '../../shared/platform/platform.ts';
import { openStore } from '../../shared/store/store.ts';
import { dispatch } from './dispatch.ts';

export function createHandler(platform: Platform): Handler<SQSEvent, SQSBatchResponse> {
  const services = { platform, store: openStore(platform), client: new SFNClient(platform.aws) };
  return queueConsumer(platform, machineMessageSchema, (message) => dispatch(services, message));
}
