import { once } from 'node:events';
import dynalite from 'dynalite';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { TABLE_NAME, Table } from '../../local/runtime/table.ts';

// dynalite's own tests run against DynamoDB, so it stands in for AWS as the judge of the local table.
const server = dynalite({ createTableMs: 0 });

async function askDynalite(operation: string, input: object) {
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`, {
    method: 'POST',
    headers: {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `DynamoDB_20120810.${operation}`,
      'x-amz-date': '20270101T000000Z',
      authorization: 'AWS4-HMAC-SHA256 Credential=local, SignedHeaders=host, Signature=none',
    },
    body: JSON.stringify({ TableName: TABLE_NAME, ...input }),
  });
  return answerOf(await reply.text());
}

async function ask(table: Table, operation: string, input: object) {
  const body = JSON.stringify({ TableName: TABLE_NAME, ...input });
  return answerOf((await table.serve({ service: 'dynamodb', operation, body })).body);
}

function answerOf(body: string) {
  const answer = JSON.parse(body);
  return answer.__type?.split('#').at(-1) ?? answer;
}

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await askDynalite('CreateTable', {
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
    AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
  });
  await vi.waitUntil(async () => (await askDynalite('DescribeTable', {})).Table.TableStatus === 'ACTIVE', 60_000);
});
afterAll(() => {
  server.closeAllConnections();
  return new Promise<void>((resolve) => server.close(() => resolve()));
});

const VALUES = {
  ':p': { S: 'one' },
  ':low': { N: '0.1' },
  ':high': { N: '1798193896742.20' },
  ':a': { S: 'a' },
  ':b': { S: 'b' },
  ':yes': { BOOL: true },
};

/** Gives a request the names and values that its expressions use. */
function withTerms(request: object) {
  const text = Object.entries(request).flatMap(([field, value]) => (field.endsWith('Expression') ? value : []));
  const mapOf = (pattern: RegExp, meaning: (token: string) => unknown) => {
    const tokens = text.join(' ').match(pattern);
    return tokens ? Object.fromEntries(tokens.map((token) => [token, meaning(token)])) : undefined;
  };
  return {
    ExpressionAttributeNames: mapOf(/#\w+/g, (token) => token.slice(1)),
    ExpressionAttributeValues: mapOf(/:\w+/g, (token) => VALUES[token as keyof typeof VALUES]),
    ...request,
  };
}

const words = (...parts: (string | fc.Arbitrary<string>)[]) =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(' '));
const maybe = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined, freq: 3 });

const name = fc.constantFrom('#x', '#y');
const number = fc.constantFrom(':low', ':high');
const ordered = fc.constantFrom(':low', ':high', ':a', ':b');
const check = fc.oneof(
  words(name, fc.constantFrom('<', '<=', '>', '>='), ordered),
  words(name, fc.constantFrom('=', '<>'), fc.oneof(ordered, fc.constant(':yes'))),
  words(name, 'BETWEEN', number, 'AND', number),
  words(fc.constantFrom('attribute_exists(', 'attribute_not_exists('), fc.constantFrom('#pk', '#x'), ')'),
  words('begins_with(', name, ', :a)'),
);
const joint = fc.constantFrom('AND', 'OR');
const condition = fc.oneof(
  check,
  words(check, joint, check, joint, check),
  words('NOT', check, joint, '(', check, joint, check, ')'),
);
const operand = fc.oneof(name, number, words('if_not_exists(', name, ',', number, ')'));
const update = fc.oneof(
  words('SET', name, '=', operand, fc.constantFrom('+', '-'), number),
  words('SET #x =', operand, ',', name, '=', operand),
  words('SET #x = :a REMOVE', name),
);
const sortKey = fc.constantFrom('a', 'ab', 'b', 'B', '\uff5e', '😀').map((S) => ({ S }));
const Key = fc.record({ pk: fc.constantFrom({ S: 'one' }, { S: 'one' }, { S: 'two' }), sk: sortKey });
const attribute = maybe(fc.constantFrom(...Object.values(VALUES), { N: '2e3' }, { M: { z: { L: [{ N: '1.0' }] } } }));
const ConditionExpression = maybe(condition);
const range = fc.constantFrom(
  '',
  'AND sk > :a',
  'AND #sk <= :b',
  'AND begins_with(sk, :a)',
  'AND sk BETWEEN :a AND :b',
);

const REQUESTS = {
  GetItem: fc.record({ Key }),
  PutItem: fc.record({
    Item: fc.tuple(Key, attribute, attribute).map(([key, x, y]) => ({ ...key, x, y })),
    ConditionExpression,
  }),
  UpdateItem: fc.record({ Key, UpdateExpression: update, ConditionExpression, ReturnValues: fc.constant('ALL_NEW') }),
  DeleteItem: fc.record({ Key, ConditionExpression: condition }),
  Query: fc.record({
    KeyConditionExpression: words('pk = :p', range),
    ExclusiveStartKey: fc.oneof(fc.constant(undefined), Key),
    Limit: maybe(fc.integer({ min: 1, max: 4 })),
    ScanIndexForward: fc.boolean(),
  }),
};

it('answers random requests as dynalite does', async () => {
  const table = new Table();
  const requests = Object.entries(REQUESTS).map(([operation, input]) => fc.tuple(fc.constant(operation), input));
  const outcomes = new Set<string>();

  for (const [operation, request] of fc.sample(fc.oneof(...requests), { seed: 1, numRuns: 1200 })) {
    const input = withTerms(JSON.parse(JSON.stringify(request)));
    const expected = await askDynalite(operation, input);
    expect(await ask(table, operation, input), `${operation} ${JSON.stringify(input)}`).toEqual(expected);
    outcomes.add(`${operation} ${typeof expected === 'string' ? expected : 'done'}`);
  }

  // Each operation done, each but GetItem refused as invalid, and each write refused by its condition.
  expect(outcomes.size).toBe(5 + 4 + 3);
});

const Item = { pk: { S: 'bad' }, sk: { S: 'a' } };

it.each([
  ['an unused value', { Item, ConditionExpression: '#x = :a', ExpressionAttributeValues: VALUES }],
  ['an unused name', { Item, ConditionExpression: '#x = :a', ExpressionAttributeNames: { '#x': 'x', '#y': 'y' } }],
  ['a value that is not given', { Item, ConditionExpression: '#x = :a', ExpressionAttributeValues: undefined }],
  ['no names', { Item, ConditionExpression: 'attribute_exists(pk)', ExpressionAttributeNames: {} }],
  ['a reserved word', { Item, ConditionExpression: 'owner = :a' }],
  ['redundant parentheses', { Item, ConditionExpression: '((#x = :a))' }],
  ['half a condition', { Item, ConditionExpression: '#x = :a OR' }],
  ['an empty key', { Item: { ...Item, sk: { S: '' } } }],
  ['a long key', { Item: { ...Item, sk: { S: 'x'.repeat(1025) } } }],
  ['an item over 400 KiB', { Item: { ...Item, x: { S: 'x'.repeat(400 * 1024) } } }],
  ['a number that is none', { Item: { ...Item, x: { N: 'NaN' } } }],
  ['a number of 39 digits', { Item: { ...Item, x: { N: '1'.repeat(39) } } }],
])('refuses %s, as dynalite does', async (_, request) => {
  const input = withTerms(request);

  const answers = [await ask(new Table(), 'PutItem', input), await askDynalite('PutItem', input)];

  expect(answers).toEqual(['ValidationException', 'ValidationException']);
});

it('ends a page after 1 MiB, as dynalite does', async () => {
  const table = new Table();
  for (const sk of 'abcde') {
    const input = { Item: { pk: { S: 'large' }, sk: { S: sk }, x: { S: 'x'.repeat(300_000) } } };
    await Promise.all([ask(table, 'PutItem', input), askDynalite('PutItem', input)]);
  }
  const query = { KeyConditionExpression: 'pk = :p', ExpressionAttributeValues: { ':p': { S: 'large' } } };

  const pages = [await ask(table, 'Query', query), await askDynalite('Query', query)];

  expect(pages.map((page) => page.LastEvaluatedKey.sk.S)).toEqual(['d', 'd']);
});
