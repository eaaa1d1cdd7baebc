import { stripVTControlCharacters } from 'node:util';
import type { Blueprint } from '../domain/blueprint.ts';
import type { Redactor } from '../domain/redaction.ts';
import { secretsNamedIn } from '../domain/user-data.ts';
import type { Driver, MachineScope } from '../providers/driver.ts';
import type { Remotes } from './remotes.ts';

/** Less than the 64 KB at which EC2 cuts, so that a line which any cloud has cut short is never shown. */
const MAX_BYTES = 60_000;
const MAX_LINE_LENGTH = 500;
/** Control characters but the tab and the line feed, and the marks that make a terminal reorder text. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
/** Nova removes a colour's escape character, and leaves the rest of it. */
const COLOUR_REMNANT = /\[(?:[01](?:;\d{1,3})*|3\d)m/g;

/** The end of a VM's console output, fit to store and to show. It fails if the template's secrets cannot be read. */
export async function readConsoleLines(
  remotes: Remotes,
  { template }: Blueprint,
  driver: Driver,
  machine: MachineScope,
): Promise<string[]> {
  // Reading them is what lets the redactor know them.
  await remotes.secrets(secretsNamedIn(template.userData));
  return consoleLines((await driver.readConsole?.(machine)) ?? '', remotes.redactor);
}

export function consoleLines(output: string, redactor: Redactor): string[] {
  // Twice, because an escape sequence can split a secret, and a broken one can swallow its first letter.
  const redacted = redactor.redactOutput(wholeLinesAtEnd(output).replace(/\r+\n?/g, '\n'));
  const plain = stripVTControlCharacters(redacted).replace(UNPRINTABLE, '').replace(COLOUR_REMNANT, '');
  return redactor
    .redactOutput(plain)
    .split('\n')
    .map((line) => line.slice(0, MAX_LINE_LENGTH).trimEnd())
    .filter(Boolean);
}

/** A line that has lost its start may begin with the end of a secret, which nothing would recognize. */
function wholeLinesAtEnd(output: string): string {
  const bytes = Buffer.from(output);
  if (bytes.length <= MAX_BYTES) return output;
  const lineEnd = bytes.indexOf('\n', bytes.length - MAX_BYTES);
  return lineEnd < 0 ? '' : bytes.toString('utf8', lineEnd + 1);
}
