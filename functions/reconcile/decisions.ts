import pMap from 'p-map';
import { changedFields } from '../../shared/domain/changes.ts';
import { type Machine, summaryOf, withRemoval } from '../../shared/domain/machine.ts';
import { machinesOf, type Pool, type RemovalOrder } from '../../shared/domain/pool.ts';
import { placementKey } from '../../shared/domain/template.ts';
import { STARTS_PER_SECOND } from '../../shared/platform/queues.ts';
import type { Workbench } from '../../shared/remote/remotes.ts';
import type { Stored } from '../../shared/store/records.ts';
import { WRITE_CONCURRENCY } from '../../shared/store/store.ts';

/** The first machines of a large plan start while the rest are still being written. */
const CHUNK_SIZE = 50;

/** Writes the pool's decisions to its machines and enqueues those. Doing so twice, or late, changes nothing. */
export async function carryOut(
  { store, queues }: Workbench,
  pool: Pool,
  records: readonly Stored<Machine>[],
): Promise<Stored<Machine>[]> {
  const machines = new Map(records.map((machine) => [machine.ordinal, machine]));

  const writeAll = async <Item>(
    items: Item[],
    write: (item: Item) => Promise<Stored<Machine> | undefined>,
  ): Promise<void> => {
    for (let start = 0; start < items.length; start += CHUNK_SIZE) {
      const results = await pMap(items.slice(start, start + CHUNK_SIZE), write, { concurrency: WRITE_CONCURRENCY });
      const written = results.filter((machine) => machine !== undefined);
      const withNewRun = written.filter(({ ordinal, run }) => machines.get(ordinal)?.run !== run);
      for (const machine of written) machines.set(machine.ordinal, machine);
      await queues.enqueueMachines(withNewRun, start / STARTS_PER_SECOND);
    }
  };

  if (pool.addition) {
    const { variants, template } = await store.blueprints.get(pool.id, pool.addition.revision.blueprint);
    const missing = machinesOf(pool.id, pool.addition).filter(({ ordinal }) => !machines.has(ordinal));
    await writeAll(missing, async (machine) => {
      const needsAddress = variants[placementKey(machine.placement)]?.network !== undefined;
      const inserted = await store.machines.insert({
        ...machine,
        needsAddress,
        summary: { ...summaryOf(machine), cloud: template.provider },
        entry: needsAddress ? 'reserve-ip' : 'create',
      });
      return inserted ?? store.machines.get(machine.name);
    });
  }
  for (const { ordinals, removal } of pool.removals) {
    const targets = ordinals.flatMap((ordinal) => machines.get(ordinal) ?? []);
    await writeAll(targets, (machine) => store.machines.modify(machine, (current) => withRemoval(current, removal)));
  }
  return [...machines.values()];
}

/** Drops what has been carried out, and keeps whatever others have decided since. */
export function withoutDecisionsOf(done: Pool, current: Pool): Pool {
  const isDone = (order: RemovalOrder): boolean =>
    done.removals.some((known) => changedFields(known, order).length === 0);
  const removals = current.removals.filter((order) => !isDone(order));
  const addition = current.addition?.firstOrdinal === done.addition?.firstOrdinal ? undefined : current.addition;
  const isSame = addition === current.addition && removals.length === current.removals.length;
  return isSame ? current : { ...current, addition, removals };
}
