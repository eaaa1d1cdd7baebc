import aslValidator from 'asl-validator';
import { expect, it } from 'vitest';
import { TIMEOUT_SECONDS } from '../../shared/domain/deployment.ts';
import { STEPS } from '../../shared/domain/steps.ts';
import { sharedDefinition } from '../support/definition.ts';

type Node = Record<string, unknown>;

const definition = await sharedDefinition();
const IS_TESTS = ['IsPresent', 'IsNull', 'IsNumeric', 'IsString', 'IsBoolean', 'IsTimestamp'];

/** What AWS runs and the embedded engine ignores, refuses or gets wrong, each with a state that shows it. */
const UNSHARED: Record<string, { isIn: (node: Node) => boolean; example: Node }> = {
  JSONata: { isIn: (node) => node.QueryLanguage === 'JSONata', example: { Type: 'Pass', QueryLanguage: 'JSONata' } },
  variables: { isIn: (node) => 'Assign' in node, example: { Type: 'Pass', Assign: { a: 1 } } },
  'task tokens': {
    isIn: (node) => String(node.Resource).includes('.waitForTaskToken'),
    example: { Type: 'Task', TimeoutSeconds: 1, Resource: 'arn:aws:states:::lambda:invoke.waitForTaskToken' },
  },
  "the state's context": {
    isIn: (node) => Object.values(node).some((value) => typeof value === 'string' && /\$\$\.(State|Task)/.test(value)),
    example: { Type: 'Pass', Parameters: { 'at.$': '$$.State.EnteredTime' } },
  },
  'ResultPath "$"': { isIn: (node) => node.ResultPath === '$', example: { Type: 'Pass', ResultPath: '$' } },
  'a falsy Pass result': {
    isIn: (node) => node.Type === 'Pass' && 'Result' in node && !node.Result,
    example: { Type: 'Pass', Result: 0 },
  },
  'a Task without a timeout': {
    isIn: (node) => node.Type === 'Task' && !node.TimeoutSeconds && !node.TimeoutSecondsPath,
    example: { Type: 'Task', Resource: 'poll' },
  },
  'a type test against false': {
    isIn: (node) => IS_TESTS.some((test) => node[test] === false),
    example: { Type: 'Choice', Choices: [{ Variable: '$.a', IsPresent: false }] },
  },
};

function unsharedIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const here = Object.entries(UNSHARED).filter(([, { isIn }]) => isIn(value as Node));
  return [...here.map(([name]) => name), ...Object.values(value).flatMap(unsharedIn)];
}

it('uses only what AWS and the embedded engine do alike', () => {
  expect(unsharedIn(definition)).toEqual([]);
});

it.each(Object.entries(UNSHARED))('would notice %s', (name, { example }) => {
  expect(unsharedIn({ ...definition, States: { ...definition.States, Planted: example } })).toEqual([name]);
});

it('is valid', () => {
  const { errors } = aslValidator(structuredClone(definition) as never, { checkArn: true, checkPaths: true });
  expect(errors).toEqual([]);
});

it.each(STEPS)('gives %s one Task, which outlasts its function', (step) => {
  const tasks = Object.values(definition.States).filter(({ Resource }) => Resource?.endsWith(`:${step}`));

  expect(tasks).toHaveLength(1);
  expect(tasks[0]?.TimeoutSeconds).toBeGreaterThan(TIMEOUT_SECONDS[step]);
});
