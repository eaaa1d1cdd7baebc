import { Argument, type Command, Option } from 'commander';
import { HOOK_POINTS, type HookPoint, hookNameSchema } from '../../shared/domain/hooks.ts';
import { checkedBy, machineArgument, poolArgument } from '../arguments.ts';
import type { Context } from '../context.ts';

export function addHookCommands(program: Command, context: Context): void {
  program
    .command('hook')
    .description('act on the hooks that hold machines')
    .command('complete')
    .description('let a machine go on that a hook holds')
    .addArgument(poolArgument())
    .addArgument(machineArgument('<machine>'))
    .addArgument(new Argument('<hook>', "the hook's name").argParser(checkedBy(hookNameSchema)))
    .addOption(new Option('--point <point>', 'complete it only at this point').choices(HOOK_POINTS))
    .action(async (pool: string, machine: string, hook: string, { point }: { point?: HookPoint }) => {
      const view = await (await context.client()).call('completeHook', {
        params: { pool, machine, hook },
        query: { point },
      });
      const others = view.hooks?.map(({ name }) => name).join(', ');
      context.result(view, [
        `Hook ${hook} does not hold ${machine} any more${others ? `; it still waits for ${others}` : ''}.`,
      ]);
    });
}
