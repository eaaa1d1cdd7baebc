import { readdirSync, readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { GENERATED_FILES } from '../../infra/generate/files.ts';
import { ROUTES } from '../../shared/domain/api/routes.ts';

const root = new URL('../../', import.meta.url);
const read = (path: string) => readFileSync(new URL(path, root), 'utf8');
// Each format comes with a pattern that says the same.
const validator = () => new Ajv2020({ allowUnionTypes: true, validateFormats: false });

const examples = readdirSync(new URL('examples/', root))
  .filter((file) => file.endsWith('.yaml') && /^template:/m.test(read(`examples/${file}`)))
  .map((file) => [file, parse(read(`examples/${file}`), { merge: true })] as const);

it.each(Object.entries(GENERATED_FILES))('%s is what npm run generate writes', async (path, generate) => {
  expect(read(path), 'run: npm run generate').toBe(await generate());
});

describe('the JSON Schema for pool files', () => {
  const validate = validator().compile(JSON.parse(read('docs/pool.schema.json')));
  const pool = parse(read('examples/openstack.yaml'));
  const withTemplate = (fields: object) => ({ ...pool, template: { ...pool.template, ...fields } });

  it.each(examples)('accepts %s', (_file, example) => {
    validate(example);
    expect(validate.errors).toBeNull();
  });

  it.each([
    ['a short bootstrap', withTemplate({ bootstrap: 'kubeadm' })],
    ['one range without a list', withTemplate({ addresses: '10.0.0.0/24' })],
    ['an id without quotes', withTemplate({ flavor: 42 })],
    ['a label without quotes', { ...pool, node: { labels: { gpu: true } } }],
    ['some timeouts and not others', { ...pool, timeouts: { drain: 'never' } }],
  ])('accepts %s, as the API does', (_what, input) => {
    validate(input);
    expect(validate.errors).toBeNull();
  });

  it.each([
    ['a misspelt field', { ...pool, replica: 3 }],
    ['too many replicas', { ...pool, replicas: 5001 }],
    ['an unknown provider', withTemplate({ provider: 'gce' })],
    ["another cloud's field", withTemplate({ vmSize: 'Standard_D4s_v5' })],
    ['a missing field', withTemplate({ flavor: undefined })],
    ['an unknown bootstrap', withTemplate({ bootstrap: 'k4s' })],
  ])('refuses %s', (_what, input) => {
    expect(validate(input)).toBe(false);
  });
});

describe('the OpenAPI file', () => {
  const document = JSON.parse(read('docs/openapi.json'));
  const ajv = validator().addVocabulary(Object.keys(document)).addSchema(document, 'openapi');
  const schemaAt = (...parts: (string | number)[]) => {
    const pointer = parts.map((part) => encodeURIComponent(String(part).replaceAll('/', '~1'))).join('/');
    return ajv.compile({ $ref: `openapi#/paths/${pointer}/content/application~1json/schema` });
  };

  it.each(Object.entries(ROUTES))('describes the replies of %s', (_name, { method, path, statuses }) => {
    for (const status of statuses) expect(schemaAt(path, method.toLowerCase(), 'responses', status)({})).toBe(false);
  });

  it("takes every cloud's example as a pool", () => {
    const validate = schemaAt(ROUTES.applyPool.path, 'put', 'requestBody');
    const accepted = examples.filter(([, example]) => validate(example));
    expect(new Set(accepted.map(([, example]) => example.template.provider)).size).toBe(5);
    expect(accepted).toEqual(examples);
  });
});
