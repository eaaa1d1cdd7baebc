import { ApiError, TransportError } from '../client/index.ts';

/** Whether the API was unreachable, throttled or failing, as opposed to refusing the request. */
export function isOutage(error: unknown): error is Error {
  return (
    error instanceof TransportError || (error instanceof ApiError && (error.status >= 500 || error.status === 429))
  );
}
