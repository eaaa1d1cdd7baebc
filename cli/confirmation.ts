import { createInterface } from 'node:readline';
import type { Io } from './io.ts';

/** Asks a question on the terminal. Anything but yes is no, and so is the end of the input. */
export async function isConfirmed({ stdin, stderr }: Io, question: string): Promise<boolean> {
  stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: stdin, terminal: false });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value.trim());
}
