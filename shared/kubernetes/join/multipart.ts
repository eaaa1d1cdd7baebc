import { createHash } from 'node:crypto';
import { FieldError } from '../../domain/input.ts';

/** cloud-init runs scripts, `runcmd` among them, in the order of their names. */
const SCRIPT_NAME = 'zzz-poolwright-join';

/** How cloud-init tells a text's type from its start. The first match counts. */
const CONTENT_TYPES = [
  ['#cloud-config-archive', 'text/cloud-config-archive'],
  ['#cloud-config-jsonp', 'text/cloud-config-jsonp'],
  ['#cloud-config', 'text/cloud-config'],
  ['#cloud-boothook', 'text/cloud-boothook'],
  ['#include-once', 'text/x-include-once-url'],
  ['#include', 'text/x-include-url'],
  ['## template: jinja', 'text/jinja2'],
  ['#!', 'text/x-shellscript'],
] as const;

/**
 * MIME multipart with the user's own data and then the script. Nothing is merged, so nothing of theirs is lost or
 * reworded. Even alone the script needs a part, for the name that has it run last.
 */
export function withJoinPart(own: string, script: string): string {
  const join = part('text/x-shellscript', script, [`Content-Disposition: attachment; filename="${SCRIPT_NAME}"`]);
  return multipart([...partsOf(own), join]);
}

function partsOf(text: string): string[] {
  if (text === '') return [];
  const type = CONTENT_TYPES.find(([start]) => text.toLowerCase().startsWith(start))?.[1];
  return type ? [part(type, text)] : splitMultipart(text);
}

/** Flatcar skips a multipart within a multipart, so the user's parts stand beside the join. */
function splitMultipart(text: string): string[] {
  const headers = /^(?:[\w-]+:.*\n(?:[ \t].*\n)*)+(?=\n)/.exec(text)?.[0].replace(/\n[ \t]+/g, ' ') ?? '';
  const boundary = /^content-type:\s*multipart\/.*?boundary="?([^";\n]+)/im.exec(headers)?.[1]?.trimEnd();
  if (!boundary) {
    refuse("must start with #cloud-config or #!, or be MIME multipart or Ignition's JSON, to run beside the join");
  }

  const names = [...text.matchAll(/^(?:content-disposition:.*|[ \t]+)filename="?([^";\n]+)/gim)];
  if (names.some(([, name = '']) => name >= SCRIPT_NAME)) {
    refuse(`has a part that would run after the join; give it a filename that sorts before "${SCRIPT_NAME}"`);
  }

  const parts: string[][] = [];
  for (const line of text.split('\n')) {
    if (line.trimEnd() === `--${boundary}--`) break;
    if (line.trimEnd() === `--${boundary}`) parts.push([]);
    else parts.at(-1)?.push(line);
  }
  if (parts.length === 0) refuse('is MIME multipart, but no part begins with its boundary');
  return parts.map((lines) => lines.join('\n'));
}

function refuse(problem: string): never {
  throw new FieldError(['template', 'userData'], problem);
}

function part(type: string, text: string, headers: string[] = []): string {
  // cloud-init garbles anything but ASCII in a part that is not encoded.
  const isAscii = Buffer.byteLength(text) === text.length;
  const body = isAscii ? text : Buffer.from(text).toString('base64').replace(/.{76}/g, '$&\n');
  const encoding = isAscii ? [] : ['Content-Transfer-Encoding: base64'];
  return [`Content-Type: ${type}; charset="utf-8"`, ...encoding, ...headers, '', body].join('\n');
}

function multipart(parts: string[]): string {
  // No text can hold its own hash.
  const boundary = createHash('sha256').update(parts.join()).digest('hex').slice(0, 32);
  const body = parts.map((text) => `--${boundary}\n${text}\n`).join('');
  return `Content-Type: multipart/mixed; boundary="${boundary}"\nMIME-Version: 1.0\n\n${body}--${boundary}--\n`;
}
