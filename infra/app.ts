import { App } from 'aws-cdk-lib';
import { InputError } from '../shared/domain/errors.ts';
import { addStack } from './stack.ts';

try {
  addStack(new App(), process.env.CDK_DEFAULT_REGION);
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(`A setting is wrong. ${error.message}\nThe settings are listed in docs/deploying.md.`);
  process.exit(2);
}
