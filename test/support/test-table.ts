import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument, paginateScan } from '@aws-sdk/lib-dynamodb';
import { type AwsCall, clientSettingsFor } from '../../local/runtime/aws-wire.ts';
import { Table, TABLE_NAME as TableName } from '../../local/runtime/table.ts';
import type { Lambdas } from './lambdas.ts';
import type { VirtualTime } from './virtual-time.ts';

/** As stored, in plain JavaScript values. */
export type Item = { pk: string; sk: string } & Record<string, unknown>;

/** The table, and a way to it behind the handlers' backs, which takes no time and leaves no trace in `calls`. */
export async function openTestTable(time: VirtualTime, lambdas: Lambdas) {
  let table = new Table();
  let writes = 0;
  const serve = (call: AwsCall) => {
    if (/^(Put|Update|Delete)Item$/.test(call.operation)) writes++;
    return table.serve(call);
  };
  const client = DynamoDBDocument.from(new DynamoDBClient({ ...clientSettingsFor(serve), cacheMiddleware: false }));

  async function items(): Promise<Item[]> {
    const pages = [];
    for await (const page of paginateScan({ client }, { TableName })) pages.push(page.Items ?? []);
    return pages.flat() as Item[];
  }

  async function put(item: Item): Promise<void> {
    await client.put({ TableName, Item: item });
  }

  return {
    service: { serve, deleteExpired: () => table.deleteExpired() },
    access: {
      items,
      put,
      async delete({ pk, sk }: Item): Promise<void> {
        await client.delete({ TableName, Key: { pk, sk } });
      },
      /** Moves to a new table, with its own id and creation time, that holds `backup`: by default, what is there now. */
      async restore(backup?: readonly Item[]): Promise<void> {
        // Two tables made in one instant would have one creation time.
        await time.advance(0.001);
        const contents = backup ?? (await items());
        table = new Table();
        for (const item of contents) await put(item);
        lambdas.recycle();
      },
      /** Puts `snapshot` in place of all that this very table holds, so that nothing about the table itself changes. */
      async rewind(snapshot: readonly Item[]): Promise<void> {
        for (const { pk, sk } of await items()) await client.delete({ TableName, Key: { pk, sk } });
        for (const item of snapshot) await put(item);
        lambdas.recycle();
      },
      /** Writes tried so far. While it stands still, nothing stored has changed. */
      writes: () => writes,
    },
  };
}
