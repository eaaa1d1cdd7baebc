import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError } from './errors.ts';
import { normalizeText } from './text.ts';

/** Reads UTF-8, or UTF-16 that begins with a byte order mark, as Windows saves it. */
export function decodeText(bytes: Uint8Array): string {
  const text = normalizeText(legacyHookDecode(bytes, 'utf-8'));
  // Another encoding leaves these behind, and would otherwise change a password without a word.
  const line = text.split('\n').findIndex((it) => it.includes('\uFFFD') || it.includes('\0')) + 1;
  if (line === 0) return text;
  throw new InputError('this is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8', { line });
}
