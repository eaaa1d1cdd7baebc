import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { deployments } from '../../infra/first-deployment.ts';
import { type Listener, listen } from '../../local/simulators/connect.ts';
import { AwsFront, KEYS, REGION } from '../cli/aws-front.ts';
import { Shell } from '../cli/shell.ts';

const UNPROTECTED = ['--context', 'poolwright:deletionProtection=false'];

let aws: AwsFront;
let server: Listener;
let shell: Shell;

beforeEach(async () => {
  aws = new AwsFront();
  server = await listen(aws);
  shell = new Shell();
  aws.stacks.set('Poolwright', {});
  const env = {
    AWS_ENDPOINT_URL: server.url,
    AWS_ACCESS_KEY_ID: KEYS.id,
    AWS_SECRET_ACCESS_KEY: KEYS.secret,
    AWS_SESSION_TOKEN: KEYS.session,
    AWS_REGION: REGION,
    AWS_PROFILE: undefined,
    AWS_CONFIG_FILE: join(shell.cwd, 'config'),
    AWS_SHARED_CREDENTIALS_FILE: join(shell.cwd, 'credentials'),
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
});

afterEach(async () => {
  vi.unstubAllEnvs();
  await Promise.all([server.close(), shell.remove()]);
});

function plan(args: string[], context = {}) {
  writeFileSync(join(shell.cwd, 'cdk.json'), JSON.stringify({ context }));
  return deployments(args, join(shell.cwd, 'cdk.json'));
}

it("protects a new stack's table only once the stack stands, wherever its name is given", async () => {
  const args = ['-c', 'poolwright:stackName=Staging', '--require-approval', 'never'];

  expect(await plan(args)).toEqual([[...args, ...UNPROTECTED], args]);
  expect(await plan([], { 'poolwright:stackName': 'Staging' })).toEqual([UNPROTECTED, []]);
});

it('takes a stack whose first deployment rolled back for a new one', async () => {
  aws.stackStatus = 'ROLLBACK_COMPLETE';

  expect(await plan([])).toEqual([UNPROTECTED, []]);
});

it('never takes the protection from a stack that exists, or that it cannot see', async () => {
  expect(await plan([])).toEqual([[]]);
  aws.stackStatus = 'UPDATE_ROLLBACK_COMPLETE';
  expect(await plan([])).toEqual([[]]);

  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'another');
  expect(await plan([], { 'poolwright:stackName': 'Staging' })).toEqual([[]]);
});

it('leaves a choice of the setting alone', async () => {
  expect(await plan([], { 'poolwright:stackName': 'Staging', 'poolwright:deletionProtection': true })).toEqual([[]]);
});
