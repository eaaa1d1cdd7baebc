import { DAY } from '../../shared/domain/duration.ts';
import { type Machine, withRemoval } from '../../shared/domain/machine.ts';
import { machineNameSchema, parseMachineName } from '../../shared/domain/names.ts';
import { type Pool, withDecisions, withRemovalOrder, withSettings } from '../../shared/domain/pool.ts';
import { checkSize } from '../../shared/domain/pool-spec.ts';
import { vmKeysOf } from '../../shared/remote/cloud.ts';
import type { Workbench } from '../../shared/remote/remotes.ts';
import type { Shelf } from '../../shared/store/machines.ts';
import type { Stored } from '../../shared/store/records.ts';
import { fromToken, toToken } from './paging.ts';
import { announce, changePool, requirePool } from './pool-access.ts';
import { ProblemError } from './problem.ts';
import type { Operation } from './request.ts';
import { machineView, specOf, timestamp } from './views.ts';

const MACHINES_PER_PAGE = 1000;

export const listMachines: Operation<'listMachines'> = async (bench, { pool: name, query }) => {
  const pool = await requirePool(bench, name);
  const vmKey = await vmKeysOf((await specOf(bench, pool)).template.provider);
  const { providerId, deleted = false } = query;
  const isWanted = (machine: Machine): boolean =>
    isShown(machine, deleted) &&
    (providerId === undefined || (vmKey(providerId) !== undefined && vmKey(providerId) === vmKey(machine.providerId)));

  // Pages are read until one has something to show, so that a caller who takes only the first is not misled.
  const shelves: Shelf[] = deleted ? ['current', 'archive'] : ['current'];
  const machines: Machine[] = [];
  let position = fromToken(query.nextToken) ?? '0:';
  do {
    const [index = '', after] = position.split(':');
    const shelf = shelves[Number(index)];
    if (!shelf) throw new ProblemError(400, 'nextToken: belongs to another list');
    const page = await bench.store.machines.page(pool.id, shelf, { after, limit: MACHINES_PER_PAGE });
    machines.push(...page.items.filter(isWanted));
    position = page.next ? `${index}:${page.next}` : shelves[Number(index) + 1] ? `${Number(index) + 1}:` : '';
  } while (position && machines.length < MACHINES_PER_PAGE);

  const items = withRemovalsOf(pool, machines).map((machine) => machineView(bench.platform, pool, machine));
  return { body: { items, nextToken: toToken(position || undefined) } };
};

export const getMachine: Operation<'getMachine'> = async (bench, request) => {
  const pool = await requirePool(bench, request.pool);
  const machine = await requireMachine(bench, pool, request.machine, request.query.deleted ?? false);
  const view = machineView(bench.platform, pool, withRemovalsOf(pool, [machine])[0] ?? machine);
  const tail = machine.consoleReadAt ? await bench.store.consoleTails.get(machine.name) : undefined;
  const consoleTail = tail && { readAt: timestamp(tail.readAt), lines: tail.lines, error: tail.error };
  return { body: { ...view, consoleTail } };
};

export const deleteMachine: Operation<'deleteMachine'> = async (bench, request) => {
  const { force, shrink } = request.query;
  const { pool, changed } = await changePool(bench, request, async (current) => {
    // The machine is read after the pool, so an earlier shrink shows in one of the two.
    const record = await requireMachine(bench, current, request.machine, true);
    const [machine = record] = withRemovalsOf(current, [record]);
    const shrinks = shrink && !current.deletion && isStillCounted(machine);
    const removal = { reason: 'requested', force: force || undefined, shrink: shrinks || undefined } as const;
    if (withRemoval(machine, removal) === machine) return current;

    const ordered = withRemovalOrder(current, machine.ordinal, removal);
    if (!shrinks) return ordered;
    const replicas = current.settings.replicas - 1;
    checkSize(current.settings, replicas);
    return withSettings(ordered, { ...current.settings, replicas }, Date.now());
  });

  const { machine } = request;
  const message = `Removing ${machine} on request${shrink ? `; replicas is ${pool.settings.replicas}` : ''}.`;
  await announce(bench, pool, changed ? { type: 'Removing', machine, message } : undefined);
  return getMachine(bench, { ...request, query: { deleted: true } });
};

export const markMachine: Operation<'markMachine'> = async (bench, request) => {
  const pool = await requirePool(bench, request.pool);
  const read = await requireMachine(bench, pool, request.machine, false);
  const { scaleDown: mark } = request.body;
  const scaleDown = mark === 'default' ? undefined : mark;

  const machine = await bench.store.machines.modify(read, (current) => {
    if (withRemovalsOf(pool, [current])[0]?.removal)
      throw new ProblemError(409, `${current.name} is already being removed.`);
    return current.scaleDown === scaleDown ? current : { ...current, scaleDown };
  });
  await announce(bench, pool, {
    type: 'Marked',
    machine: read.name,
    message: `${read.name} is marked "${mark}" for scale-down.`,
  });
  return { body: machineView(bench.platform, pool, machine ?? read) };
};

export async function requireMachine(
  { store }: Workbench,
  pool: Pool,
  name: string,
  deleted: boolean,
): Promise<Stored<Machine>> {
  const isOfPool = machineNameSchema.safeParse(name).success && parseMachineName(name).poolId === pool.id;
  const machine = isOfPool ? await store.machines.getFromAnyShelf(name) : undefined;
  if (machine && isShown(machine, deleted)) return machine;
  throw new ProblemError(404, `Pool "${pool.settings.name}" has no machine "${name}"${machine ? ' any more' : ''}.`);
}

function isShown({ deletedAt }: Machine, deleted: boolean): boolean {
  return !deletedAt || (deleted && Date.now() - deletedAt < DAY);
}

/** Whether `replicas` still includes the machine or its replacement. */
function isStillCounted({ deletedAt, removal }: Machine): boolean {
  return !deletedAt && !removal?.shrink && !removal?.keepUntil && removal?.reason !== 'scale-down';
}

function withRemovalsOf(pool: Pool, machines: readonly Machine[]): Machine[] {
  return withDecisions({ ...pool, addition: undefined }, machines);
}
