import { problemSchema } from '../../shared/domain/api/views.ts';
import { jsonOf } from '../../shared/http/calls.ts';
import { type HttpResponse, TransportError } from '../../shared/http/transport.ts';

const FIRST_WAIT_MS = 200;
const LONGEST_WAIT_MS = 5000;

export interface RetryOptions {
  readonly maxAttempts: number;
  /** Whether a second request does no harm if the first was carried out. */
  readonly isIdempotent: boolean;
}

/** Repeats a request that the network or the gateway failed. What the API's own function answers is final. */
export async function withRetries(
  send: () => Promise<HttpResponse>,
  { maxAttempts, isIdempotent }: RetryOptions,
): Promise<HttpResponse> {
  for (let attempt = 1; attempt < maxAttempts; attempt++) {
    try {
      const response = await send();
      // The gateway's own limit answers 429. A function that Lambda throttles gets a 5xx, as one that crashed does.
      const mayRepeat = response.status === 429 || (response.status >= 500 && isIdempotent);
      if (!mayRepeat || problemSchema.safeParse(jsonOf(response)).success) return response;
    } catch (error) {
      if (!(error instanceof TransportError) || (error.maybeDelivered && !isIdempotent)) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, retryWaitMs(attempt)));
  }
  return send();
}

/** Doubles with each failure, and is jittered so that callers who failed together do not return together. */
export function retryWaitMs(failures: number): number {
  return Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_WAIT_MS) * (0.5 + Math.random() / 2);
}
