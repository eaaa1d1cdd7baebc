import { crc32 } from 'node:zlib';
import type * as z from 'zod';

/** JSON behind its checksum. */
export function seal(value: unknown): string {
  const json = JSON.stringify(value);
  return `${crc32(json).toString(16).padStart(8, '0')} ${json}`;
}

/** Undefined if the text is damaged. */
export function unseal<Value>(schema: z.ZodType<Value>, text: unknown): Value | undefined {
  const [, checksum, json] = /^([0-9a-f]{8}) (.+)$/s.exec(String(text)) ?? [];
  if (!checksum || !json || crc32(json) !== Number.parseInt(checksum, 16)) return undefined;
  return schema.parse(JSON.parse(json));
}
