import { generatesJoin } from '../../shared/domain/bootstrap.ts';
import type { Machine } from '../../shared/domain/machine.ts';
import { secretsNamedIn } from '../../shared/domain/user-data.ts';
import { joinInfoFor } from '../../shared/kubernetes/join/endpoint.ts';
import { composeUserData, needsToken } from '../../shared/providers/user-data.ts';
import { ensureToken } from '../../shared/steps/bootstrap-token.ts';
import type { StepContext } from '../../shared/steps/context.ts';

export interface Launch {
  readonly userData: string | undefined;
  /** What the record must remember of it. */
  readonly launch: Pick<Machine, 'cluster' | 'registersWith'>;
}

/** Renders the user data, the same on every try. It exists only in this invocation and in the cloud. */
export async function prepareLaunch(context: StepContext): Promise<Launch> {
  const { machine, pool, remotes } = context;
  const { template } = await context.blueprint();
  const registersWith = machine.sentAt ? machine.registersWith : template.bootstrap && pool.settings.node;

  // This comes first, so that no token is made for a machine that could not join.
  const { bootstrap } = template;
  const join = generatesJoin(bootstrap)
    ? await context.inCluster((cluster) => joinInfoFor(cluster, bootstrap))
    : undefined;
  const joining = pool.settings.cluster
    ? await context.inCluster(async (cluster, identity) => ({
        identity,
        token: needsToken(template) ? await ensureToken(context, cluster, identity) : undefined,
      }))
    : undefined;

  const userData = await composeUserData(template, {
    machine: machine.name,
    pool: pool.settings.name,
    bootstrapToken: joining?.token,
    secrets: await remotes.secrets(secretsNamedIn(template.userData)),
    node: registersWith,
    join,
  });
  remotes.redactor.add(userData);
  remotes.redactor.add(userData && Buffer.from(userData).toString('base64'));
  return { userData, launch: { cluster: joining?.identity, registersWith } };
}
