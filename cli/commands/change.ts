import { Argument, type Command } from 'commander';
import { scaleDownSchema } from '../../shared/domain/machine/record.ts';
import { replicasSchema } from '../../shared/domain/pool-spec.ts';
import { checkedBy, machineArgument, poolArgument } from '../arguments.ts';
import type { BodyOf } from '../client/index.ts';
import type { Context } from '../context.ts';
import { conditionLines } from '../views/conditions.ts';
import { counted } from '../views/layout.ts';
import { settled } from '../wait/goals.ts';
import { type WaitOptions, waiter, withWaitOptions } from '../wait/options.ts';
import { addPauseCommands } from './pause.ts';

type Mark = BodyOf<'markMachine'>['scaleDown'];

const MARK_EFFECTS: Readonly<Record<Mark, string>> = {
  first: 'goes first in a scale-down',
  protected: 'is protected from scale-down',
  default: 'takes its usual turn in a scale-down',
};

export function addChangeCommands(program: Command, context: Context): void {
  withWaitOptions(program.command('scale'))
    .description("set a pool's size")
    .addArgument(poolArgument())
    .argument('<replicas>', 'how many machines', checkedBy(replicasSchema))
    .action((pool: string, replicas: number, options: WaitOptions) => scale(context, pool, replicas, options));

  addPauseCommands(program, context);

  program
    .command('mark')
    .description('make a machine go first in a scale-down, or protect it')
    .addArgument(poolArgument())
    .addArgument(machineArgument('<machine>'))
    .addArgument(new Argument('<mark>', 'its turn in a scale-down').choices(scaleDownSchema.options))
    .action(async (pool: string, machine: string, scaleDown: Mark) => {
      const client = await context.client();
      const marked = await client.call('markMachine', { params: { pool, machine }, body: { scaleDown } });
      context.result(marked, [`Machine ${machine} ${MARK_EFFECTS[scaleDown]}.`]);
    });
}

async function scale(context: Context, name: string, replicas: number, options: WaitOptions): Promise<void> {
  const client = await context.client();
  const pool = await client.call('scalePool', { params: { pool: name }, body: { replicas } });
  const conditions = options.wait ? [] : pool.status.conditions;
  context.commentary.lines([`Scaling pool ${name} to ${counted(replicas, 'machine')}.`, ...conditionLines(conditions)]);
  context.result(await waiter(context, options)(pool, settled));
}
