import { DAY } from '../domain/duration.ts';
import { type LoggedEvent, loggedEventSchema } from '../domain/events.ts';
import { Records } from './records.ts';
import type { Page, PageRequest, Table } from './table.ts';

const RETENTION_MS = 7 * DAY;

/** The log of what happened to a pool and why. It is for people, and nothing is decided from it. */
export class EventStore {
  readonly #records: Records<LoggedEvent>;

  constructor(table: Table) {
    this.#records = new Records(table, loggedEventSchema, 'event');
  }

  /** False if the log has it already. */
  async add(poolId: string, event: LoggedEvent): Promise<boolean> {
    const key = { pk: `events#${poolId}`, sk: `${new Date(event.at).toISOString()}#${event.id}` };
    return (await this.#records.insert(key, event, event.at + RETENTION_MS)) !== undefined;
  }

  newestFirst(poolId: string, request: PageRequest): Promise<Page<LoggedEvent>> {
    return this.#records.page(`events#${poolId}`, { ...request, descending: true });
  }
}
