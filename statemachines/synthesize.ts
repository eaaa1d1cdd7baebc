import { App, Stack } from 'aws-cdk-lib';
import { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { CfnStateMachine, StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import * as z from 'zod';
import { STEPS } from '../shared/domain/steps.ts';
import { MachineLifecycle, type MachineLifecycleProps } from './machine-lifecycle.ts';

const definitionSchema = z.looseObject({
  StartAt: z.string(),
  States: z.record(z.string(), z.looseObject({ Type: z.string(), Resource: z.string().optional() })),
});

/** Amazon States Language, in which each Task's `Resource` is an ARN that ends in the name of its step. */
export type Definition = z.infer<typeof definitionSchema>;

/** The definition that the stack deploys, for engines other than AWS's. It needs no account and bundles nothing. */
export function synthesizeDefinition(): Definition {
  const env = { account: '000000000000', region: 'us-east-1' };
  const stack = new Stack(new App({ autoSynth: false, analyticsReporting: false }), 'Definition', { env });
  const arnPrefix = `arn:aws:lambda:${env.region}:${env.account}:function:`;
  const steps = Object.fromEntries(
    STEPS.map((step) => [step, LambdaFunction.fromFunctionArn(stack, step, arnPrefix + step)]),
  ) as MachineLifecycleProps['steps'];

  const { definition } = new MachineLifecycle(stack, 'Lifecycle', { steps });
  const resource = new StateMachine(stack, 'Machines', { definitionBody: definition }).node.defaultChild;
  if (!(resource instanceof CfnStateMachine)) throw new Error('CDK made no AWS::StepFunctions::StateMachine');
  return definitionSchema.parse(JSON.parse(stack.resolve(resource.definitionString)));
}
