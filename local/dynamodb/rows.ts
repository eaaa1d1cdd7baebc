import { TABLE_KEYS } from '../../shared/domain/deployment.ts';
import { attributeOf, bytesOf, compareText, type Item, ValidationError } from './attributes.ts';

export interface Key {
  readonly pk: string;
  readonly sk: string;
}

/** An item, kept as the text that replies and the disk both need. */
export interface Row extends Key {
  readonly json: string;
  readonly bytes: number;
}

const MAX_ITEM_BYTES = 400 * 1024;
const MAX_KEY_BYTES = { partition: 2048, sort: 1024 };

export function rowOf(item: Item, json = JSON.stringify(item)): Row {
  const bytes = bytesOf(item);
  if (bytes > MAX_ITEM_BYTES) throw new ValidationError('Item size has exceeded the maximum allowed size');
  return { ...keyOf(item), json, bytes };
}

export function keyOf(item: Item): Key {
  return { pk: keyPart(item, 'partition'), sk: keyPart(item, 'sort') };
}

function keyPart(item: Item, part: 'partition' | 'sort'): string {
  const text = attributeOf(item, TABLE_KEYS[part])?.S;
  if (text && Buffer.byteLength(text) <= MAX_KEY_BYTES[part]) return text;
  throw new ValidationError(`${TABLE_KEYS[part]} must be a string of 1 to ${MAX_KEY_BYTES[part]} bytes`);
}

/** Every row in memory, with each partition in order. */
export class Rows {
  readonly #partitions = new Map<string, Row[]>();

  get({ pk, sk }: Key): Row | undefined {
    const rows = this.partition(pk);
    const row = rows[placeOf(rows, sk)];
    return row?.sk === sk ? row : undefined;
  }

  /** Without a row, it deletes. */
  set({ pk, sk }: Key, row: Row | undefined): void {
    const rows = this.#partitions.get(pk) ?? [];
    const place = placeOf(rows, sk);
    rows.splice(place, rows[place]?.sk === sk ? 1 : 0, ...(row ? [row] : []));
    if (rows.length > 0) this.#partitions.set(pk, rows);
    else this.#partitions.delete(pk);
  }

  partition(pk: string): readonly Row[] {
    return this.#partitions.get(pk) ?? [];
  }

  all(): Row[] {
    return [...this.#partitions.keys()].sort(compareText).flatMap((pk) => this.partition(pk));
  }
}

/** The index of the first row whose sort key is not below `sk`. */
export function placeOf(rows: readonly Row[], sk: string): number {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareText(rows[middle]?.sk ?? sk, sk) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
