import { statSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import * as z from 'zod';
import { parseItem } from '../dynamodb/attributes.ts';
import { rowOf } from '../dynamodb/rows.ts';
import { type Contents, emptyContents, TABLE_NAME } from '../runtime/table.ts';

const descriptionSchema = z.object({ TableArn: z.string() });

/** Reads the LevelDB of a data folder of format 1, which dynalite wrote. It fails while that release runs on it. */
export async function withLevelDbTable<Result>(path: string, use: (contents: Contents) => Result): Promise<Result> {
  const database = new ClassicLevel<string, unknown>(path, { valueEncoding: 'json', createIfMissing: false });
  await database.open();
  try {
    const entries = await database.iterator().all();
    const items = entries.filter(([key]) => key.startsWith(`item-${TABLE_NAME}~`));
    const description = descriptionSchema.safeParse(await database.get(`table~${TABLE_NAME}`)).data;
    // That release gave this file's change time as the table's, so the same table keeps its identity and a copy does not.
    const placed = statSync(join(path, 'PLACED'), { throwIfNoEntry: false });
    const { arn, createdAt } = emptyContents().identity;
    return use({
      identity: { arn: description?.TableArn ?? arn, createdAt: Math.floor(placed?.ctimeMs ?? createdAt) },
      rows: items.map(([, item]) => rowOf(parseItem(item))),
    });
  } finally {
    await database.close();
  }
}
