import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { App, Stack } from 'aws-cdk-lib';
import * as z from 'zod';
import { offlineApp } from '../../infra/checks/offline-app.ts';
import { resourcesOf, type Template, withValues } from '../../infra/checks/template.ts';
import { addStack } from '../../infra/stack.ts';
import type { FunctionName } from '../../shared/domain/deployment.ts';
import { isLike, list, type Statement, statementSchema } from '../permissions/policy.ts';

const policySchema = z.object({ Roles: list, PolicyDocument: z.object({ Statement: z.array(statementSchema) }) });
const functionSchema = z.looseObject({
  Handler: z.string(),
  Role: z.string(),
  Environment: z.object({ Variables: z.record(z.string(), z.string()) }),
});

export interface Policy {
  readonly statements: readonly Statement[];
  /** Whether a statement covers the action, and the resource if one is given. Conditions are not evaluated. */
  allows(action: string, resource?: string): boolean;
}

export interface DeployedFunction extends Policy {
  readonly id: string;
  readonly arn: string;
  readonly environment: Readonly<Record<string, string>>;
  readonly properties: Readonly<Record<string, unknown>>;
}

/** The template for a CDK context, such as one of `VARIANTS`, with its references filled in. It takes seconds. */
export function synthesize(settings: Record<string, unknown> = {}, build: (app: App) => Stack = addStack): Template {
  const outdir = mkdtempSync(join(tmpdir(), 'poolwright-synth-'));
  try {
    const app = offlineApp(outdir, settings);
    const { artifactId } = build(app);
    return withValues(app.synth().getStackArtifact(artifactId).template);
  } finally {
    rmSync(outdir, { recursive: true });
  }
}

/** What the stack gives a function, to hold the calls that it makes against. */
export function deployedFunction(template: Template, name: FunctionName): DeployedFunction {
  const found = resourcesOf(template, 'AWS::Lambda::Function').find(
    (it) => it.Properties.Handler === `${name}.handler`,
  );
  if (!found) throw new Error(`the template has no function ${name}`);
  const properties = functionSchema.parse(found.Properties);
  return {
    id: found.id,
    arn: `arn:aws:lambda:us-east-1:000000000000:function:${found.id}`,
    environment: properties.Environment.Variables,
    properties,
    ...policyOf(template, properties.Role.replace(/^.*:/, '')),
  };
}

/** The inline policies of the role with this logical id. */
export function policyOf(template: Template, roleId: string): Policy {
  const statements = resourcesOf(template, 'AWS::IAM::Policy')
    .map(({ Properties }) => policySchema.parse(Properties))
    .filter(({ Roles }) => Roles.includes(roleId))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  const covers = ({ Resource, NotResource = [] }: Statement, resource: string) =>
    Resource ? isLike(Resource, resource) : !isLike(NotResource, resource);
  return {
    statements,
    allows: (action, resource) =>
      statements.some((statement) => isLike(statement.Action, action) && (!resource || covers(statement, resource))),
  };
}
