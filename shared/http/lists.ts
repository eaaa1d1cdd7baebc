import { RemoteError } from '../domain/errors.ts';
import { EndpointBudget, inMib, REPLY_LIMITS, type Reservation } from './limits.ts';
import { type HttpRequest, type HttpResponse, type Transport, TransportError, withDeadline } from './transport.ts';

const unfinishedLists = new EndpointBudget(REPLY_LIMITS.endpointListBytes);

/** Charged on top of an item's text, since a short item takes more memory once it is parsed than its text did. */
const PARSED_ITEM_BYTES = 1024;

export interface Page<Item, Cursor> {
  readonly items: readonly Item[];
  /** Left out on the last page. */
  readonly next?: Cursor | undefined;
}

/**
 * Reads a list to its end, or fails: past a limit it never returns what it has so far. `readPage` is given no cursor
 * for the first page, and must pass `list` on to `send`.
 */
export async function readList<Item, Cursor extends string | number>(
  what: string,
  readPage: (list: ListMeter, cursor: Cursor | undefined) => Promise<Page<Item, Cursor>>,
): Promise<Item[]> {
  const giveUp = (problem: string): RemoteError => new RemoteError('Transient', `the list of ${what} ${problem}`);
  const meter = new ListMeter(giveUp);
  const items: Item[] = [];
  const cursors = new Set<Cursor>();
  try {
    for (let cursor: Cursor | undefined; ; ) {
      const page = await readPage(meter, cursor);
      for (const item of page.items) items.push(item);
      if (items.length > REPLY_LIMITS.listItems) throw giveUp(`has more than ${REPLY_LIMITS.listItems} items`);
      meter.hold(page.items.length * PARSED_ITEM_BYTES);

      cursor = page.next;
      if (!cursor) return items;
      if (cursors.has(cursor)) throw giveUp('has pages that run in a circle');
      cursors.add(cursor);
      if (cursors.size >= REPLY_LIMITS.listPages) throw giveUp(`has more than ${REPLY_LIMITS.listPages} pages`);
    }
  } finally {
    meter.release();
  }
}

/** Holds the calls of one list to the limits on its total time and size. */
export class ListMeter {
  readonly #deadlineAt = Date.now() + REPLY_LIMITS.listMs;
  readonly #giveUp: (problem: string) => RemoteError;
  #reservation: Reservation | undefined;

  constructor(giveUp: (problem: string) => RemoteError) {
    this.#giveUp = giveUp;
  }

  async send(transport: Transport, request: HttpRequest): Promise<HttpResponse> {
    const inTime = withDeadline(transport, this.#deadlineAt);
    const response = await inTime(request).catch((error: unknown) => {
      const isOverdue = error instanceof TransportError && Date.now() >= this.#deadlineAt;
      throw isOverdue ? this.#giveUp(`did not end within ${REPLY_LIMITS.listMs / 1000} s`) : error;
    });

    this.#reservation ??= unfinishedLists.reserve(request.url);
    this.hold(Buffer.byteLength(response.body));
    return response;
  }

  hold(bytes: number): void {
    if (!this.#reservation || this.#reservation.grow(bytes)) return;
    const limit = inMib(REPLY_LIMITS.endpointListBytes);
    throw this.#giveUp(`takes more than ${limit}, alone or with the other lists from the same endpoint`);
  }

  release(): void {
    this.#reservation?.release();
  }
}
