import type { Memory } from './memory.ts';
import type { Transport } from './transport.ts';

/** What a driver or a cluster client makes its calls with. */
export interface Connection {
  /** Bound to the invocation's deadline. A driver or a client lives no longer than its invocation. */
  readonly transport: Transport;
  /** Outlives the driver or the client, and is private to these credentials. */
  readonly memory: Memory;
}
