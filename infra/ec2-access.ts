import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import { EC2_RIGHTS } from '../shared/providers/ec2/rights.ts';
import { INSTALLATION_MARK } from '../shared/providers/ownership.ts';
import type { Ec2Use } from './needs.ts';

/** The installation's id is made at run time, so a policy can ask for the mark but not for its value. */
export function ec2Statements(use: Ec2Use, partition: string, passRoleArns: readonly string[]): PolicyStatementProps[] {
  const actions = [...EC2_RIGHTS[use]];
  // Credentials choose the region.
  const every = (...types: string[]): string[] => types.map((type) => `arn:${partition}:ec2:*:*:${type}/*`);

  switch (use) {
    case 'read':
      return [{ actions, resources: ['*'] }];
    case 'launch':
      return [
        { actions, resources: every('instance'), conditions: hasMark('RequestTag') },
        // All that a launch uses or makes beside the instance, which a launch template can widen without end.
        { actions, notResources: every('instance') },
      ];
    case 'tagAtLaunch':
      return [{ actions, resources: every('*'), conditions: { StringEquals: { 'ec2:CreateAction': 'RunInstances' } } }];
    case 'owned':
      return [{ actions, resources: every('instance', 'network-interface'), conditions: hasMark('ResourceTag') }];
    case 'console':
      return [{ actions, resources: every('instance'), conditions: hasMark('ResourceTag') }];
    case 'passRole': {
      const conditions = { StringLike: { 'iam:PassedToService': 'ec2.amazonaws.com*' } };
      return passRoleArns.length > 0 ? [{ actions, resources: [...passRoleArns], conditions }] : [];
    }
  }
}

function hasMark(place: 'RequestTag' | 'ResourceTag'): Record<string, unknown> {
  return { Null: { [`aws:${place}/${INSTALLATION_MARK}`]: 'false' } };
}
