import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deployments } from './first-deployment.ts';
import { nextCommands } from './next-commands.ts';

const cdk = createRequire(import.meta.url).resolve('aws-cdk/bin/cdk');
const folder = mkdtempSync(join(tmpdir(), 'poolwright-deploy-'));
const outputsFile = join(folder, 'outputs.json');
try {
  const planned = await deployments(process.argv.slice(2));
  if (planned.length > 1) console.log('The stack is new, so it is deployed twice: the second time protects its table.');
  if (planned.every(deploy)) console.log(nextCommands(JSON.parse(readFileSync(outputsFile, 'utf8'))));
} finally {
  rmSync(folder, { recursive: true });
}

/** Whether the stack was deployed. */
function deploy(args: readonly string[]): boolean {
  const { status } = spawnSync(process.execPath, [cdk, 'deploy', '--outputs-file', outputsFile, ...args], {
    stdio: 'inherit',
  });
  process.exitCode = status ?? 1;
  // A call for help, or for a change set alone, succeeds with no outputs.
  return status === 0 && existsSync(outputsFile);
}
