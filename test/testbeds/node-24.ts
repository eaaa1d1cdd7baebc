import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installFromConda } from './conda.ts';

/** Installs the Node that Lambda runs and that the README recommends. Gives the folder of its programs. */
export async function installNode24(): Promise<string> {
  const prefix = join(tmpdir(), 'poolwright-node24');
  await installFromConda(prefix, ['nodejs=24']);
  return join(prefix, 'bin');
}
