import * as z from 'zod';
import { TABLE_KEYS } from '../../shared/domain/deployment.ts';
import { type Item, ValidationError } from '../dynamodb/attributes.ts';
import { type Change, OPERATIONS } from '../dynamodb/operations.ts';
import { type Key, type Row, Rows } from '../dynamodb/rows.ts';
import { ACCOUNT, type AwsCall, type AwsReply, REGION, refusal, success, unsupported } from './aws-wire.ts';

export const TABLE_NAME = 'poolwright';

/** What DescribeTable says. The store tells a restored table by a change in it. */
export const identitySchema = z.object({ arn: z.string(), createdAt: z.int() });
type Identity = z.infer<typeof identitySchema>;

export interface Contents {
  readonly identity: Identity;
  readonly rows: readonly Row[];
}

export interface Disk {
  write(change: Change): void;
  /** Resolves when every change so far to that item, partition or table is on disk. Rejects once a write has failed. */
  synced(subject: Partial<Key>): Promise<void>;
}

const NO_DISK: Disk = { write() {}, async synced() {} };

export function emptyContents(): Contents {
  const arn = `arn:aws:dynamodb:${REGION}:${ACCOUNT}:table/${TABLE_NAME}`;
  return { identity: { arn, createdAt: Date.now() }, rows: [] };
}

/** The installation's one table. It answers from memory, but never with anything that is not yet on disk. */
export class Table {
  readonly #rows = new Rows();
  readonly #identity: Identity;
  readonly #disk: Disk;

  constructor({ identity, rows }: Contents = emptyContents(), disk = NO_DISK) {
    this.#identity = identity;
    this.#disk = disk;
    for (const row of rows) this.#rows.set(row, row);
  }

  async serve(call: AwsCall): Promise<AwsReply> {
    const input = JSON.parse(call.body);
    if (input.TableName !== TABLE_NAME) return refusal('ResourceNotFoundException', 'Requested resource not found');
    if (call.operation === 'DescribeTable') return this.#describe();
    const operate = OPERATIONS.get(call.operation);
    if (!operate) return unsupported(call);

    try {
      const { body, subject, change } = operate(this.#rows, input);
      if (change) this.#apply(change);
      await this.#disk.synced(subject);
      return body
        ? { status: 200, body }
        : refusal('ConditionalCheckFailedException', 'The conditional request failed');
    } catch (error) {
      if (error instanceof ValidationError) return refusal(error.name, error.message);
      throw error;
    }
  }

  /** The table as it is at this instant. */
  async contents(): Promise<Contents> {
    const rows = this.#rows.all();
    await this.#disk.synced({});
    return { identity: this.#identity, rows };
  }

  /** Does what DynamoDB's time to live does. */
  async deleteExpired(): Promise<void> {
    const nowSeconds = Math.floor(Date.now() / 1000);
    for (const row of this.#rows.all()) {
      const item: Item = JSON.parse(row.json);
      const isExpired = Number(item[TABLE_KEYS.timeToLive]?.N) < nowSeconds;
      if (isExpired) this.#apply({ pk: row.pk, sk: row.sk, before: row, after: undefined });
    }
    await this.#disk.synced({});
  }

  #apply(change: Change): void {
    this.#rows.set(change, change.after);
    this.#disk.write(change);
  }

  #describe(): AwsReply {
    const { arn, createdAt } = this.#identity;
    return success({
      Table: { TableName: TABLE_NAME, TableStatus: 'ACTIVE', TableArn: arn, CreationDateTime: createdAt / 1000 },
    });
  }
}
