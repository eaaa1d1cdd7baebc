import type { Context } from 'aws-lambda';
import { type FunctionName, TIMEOUT_SECONDS } from '../../shared/domain/deployment.ts';
import { monotonicMs } from '../../shared/platform/clock.ts';
import type { Platform } from '../../shared/platform/platform.ts';
import { ACCOUNT, REGION } from './aws-wire.ts';

/** Each handler has an event type of its own, which nothing checks at a Lambda's door. */
export type Handler = (event: never, context: Context) => Promise<unknown>;
export type HandlerFactory = (platform: Platform) => Handler;
export type Invoke = (name: FunctionName, event: unknown) => Promise<unknown>;

export interface InvocationRequest {
  readonly name: FunctionName;
  readonly id: string;
  readonly event: unknown;
}

export class LambdaTimeoutError extends Error {
  override readonly name = 'Sandbox.Timedout';
}

/** The caller hears of a timeout, but the handler runs on: nothing can stop it here, and every step must bear that. */
export async function invokeHandler(handler: Handler, { name, id, event }: InvocationRequest): Promise<unknown> {
  const timeoutMs = TIMEOUT_SECONDS[name] * 1000;
  const context = contextFor(name, id, monotonicMs() + timeoutMs);
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise((_, reject) => {
    timer = setTimeout(
      () => reject(new LambdaTimeoutError(`${name} timed out after ${timeoutMs / 1000} s`)),
      timeoutMs,
    );
    timer.unref();
  });
  try {
    const result = await Promise.race([handler(event as never, context), timeout]);
    return JSON.parse(JSON.stringify(result ?? null));
  } finally {
    clearTimeout(timer);
  }
}

function contextFor(functionName: FunctionName, awsRequestId: string, deadlineAt: number): Context {
  return {
    functionName,
    awsRequestId,
    functionVersion: '$LATEST',
    invokedFunctionArn: `arn:aws:lambda:${REGION}:${ACCOUNT}:function:${functionName}`,
    getRemainingTimeInMillis: () => Math.max(0, deadlineAt - monotonicMs()),
  } as Context;
}
