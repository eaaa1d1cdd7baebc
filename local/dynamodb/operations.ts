import * as z from 'zod';
import { TABLE_KEYS } from '../../shared/domain/deployment.ts';
import { compareText, type Item, parseItem, ValidationError } from './attributes.ts';
import { type Condition, Expressions } from './expressions.ts';
import { type Key, keyOf, placeOf, type Row, type Rows, rowOf } from './rows.ts';

export interface Change extends Key {
  readonly before: Row | undefined;
  readonly after: Row | undefined;
}

export interface Outcome {
  /** The reply. Undefined if the condition was false. */
  readonly body: string | undefined;
  /** What the reply tells of: an item, a partition or, with neither key, the whole table. */
  readonly subject: Partial<Key>;
  /** For the caller to apply. */
  readonly change?: Change;
}

const MAX_PAGE_BYTES = 1024 * 1024;

const common = {
  TableName: z.string(),
  ExpressionAttributeNames: z.record(z.string(), z.string()).optional(),
  ExpressionAttributeValues: z.unknown().optional(),
};
const conditional = { ...common, ConditionExpression: z.string().optional() };
const paged = {
  TableName: z.string(),
  ExclusiveStartKey: z.unknown().optional(),
  Limit: z.int().min(1).optional(),
  ConsistentRead: z.boolean().optional(),
};

// Strict, so that a parameter which is not carried out here is refused and not ignored.
const getSchema = z.strictObject({ TableName: z.string(), Key: z.unknown(), ConsistentRead: z.boolean().optional() });
const putSchema = z.strictObject({ ...conditional, Item: z.unknown() });
const deleteSchema = z.strictObject({ ...conditional, Key: z.unknown() });
const updateSchema = deleteSchema.extend({
  UpdateExpression: z.string(),
  ReturnValues: z.enum(['NONE', 'ALL_NEW']).optional(),
});
const scanSchema = z.strictObject(paged);
const querySchema = scanSchema.extend({
  ...common,
  KeyConditionExpression: z.string(),
  ScanIndexForward: z.boolean().default(true),
});

/** The part of DynamoDB's API that the store and the tests use. Each throws a `ValidationError` for a bad request. */
export const OPERATIONS = new Map<string, (rows: Rows, input: unknown) => Outcome>([
  ['GetItem', getItem],
  ['PutItem', putItem],
  ['UpdateItem', updateItem],
  ['DeleteItem', deleteItem],
  ['Query', query],
  ['Scan', scan],
]);

function getItem(rows: Rows, input: unknown): Outcome {
  const key = parseKey(parse(getSchema, input).Key);
  const row = rows.get(key);
  return { subject: key, body: row ? `{"Item":${row.json}}` : '{}' };
}

function putItem(rows: Rows, input: unknown): Outcome {
  const request = parse(putSchema, input);
  const row = rowOf(parseItem(request.Item));
  return write(rows, row, conditionOf(request), () => row);
}

function updateItem(rows: Rows, input: unknown): Outcome {
  const request = parse(updateSchema, input);
  const key = parseKey(request.Key);
  const expressions = expressionsOf(request);
  const update = expressions.update(request.UpdateExpression);
  const outcome = write(rows, key, conditionOf(request, expressions), (item) => rowOf(update(item ?? itemOf(key))));
  const updated = request.ReturnValues === 'ALL_NEW' && outcome.change?.after;
  return updated ? { ...outcome, body: `{"Attributes":${updated.json}}` } : outcome;
}

function deleteItem(rows: Rows, input: unknown): Outcome {
  const request = parse(deleteSchema, input);
  return write(rows, parseKey(request.Key), conditionOf(request), () => undefined);
}

function query(rows: Rows, input: unknown): Outcome {
  const request = parse(querySchema, input);
  const expressions = expressionsOf(request);
  const { pk, matches } = expressions.keyCondition(request.KeyConditionExpression);
  expressions.refuseUnused();
  const isWanted = (key: Key): boolean => key.pk === pk && matches(itemOf(key));
  const start = request.ExclusiveStartKey === undefined ? undefined : parseKey(request.ExclusiveStartKey);
  if (start && !isWanted(start)) throw new ValidationError('the starting key is outside the query');

  const all = rows.partition(pk);
  const place = start && placeOf(all, start.sk);
  const rest = request.ScanIndexForward ? all.slice(place) : all.slice(0, place).reverse();
  return { subject: { pk }, body: pageOf(rest, (row) => row.sk !== start?.sk && isWanted(row), request.Limit) };
}

function scan(rows: Rows, input: unknown): Outcome {
  const { ExclusiveStartKey, Limit } = parse(scanSchema, input);
  const start = ExclusiveStartKey === undefined ? undefined : parseKey(ExclusiveStartKey);
  const isLater = ({ pk, sk }: Key): boolean => !start || (compareText(pk, start.pk) || compareText(sk, start.sk)) > 0;
  return { subject: {}, body: pageOf(rows.all(), isLater, Limit) };
}

function write(rows: Rows, { pk, sk }: Key, holds: Condition, next: (item?: Item) => Row | undefined): Outcome {
  const subject = { pk, sk };
  const before = rows.get(subject);
  const item: Item | undefined = before && JSON.parse(before.json);
  if (!holds(item)) return { subject, body: undefined };
  const after = next(item);
  return before || after ? { subject, body: '{}', change: { pk, sk, before, after } } : { subject, body: '{}' };
}

/** As on AWS, a full page names its last key even if nothing follows. */
function pageOf(rows: readonly Row[], isWanted: (row: Row) => boolean, limit = Infinity): string {
  const items: string[] = [];
  let bytes = 0;
  let ending = '';
  for (const row of rows) {
    if (!isWanted(row)) continue;
    items.push(row.json);
    bytes += row.bytes;
    if (items.length < limit && bytes < MAX_PAGE_BYTES) continue;
    ending = `,"LastEvaluatedKey":${JSON.stringify(itemOf(row))}`;
    break;
  }
  return `{"Count":${items.length},"ScannedCount":${items.length},"Items":[${items.join()}]${ending}}`;
}

function conditionOf(request: z.infer<z.ZodObject<typeof conditional>>, terms = expressionsOf(request)): Condition {
  const condition = terms.condition(request.ConditionExpression);
  terms.refuseUnused();
  return condition;
}

function expressionsOf(request: z.infer<z.ZodObject<typeof common>>): Expressions {
  const { ExpressionAttributeNames: names, ExpressionAttributeValues: values } = request;
  return new Expressions(names, values === undefined ? undefined : parseItem(values));
}

function parseKey(input: unknown): Key {
  const item = parseItem(input);
  if (Object.keys(item).length !== 2) throw new ValidationError('a key has exactly two attributes');
  return keyOf(item);
}

function itemOf({ pk, sk }: Key): Item {
  return { [TABLE_KEYS.partition]: { S: pk }, [TABLE_KEYS.sort]: { S: sk } };
}

function parse<Request>(schema: z.ZodType<Request>, input: unknown): Request {
  const { data, error } = schema.safeParse(input);
  if (error) throw new ValidationError(z.prettifyError(error));
  return data;
}
