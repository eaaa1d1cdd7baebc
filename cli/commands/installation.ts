import type { Command } from 'commander';
import { InputError } from '../../shared/domain/errors.ts';
import { isConfirmed } from '../confirmation.ts';
import type { Context } from '../context.ts';
import { counted } from '../views/layout.ts';
import { restorePreviewLines } from '../views/restore.ts';

export function addInstallationCommands(program: Command, context: Context): void {
  program
    .command('sweep')
    .description('look at every pool now, without waiting for the schedule')
    .action(async () => {
      const reply = await (await context.client()).call('sweep');
      context.result(reply, [`Sweeping ${counted(reply.pools, 'pool')}.`]);
    });

  program
    .command('confirm-restore')
    .description('show what a restored table would do, and let it')
    .option('-y, --yes', 'do not ask')
    .action(({ yes }: { yes?: boolean }) => confirmRestore(context, yes));
}

async function confirmRestore(context: Context, yes: boolean | undefined): Promise<void> {
  const client = await context.client();
  const before = await client.call('getInstallation');
  if (!before.restored) return context.result(before, ['The table is not a restored one; nothing changed.']);

  context.commentary.lines(restorePreviewLines(before.afterConfirmation ?? []));
  if (!yes && !context.io.stdin.isTTY) throw new InputError('there is no terminal to ask on; give --yes to go ahead');
  if (!yes && !(await isConfirmed(context.io, 'Go ahead?'))) throw new Error('nothing was changed');
  context.result(await client.call('confirmRestore'), ['The restored table is accepted, and its pools act again.']);
}
