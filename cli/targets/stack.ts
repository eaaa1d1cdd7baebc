import { CloudFormationClient, DescribeStacksCommand, type Output } from '@aws-sdk/client-cloudformation';
import { InputError } from '../../shared/domain/errors.ts';
import type { AwsSettings } from './aws-settings.ts';

export interface Installation {
  readonly url: string;
  readonly secretPrefix: string;
}

export async function findInstallation(stack: string, settings: AwsSettings): Promise<Installation> {
  const [only, another] = installationsIn(await outputsOf(stack, settings));
  if (only && !another) return only;
  const problem = only ? 'more than one pair of' : 'no';
  throw new InputError(
    `stack ${stack} has ${problem} outputs ApiUrl and SecretPrefix; is it Poolwright's, and deployed?`,
  );
}

async function outputsOf(stack: string, settings: AwsSettings): Promise<Output[]> {
  try {
    const { Stacks } = await new CloudFormationClient(settings).send(new DescribeStacksCommand({ StackName: stack }));
    return Stacks?.[0]?.Outputs ?? [];
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message : String(cause);
    throw new Error(`cannot read stack ${stack} in ${settings.region}: ${reason}`, { cause });
  }
}

/** An app may wrap the keys in a construct's path and a hash. Pairing by path passes over its own ApiUrl. */
function installationsIn(outputs: readonly Output[]): Installation[] {
  const byPath = (name: string): Map<string, string> =>
    new Map(
      outputs
        .filter(({ OutputKey }) => OutputKey?.includes(name))
        .map(({ OutputKey = '', OutputValue = '' }) => [OutputKey.slice(0, OutputKey.lastIndexOf(name)), OutputValue]),
    );
  const urls = byPath('ApiUrl');
  return [...byPath('SecretPrefix')].flatMap(([path, secretPrefix]) => {
    const url = urls.get(path);
    return url ? { url, secretPrefix } : [];
  });
}
