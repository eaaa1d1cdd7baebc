import { isDeepStrictEqual } from 'node:util';
import { TABLE_KEYS } from '../../shared/domain/deployment.ts';
import { attributeOf, calculate, compareValues, type Item, ValidationError, type Value } from './attributes.ts';

export type Condition = (item: Item | undefined) => boolean;
export type Update = (item: Item) => Item;
type Operand = (item: Item | undefined) => Value | undefined;
type Comparison = (left: Value | undefined, right: Value | undefined) => boolean;

const KEY_NAMES: readonly string[] = [TABLE_KEYS.partition, TABLE_KEYS.sort];

const isEqual: Comparison = (left, right) => left !== undefined && isDeepStrictEqual(left, right);
const order: (...values: Parameters<Comparison>) => number = (left, right) => compareValues(left, right) ?? Number.NaN;

const COMPARISONS = new Map<string, Comparison>([
  ['=', isEqual],
  ['<>', (left, right) => !isEqual(left, right)],
  ['<', (left, right) => order(left, right) < 0],
  ['<=', (left, right) => order(left, right) <= 0],
  ['>', (left, right) => order(left, right) > 0],
  ['>=', (left, right) => order(left, right) >= 0],
]);

/**
 * Reads the expressions of one request. It knows a part of DynamoDB's language and refuses the rest, so what passes
 * here passes on AWS: attributes are top-level, keywords upper-case, and all names but the keys' are placeholders.
 */
export class Expressions {
  readonly #names: Readonly<Record<string, string>>;
  readonly #values: Item;
  readonly #unused: Set<string>;
  #tokens: string[] = [];

  constructor(names: Readonly<Record<string, string>> | undefined, values: Item | undefined) {
    if ([names, values].some((map) => map && Object.keys(map).length === 0)) {
      throw new ValidationError('ExpressionAttributeNames and ExpressionAttributeValues must not be empty');
    }
    this.#names = names ?? {};
    this.#values = values ?? {};
    this.#unused = new Set([...Object.keys(this.#names), ...Object.keys(this.#values)]);
  }

  /** No text is a condition that always holds. */
  condition(text: string | undefined): Condition {
    return text === undefined ? () => true : this.#read(text, () => this.#anyOf());
  }

  /** The partition that a query names, and its condition on the sort key. */
  keyCondition(text: string): { pk: string; matches: Condition } {
    return this.#read(text, () => {
      const pk = this.#name() === TABLE_KEYS.partition && this.#accept('=') ? this.#value().S : undefined;
      if (!pk) throw new ValidationError('a key condition must start with the partition key');
      if (!this.#accept('AND')) return { pk, matches: () => true };
      const [first = '', second, third = ''] = this.#tokens;
      const subject = first === 'begins_with' ? third : first;
      if ((this.#names[subject] ?? subject) !== TABLE_KEYS.sort || second === '<>') {
        throw new ValidationError('a key condition may only go on with a range of the sort key');
      }
      return { pk, matches: this.#test() };
    });
  }

  /** `SET` and then `REMOVE`. Every operand reads the item as it was before. */
  update(text: string): Update {
    const changes = new Map<string, (item: Item) => Value | undefined>();
    const readList = (readChange: () => (item: Item) => Value | undefined): void => {
      do {
        const name = this.#name();
        if (changes.has(name) || KEY_NAMES.includes(name)) throw new ValidationError(`${name} cannot be changed here`);
        changes.set(name, readChange());
      } while (this.#accept(','));
    };
    this.#read(text, () => {
      if (this.#accept('SET')) readList(() => this.#assignment());
      if (this.#accept('REMOVE')) readList(() => () => undefined);
    });
    return (item) => {
      const changed = Object.fromEntries([...changes].map(([name, change]) => [name, change(item)]));
      return Object.fromEntries(Object.entries({ ...item, ...changed }).filter(([, value]) => value)) as Item;
    };
  }

  /** To be called after the last expression. */
  refuseUnused(): void {
    if (this.#unused.size > 0) throw new ValidationError(`no expression uses ${[...this.#unused].join(', ')}`);
  }

  #read<Result>(text: string, read: () => Result): Result {
    this.#tokens = text.match(/[#:]?\w+|<>|<=|>=|\S/g) ?? [];
    if (this.#tokens.length === 0) throw new ValidationError('an expression must not be empty');
    const result = read();
    if (this.#tokens.length > 0) throw this.#unexpected(this.#tokens[0]);
    return result;
  }

  #anyOf(): Condition {
    const parts = [this.#allOf()];
    while (this.#accept('OR')) parts.push(this.#allOf());
    return (item) => parts.some((part) => part(item));
  }

  #allOf(): Condition {
    const parts = [this.#term()];
    while (this.#accept('AND')) parts.push(this.#term());
    return (item) => parts.every((part) => part(item));
  }

  #term(): Condition {
    if (this.#accept('NOT')) {
      if (this.#tokens[0] === 'NOT') throw this.#unexpected('NOT');
      const negated = this.#term();
      return (item) => !negated(item);
    }
    if (this.#tokens[0] !== '(') return this.#test();
    if (this.#tokens[1] === '(' && this.#tokens[closingOf(this.#tokens, 1) + 1] === ')') {
      throw new ValidationError('the expression has redundant parentheses');
    }
    return this.#inParentheses(() => this.#anyOf());
  }

  #test(): Condition {
    const mustExist = this.#accept('attribute_exists');
    if (mustExist || this.#accept('attribute_not_exists')) {
      const name = this.#inParentheses(() => this.#name());
      return (item) => (attributeOf(item, name) !== undefined) === mustExist;
    }
    if (this.#accept('begins_with')) {
      const [name, { S: prefix }] = this.#nameAndValue();
      if (prefix === undefined) throw new ValidationError('begins_with takes a string');
      return (item) => attributeOf(item, name)?.S?.startsWith(prefix) ?? false;
    }

    const name = this.#name();
    if (this.#accept('BETWEEN')) {
      const low = this.#value();
      this.#expect('AND');
      const high = this.#value();
      if (!(order(low, high) <= 0)) throw new ValidationError('the bounds of BETWEEN must be in order');
      return (item) => order(attributeOf(item, name), low) >= 0 && order(attributeOf(item, name), high) <= 0;
    }
    const operator = this.#tokens.shift();
    const compare = COMPARISONS.get(operator ?? '');
    if (!compare) throw this.#unexpected(operator);
    const value = this.#value();
    if (operator !== '=' && operator !== '<>' && compareValues(value, value) === undefined) {
      throw new ValidationError(`${operator} takes a number or a string`);
    }
    return (item) => compare(attributeOf(item, name), value);
  }

  #assignment(): (item: Item) => Value {
    this.#expect('=');
    const left = this.#operand();
    const operation = this.#accept('+') ? 'plus' : this.#accept('-') ? 'minus' : undefined;
    if (!operation) return (item) => required(left(item));
    const right = this.#operand();
    return (item) => calculate(required(left(item)), operation, required(right(item)));
  }

  #operand(): Operand {
    if (this.#accept('if_not_exists')) {
      const [name, fallback] = this.#nameAndValue();
      return (item) => attributeOf(item, name) ?? fallback;
    }
    if (this.#tokens[0]?.startsWith(':')) {
      const value = this.#value();
      return () => value;
    }
    const name = this.#name();
    return (item) => attributeOf(item, name);
  }

  #nameAndValue(): [string, Value] {
    return this.#inParentheses(() => {
      const name = this.#name();
      this.#expect(',');
      return [name, this.#value()];
    });
  }

  #name(): string {
    const token = this.#tokens.shift() ?? '';
    const name = token.startsWith('#') ? this.#names[token] : KEY_NAMES.find((key) => key === token);
    if (!name) throw this.#unexpected(token);
    this.#unused.delete(token);
    return name;
  }

  #value(): Value {
    const token = this.#tokens.shift() ?? '';
    const value = token.startsWith(':') ? this.#values[token] : undefined;
    if (!value) throw this.#unexpected(token);
    this.#unused.delete(token);
    return value;
  }

  #inParentheses<Result>(read: () => Result): Result {
    this.#expect('(');
    const result = read();
    this.#expect(')');
    return result;
  }

  #accept(token: string): boolean {
    return this.#tokens[0] === token && this.#tokens.shift() !== undefined;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) throw this.#unexpected(this.#tokens[0]);
  }

  #unexpected(token: string | undefined): ValidationError {
    return new ValidationError(`the local runtime cannot read the expression at ${token ? `"${token}"` : 'its end'}`);
  }
}

function required(value: Value | undefined): Value {
  if (!value) throw new ValidationError('the update refers to an attribute that the item does not have');
  return value;
}

function closingOf(tokens: readonly string[], opening: number): number {
  let depth = 0;
  return tokens.findIndex((token, index) => {
    if (index < opening) return false;
    depth += Number(token === '(') - Number(token === ')');
    return depth === 0;
  });
}
