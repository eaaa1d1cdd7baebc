import type { FunctionName } from '../shared/domain/deployment.ts';
import { mapSteps } from '../shared/domain/steps.ts';
import type { EC2_RIGHTS } from '../shared/providers/ec2/rights.ts';

export type SecretKind = 'credentials' | 'secrets';
export type Ec2Use = Exclude<keyof typeof EC2_RIGHTS, 'assumeRole' | 'implicit'>;

/** What a function touches. Its policy, its environment and its network all follow from this. */
export interface Needs {
  /** DynamoDB actions. */
  readonly table: readonly string[];
  readonly sendsTo?: readonly ('pool' | 'machine' | 'sweep')[];
  readonly executions?: 'names' | 'starts';
  /** A function that reads credentials is one that calls a cloud or a cluster. */
  readonly reads?: readonly SecretKind[];
  readonly ec2?: readonly Ec2Use[];
}

const TABLE = ['GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query', 'DescribeTable'];

export const NEEDS: Readonly<Record<FunctionName, Needs>> = {
  api: {
    table: TABLE,
    sendsTo: ['pool', 'machine'],
    executions: 'names',
    reads: ['credentials', 'secrets'],
    ec2: ['read', 'console'],
  },
  reconcile: {
    table: TABLE,
    sendsTo: ['pool', 'machine'],
    reads: ['credentials', 'secrets'],
    ec2: ['read', 'owned'],
  },
  dispatch: { table: ['GetItem', 'PutItem'], executions: 'starts' },
  sweep: { table: ['Query', 'PutItem'], sendsTo: ['pool', 'sweep'] },
  notice: { table: ['GetItem', 'PutItem'], sendsTo: ['pool', 'machine'] },
  ...mapSteps(
    ({ readsSecrets, ec2 }): Needs => ({
      table: TABLE,
      sendsTo: ['pool'],
      reads: readsSecrets ? ['credentials', 'secrets'] : ['credentials'],
      ec2,
    }),
  ),
};
