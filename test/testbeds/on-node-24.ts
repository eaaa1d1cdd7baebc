// Runs a command with Node 24 first on its PATH.
import { spawnSync } from 'node:child_process';
import { delimiter } from 'node:path';
import { installNode24 } from './node-24.ts';

const [command = 'node', ...args] = process.argv.slice(2);
const env = { ...process.env, PATH: [await installNode24(), process.env.PATH].join(delimiter) };
const { status, error } = spawnSync(command, args, { env, stdio: 'inherit' });
if (error) throw error;
process.exitCode = status ?? 1;
