import { isEqual, isPlainObject } from 'es-toolkit';

/**
 * Gives `next` the fields of a stored record that this release's schema does not know. In the middle of a deployment, old
 * functions write to records that new ones have added fields to, and must not erase those.
 *
 * `stored` is the record's JSON, and `known` is what the schema made of it. An unknown field goes with the object that
 * holds it: when that is removed, or is a union that moves to another `state`, or is an entry of a list that changes.
 */
export function withUnknownFields(stored: unknown, known: unknown, next: unknown): unknown {
  if (Array.isArray(stored) && Array.isArray(known) && Array.isArray(next)) {
    return next.map((entry) => stored[known.findIndex((it) => isEqual(it, entry))] ?? entry);
  }
  if (!isPlainObject(stored) || !isPlainObject(known) || !isPlainObject(next) || known.state !== next.state)
    return next;

  const merged = { ...next };
  for (const [field, value] of Object.entries(stored)) {
    if (!Object.hasOwn(known, field)) merged[field] ??= value;
    else if (next[field] !== undefined) merged[field] = withUnknownFields(value, known[field], next[field]);
  }
  return merged;
}
