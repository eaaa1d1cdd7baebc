import { HOUR, MINUTE } from '../domain/duration.ts';
import { formatOf } from './formats/upgrades.ts';
import { randomId } from './ids.ts';
import { type Table, ttlAfter } from './table.ts';

export interface Lease {
  release(): Promise<void>;
}

export class LeaseStore {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  /** Undefined while someone else holds it. A holder that dies keeps it for `leaseMs` at most. */
  async acquire(name: string, leaseMs: number): Promise<Lease | undefined> {
    const key = { pk: `lease#${name}`, sk: 'lease' };
    const [owner, now] = [randomId(12), Date.now()];
    const isAcquired = await this.#table.put(
      { ...key, format: formatOf('lease'), owner, expiresAt: now + leaseMs, ttl: ttlAfter(now + leaseMs + HOUR) },
      {
        // A lease that ends later than any could is from before a step back of the clock.
        if: 'attribute_not_exists(#pk) OR #expiresAt < :now OR #expiresAt > :tooLate OR #owner = :owner',
        values: { now, tooLate: now + leaseMs + MINUTE, owner },
      },
    );
    if (!isAcquired) return undefined;
    return {
      release: async () => {
        await this.#table.delete(key, { if: '#owner = :owner', values: { owner } });
      },
    };
  }
}
