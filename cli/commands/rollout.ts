import type { Command } from 'commander';
import { ROUTES } from '../../shared/domain/api/routes.ts';
import { checkedBy, poolArgument } from '../arguments.ts';
import type { PlanView, PoolView } from '../client/index.ts';
import type { Context } from '../context.ts';
import type { Line } from '../printer.ts';
import { planLines, revisionTable } from '../views/changes.ts';
import { conditionLines } from '../views/conditions.ts';
import { phaseSummary, rolloutLines } from '../views/pools.ts';
import { settled, settledOn } from '../wait/goals.ts';
import { dryRunOption, type WaitOptions, waiter, withWaitOptions } from '../wait/options.ts';

interface RevisionOptions extends WaitOptions {
  readonly dryRun?: boolean;
}

const STEERING = [
  ['pause', 'pauseRollout', 'stop replacing machines, and go on scaling and healing'],
  ['resume', 'resumeRollout', 'go on with a paused rollout, or give a halted one another try'],
  ['promote', 'promoteRollout', 'accept the new revision without the rest of its soak'],
] as const;

export function addRolloutCommands(program: Command, context: Context): void {
  const rollout = program.command('rollout').description('follow and steer the replacing of machines');

  withWaitOptions(rollout.command('status'))
    .description('show how far the rollout is')
    .addArgument(poolArgument())
    .action(async (name: string, options: WaitOptions) => {
      const pool = await (await context.client()).call('getPool', { params: { pool: name } });
      const { status } = await waiter(context, options)(pool, settled);
      context.result(status, options.wait ? [] : statusLines(pool));
    });

  rollout
    .command('history')
    .description('list revisions')
    .addArgument(poolArgument())
    .action(async (pool: string) => {
      const items = await (await context.client()).list('listRevisions', { params: { pool } });
      context.result({ items }, revisionTable(items));
    });

  withWaitOptions(rollout.command('undo'))
    .description('go back to the previous template')
    .addArgument(poolArgument())
    .option('--to-revision <n>', 'go back to this one', checkedBy(ROUTES.undoRollout.query.shape.toRevision))
    .addOption(dryRunOption())
    .action(async (pool: string, { toRevision, dryRun, ...options }: RevisionOptions & { toRevision?: number }) => {
      const client = await context.client();
      await report(
        context,
        await client.call('undoRollout', { params: { pool }, query: { toRevision, dryRun } }),
        options,
      );
    });

  withWaitOptions(rollout.command('restart'))
    .description("look up the template's names again, and replace every machine")
    .addArgument(poolArgument())
    .addOption(dryRunOption())
    .action(async (pool: string, { dryRun, ...options }: RevisionOptions) => {
      const client = await context.client();
      await report(context, await client.call('restartRollout', { params: { pool }, query: { dryRun } }), options);
    });

  for (const [command, route, description] of STEERING) {
    rollout
      .command(command)
      .description(description)
      .addArgument(poolArgument())
      .action(async (name: string) => {
        const pool = await (await context.client()).call(route, { params: { pool: name } });
        context.result(pool, statusLines(pool));
      });
  }
}

async function report(context: Context, reply: PoolView | PlanView, options: WaitOptions): Promise<void> {
  if ('dryRun' in reply) return context.result(reply, planLines(reply));
  context.commentary.line(`Rolling pool ${reply.name} out to revision ${reply.status.revision}.`);
  context.result(await waiter(context, options)(reply, settledOn(reply.status.revision)));
}

function statusLines({ name, status }: PoolView): Line[] {
  const { ready, updated, desired, revision, conditions } = status;
  const state = status.settled ? 'settled' : phaseSummary(status);
  const share = updated === ready ? '' : `, ${updated} of them`;
  return [
    `Pool ${name} has ${ready} of ${desired} ready${share} on revision ${revision} (${state}).`,
    ...rolloutLines(status),
    ...conditionLines(conditions),
  ];
}
