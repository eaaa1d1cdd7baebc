import Big from 'big.js';

/** In DynamoDB's typed JSON. Sets and binary values are refused, since the store uses none. */
export interface Value {
  readonly S?: string;
  readonly N?: string;
  readonly BOOL?: boolean;
  readonly NULL?: true;
  readonly L?: readonly Value[];
  readonly M?: Item;
}
export type Item = Readonly<Record<string, Value>>;

export class ValidationError extends Error {
  override readonly name = 'ValidationException';
}

const MAX_DIGITS = 38;
const PLAIN_INTEGER = /^(0|-?[1-9]\d{0,30})$/;
const SURROGATE = /[\ud800-\udfff]/;

/** Checks every value, and writes numbers as DynamoDB gives them back. */
export function parseItem(input: unknown): Item {
  if (typeof input !== 'object' || input === null) throw new ValidationError('a map of attributes is required');
  return Object.fromEntries(Object.entries(input).map(([name, value]) => [name, parseValue(value)]));
}

export function attributeOf(item: Item | undefined, name: string): Value | undefined {
  return item && Object.hasOwn(item, name) ? item[name] : undefined;
}

/** As DynamoDB counts them against its limits. */
export function bytesOf(item: Item): number {
  return Object.entries(item).reduce((sum, [name, value]) => sum + Buffer.byteLength(name) + valueBytes(value), 0);
}

/** Undefined unless both are numbers or both are strings. */
export function compareValues(left: Value | undefined, right: Value | undefined): number | undefined {
  if (left?.S !== undefined && right?.S !== undefined) return compareText(left.S, right.S);
  if (left?.N !== undefined && right?.N !== undefined) return new Big(left.N).cmp(right.N);
  return undefined;
}

/** By UTF-8 bytes, which is JavaScript's own order except where a character takes two code units. */
export function compareText(left: string, right: string): number {
  if (left === right) return 0;
  if (SURROGATE.test(left) || SURROGATE.test(right)) return Buffer.compare(Buffer.from(left), Buffer.from(right));
  return left < right ? -1 : 1;
}

export function calculate(left: Value, operation: 'plus' | 'minus', right: Value): Value {
  if (left.N === undefined || right.N === undefined) throw new ValidationError('only numbers add and subtract');
  return { N: parseNumber(new Big(left.N)[operation](right.N).toFixed()) };
}

function parseValue(input: unknown): Value {
  const [entry, another] = Object.entries(input ?? {});
  const [type, value]: [string?, unknown?] = another ? [] : (entry ?? []);
  if (type === 'S' && typeof value === 'string') return { S: value };
  if (type === 'N' && typeof value === 'string') return { N: parseNumber(value) };
  if (type === 'BOOL' && typeof value === 'boolean') return { BOOL: value };
  if (type === 'NULL' && value === true) return { NULL: true };
  if (type === 'L' && Array.isArray(value)) return { L: value.map(parseValue) };
  if (type === 'M') return { M: parseItem(value) };
  throw new ValidationError(`the local runtime cannot store ${JSON.stringify(input)}`);
}

function parseNumber(text: string): string {
  if (PLAIN_INTEGER.test(text)) return text;
  if (!/^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) throw new ValidationError(`${text} is not a number`);
  const number = new Big(text);
  if (number.c.length > MAX_DIGITS || number.e > 125 || number.e < -130) {
    throw new ValidationError(`${text} is beyond DynamoDB's numbers`);
  }
  return number.toFixed();
}

function valueBytes({ S, N, L, M }: Value): number {
  if (S !== undefined) return Buffer.byteLength(S);
  if (N !== undefined) return 1 + Math.ceil(N.length / 2);
  if (L) return L.reduce((sum, value) => sum + 1 + valueBytes(value), 3);
  return M ? 3 + Object.keys(M).length + bytesOf(M) : 1;
}
