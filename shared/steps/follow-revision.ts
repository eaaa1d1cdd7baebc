import { moveToBlueprint } from '../domain/machine/service.ts';
import { placementKey } from '../domain/template.ts';
import type { StepContext } from './context.ts';

/**
 * Moves a machine to its revision's newest blueprint, which may have a wider range or a fresher image.
 * Once a create may have been sent, the request is frozen.
 */
export async function followRevision(context: StepContext): Promise<void> {
  const { pool, machine, store } = context;
  const { lineage, blueprint: newest, isResolved } = pool.revision;
  if (!isResolved || lineage !== machine.lineage || newest === machine.blueprint) return;

  const key = placementKey(machine.placement);
  const [before, after] = await Promise.all([context.blueprint(), store.blueprints.get(pool.id, newest)]);
  const isSamePlace =
    after.account === before.account && after.variants[key]?.network === before.variants[key]?.network;
  if (!after.variants[key] || !isSamePlace) return;
  await context.commit((current) => moveToBlueprint(current, newest));
}
