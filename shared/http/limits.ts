const MIB = 1024 * 1024;

/**
 * The most that is read from a cloud or a cluster. The largest honest cases are far below: a cluster of 5,000 nodes at
 * 30 KB each sends 15 MB a page and 150 MB in all, and a pool of 5,000 VMs on Anexia takes 50 pages.
 */
export const REPLY_LIMITS = {
  replyBytes: 32 * MIB,
  /** All the replies that are arriving from one endpoint. */
  endpointReplyBytes: 128 * MIB,
  listPages: 1000,
  listItems: 100_000,
  listMs: 60_000,
  /** All the unfinished lists of one endpoint. */
  endpointListBytes: 256 * MIB,
} as const;

/** A read this small is never refused for what others hold, so a flood of lists cannot cut off the reply to a create. */
const SMALL_READ_BYTES = MIB;

export interface Reservation {
  readonly bytes: number;
  /** False once the endpoint's reads together hold more than the limit. */
  grow(bytes: number): boolean;
  release(): void;
}

/**
 * Caps the memory that one endpoint's reads hold at once. One process reads for many pools, and a limit on each read
 * alone would be multiplied by their number.
 */
export class EndpointBudget {
  readonly #limitBytes: number;
  readonly #heldBytes = new Map<string, number>();

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  reserve(url: string): Reservation {
    const { origin } = new URL(url);
    let own = 0;
    const add = (bytes: number): number => {
      own += bytes;
      const total = (this.#heldBytes.get(origin) ?? 0) + bytes;
      if (total > 0) this.#heldBytes.set(origin, total);
      else this.#heldBytes.delete(origin);
      return total;
    };
    return {
      get bytes() {
        return own;
      },
      grow: (bytes) => add(bytes) <= this.#limitBytes || own <= SMALL_READ_BYTES,
      release: () => void add(-own),
    };
  }
}

export function inMib(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
