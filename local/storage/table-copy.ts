import * as z from 'zod';
import { parseItem } from '../dynamodb/attributes.ts';
import { rowOf } from '../dynamodb/rows.ts';
import { type Contents, identitySchema } from '../runtime/table.ts';

/** Where `serve` gives `poolwright backup` its table. It is no part of the API, and does not exist on AWS. */
export const TABLE_COPY_PATH = '/embedded/table';

export const tableCopySchema = z
  .object({ identity: identitySchema, items: z.array(z.unknown()) })
  .transform(({ identity, items }): Contents => ({ identity, rows: items.map((item) => rowOf(parseItem(item))) }));

/** The items are in DynamoDB's typed JSON, so a copy owes nothing to the engine underneath. */
export function copyOf({ identity, rows }: Contents): z.input<typeof tableCopySchema> {
  return { identity, items: rows.map(({ json }) => JSON.parse(json)) };
}
