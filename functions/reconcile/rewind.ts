import pMap from 'p-map';
import { parseMachineName } from '../../shared/domain/names.ts';
import { isNewerThanTable, type MarkedVm } from '../../shared/domain/planner/rewind.ts';
import { type Pool, withObservedFault } from '../../shared/domain/pool.ts';
import { isMachineNameOf } from '../../shared/providers/ownership.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import { orUnreadable, type Stored, UnreadableRecordError } from '../../shared/store/records.ts';
import type { Store } from '../../shared/store/store.ts';
import { type Inventory, takeInventory } from './inventory.ts';
import { resolveRevision } from './resolve-revision.ts';
import { followTableState, withTableState } from './restore.ts';
import { readMachines, type Snapshot } from './snapshot.ts';

const READ_CONCURRENCY = 10;
const THROTTLED_RETRY_SECONDS = 5;

type NamedVm = MarkedVm & { readonly name: string };

/** Marks the table as restored if a listed VM is newer than it. Gives the pool as it is then, unless it has gone. */
export async function noticeRewind(
  { store, queues, platform }: InvocationContext,
  { pool, machines }: Snapshot,
  inventory: Inventory,
): Promise<Stored<Pool> | undefined> {
  const records = new Map(machines.map((machine) => [machine.name, machine]));
  const vms = markedVmsOf(pool, inventory);
  const suspects = vms.filter((vm) => isNewerThanTable(vm, pool, records.get(vm.name)));
  if (suspects.length === 0) return pool;

  // The snapshot is older than the list, so any machine that was launched in between is a suspect.
  const fresh = await store.pools.get(pool.id);
  if (!fresh) return undefined;
  const verdicts = await pMap(suspects, (vm) => isStillNewer(store, fresh, vm), { concurrency: READ_CONCURRENCY });
  const witness = suspects[verdicts.indexOf(true)];
  if (!witness) return pool;

  await store.installation.markRewound(fresh.table);
  const state = await store.installation.state();
  const lastOrdinal = vms.reduce((last, { ordinal }) => Math.max(last, ordinal), 0);
  const marked = await store.pools.modify(fresh, (current) => {
    const followed = withTableState(current, state, Date.now());
    // After a second return to one snapshot, the usual gap can end among the names that followed the first.
    return lastOrdinal < followed.nextOrdinal ? followed : { ...followed, nextOrdinal: lastOrdinal + 1 };
  });
  platform.telemetry.log('warn', `The table has gone back in time: VM ${witness.name} is newer`, { pool: pool.id });
  await queues.sweep();
  return marked;
}

/** A pool that was on disk at the start may come from a snapshot. One that is deleted by force, or unused, need not care. */
export function needsFirstLook({ platform }: InvocationContext, { id, deletion, nextOrdinal }: Pool): boolean {
  const isExempt = deletion !== undefined && (deletion.force || nextOrdinal === 1);
  return !isExempt && (platform.poolsFromDisk?.has(id) ?? false);
}

/** Holds the pool against its cloud. Undefined while that cannot be done, and until then the pool must do nothing. */
export async function takeFirstLook(
  context: InvocationContext,
  read: Stored<Pool>,
): Promise<{ pool: Stored<Pool>; inventory: Inventory } | undefined> {
  const { store, queues, remotes, platform } = context;
  const followed = await followTableState(store, (await resolveRevision(context, read)) ?? read);
  if (!followed) {
    await queues.wake(read.id, 1);
    return undefined;
  }

  const snapshot = { pool: followed, ...(await readMachines(store, followed)) };
  const inventory = await takeInventory(context, snapshot);
  if (inventory.error) {
    const { kind, message } = remotes.faultOf(inventory.error);
    const fault = {
      kind,
      message: `The pool waits, as its VMs have not been listed since Poolwright started: ${message}`,
    };
    await store.pools.modify(followed, (current) => withObservedFault(current, 'CloudUnreachable', fault));
    if (kind === 'Throttled') await queues.wake(read.id, THROTTLED_RETRY_SECONDS);
    return undefined;
  }

  const pool = await noticeRewind(context, snapshot, inventory);
  // A template that is not resolved yet gives nothing to list, and adds no machine either.
  if (inventory.items.length > 0 || followed.revision.isResolved) platform.poolsFromDisk?.delete(read.id);
  return pool && { pool, inventory };
}

function markedVmsOf({ id }: Pool, { items }: Inventory): NamedVm[] {
  return items.flatMap(({ kind, marked, addedMark, machine: name }) =>
    kind === 'vm' && marked && addedMark !== undefined && isMachineNameOf(id, name)
      ? { name, ordinal: parseMachineName(name).ordinal, addedMark }
      : [],
  );
}

async function isStillNewer(store: Store, pool: Pool, vm: NamedVm): Promise<boolean> {
  const machine = await orUnreadable(store.machines.getEvenIfArchived(vm.name));
  return !(machine instanceof UnreadableRecordError) && isNewerThanTable(vm, pool, machine);
}
