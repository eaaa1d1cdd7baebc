import * as z from 'zod';
import { type Blueprint, blueprintSchema, type Draft } from '../domain/blueprint.ts';
import { HOUR } from '../domain/duration.ts';
import { Memory } from '../http/memory.ts';
import { randomId } from './ids.ts';
import { type Listing, Records, UnreadableRecordError } from './records.ts';
import type { Key, Table } from './table.ts';

const OWNERS = 'owners';
const ownerSchema = z.object({ poolId: z.string(), since: z.number() });
export type BlueprintOwner = z.infer<typeof ownerSchema>;

/**
 * A pool's first blueprint is stored before the pool is, and the pool may then never be. So each pool id is first put on
 * a list of owners, from which sweeps can find the blueprints of a pool that does not exist.
 */
export class BlueprintStore {
  readonly #records: Records<Blueprint>;
  readonly #owners: Records<BlueprintOwner>;
  readonly #memory = new Memory();

  constructor(table: Table) {
    this.#records = new Records(table, blueprintSchema, 'blueprint');
    this.#owners = new Records(table, ownerSchema, 'blueprintOwner');
  }

  get(poolId: string, id: string): Promise<Blueprint> {
    const load = async (): Promise<Blueprint> => {
      const blueprint = await this.#records.get(keyOf(poolId, id));
      if (!blueprint) throw new UnreadableRecordError(keyOf(poolId, id), new Error('it is missing'));
      return blueprint;
    };
    return this.#memory.recall(`${poolId}/${id}`, load, () => HOUR);
  }

  all(poolId: string): Promise<Listing<Blueprint>> {
    return this.#records.all(keyOf(poolId, '').pk);
  }

  /** Stores it under a new id, which it returns. */
  async add(poolId: string, draft: Draft): Promise<string> {
    const id = randomId(8);
    await this.#records.insert(keyOf(poolId, id), { ...draft, id, addedAt: Date.now() });
    return id;
  }

  async remove(poolId: string, id: string): Promise<void> {
    await this.#records.remove(keyOf(poolId, id));
  }

  async addOwner(poolId: string): Promise<void> {
    await this.#owners.insert(ownerKey(poolId), { poolId, since: Date.now() });
  }

  owner(poolId: string): Promise<BlueprintOwner | undefined> {
    return this.#owners.get(ownerKey(poolId));
  }

  async owners(): Promise<BlueprintOwner[]> {
    return (await this.#owners.all(OWNERS)).items;
  }

  /** The owner goes last, so that a crash leaves the rest to be found again. */
  async removeAll(poolId: string): Promise<void> {
    const { items, unreadable } = await this.all(poolId);
    for (const id of [...items.map((it) => it.id), ...unreadable.map(({ key }) => key.sk)])
      await this.remove(poolId, id);
    await this.#owners.remove(ownerKey(poolId));
  }
}

function keyOf(poolId: string, id: string): Key {
  return { pk: `blueprints#${poolId}`, sk: id };
}

function ownerKey(poolId: string): Key {
  return { pk: OWNERS, sk: poolId };
}
