import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { readSettings } from './settings.ts';

/** The states of a stack that has never been created with success, and which `cdk deploy` creates anew. */
const NEVER_CREATED = ['ROLLBACK_COMPLETE', 'REVIEW_IN_PROGRESS'];

/**
 * The arguments of each `cdk deploy` to run, in order. A rollback cannot delete a protected table, so a new stack is
 * deployed without the protection first, and then with it.
 */
export async function deployments(args: readonly string[], cdkJsonPath = 'cdk.json'): Promise<(readonly string[])[]> {
  // Whatever is wrong with the settings or the account, `cdk deploy` will meet it too and say so.
  const isFirst = await isNewStack(args, cdkJsonPath).catch(() => false);
  return isFirst ? [[...args, '--context', 'poolwright:deletionProtection=false'], args] : [args];
}

async function isNewStack(args: readonly string[], cdkJsonPath: string): Promise<boolean> {
  const options = {
    app: { type: 'string', short: 'a' },
    context: { type: 'string', short: 'c', multiple: true },
    help: { type: 'boolean', short: 'h' },
    profile: { type: 'string' },
    region: { type: 'string' },
  } as const;
  const { values } = parseArgs({ args: [...args], options, strict: false });
  if (values.app || values.help) return false;

  const given = (values.context ?? []).map((pair) => String(pair).split(/=(.*)/s, 2));
  const stored = JSON.parse(readFileSync(cdkJsonPath, 'utf8')).context;
  const { stackName, deletionProtection } = readSettings({ ...stored, ...Object.fromEntries(given) });
  if (deletionProtection !== undefined) return false;

  const client = new CloudFormationClient({
    profile: values.profile?.toString(),
    region: values.region?.toString() || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined,
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 30_000 },
  });
  return client.send(new DescribeStacksCommand({ StackName: stackName })).then(
    ({ Stacks }) => NEVER_CREATED.includes(Stacks?.[0]?.StackStatus ?? ''),
    (error: Error) => error.name === 'ValidationError' && error.message.includes('does not exist'),
  );
}
