import { withoutLastLook } from '../../shared/domain/drain.ts';
import { SECOND } from '../../shared/domain/duration.ts';
import { RemoteError } from '../../shared/domain/errors.ts';
import { drainLossEvent, type NewEvent, poolwright, recordEvent } from '../../shared/domain/events.ts';
import { type Sighting, sightingKey } from '../../shared/domain/planner/orphans.ts';
import { refOf } from '../../shared/domain/vm.ts';
import type { InvocationContext } from '../../shared/remote/remotes.ts';
import type { Sightings } from '../../shared/store/sightings.ts';
import { orRemoteError } from './or-remote-error.ts';
import { drainOrphan, type Orphan, stopDraining } from './orphan-nodes.ts';
import type { Snapshot } from './snapshot.ts';

interface Outcome {
  readonly sighting: Sighting;
  readonly events: readonly NewEvent[];
}

type Stage = (orphan: Orphan, known: Sighting) => Promise<Outcome> | undefined;

/**
 * Drains and deletes the orphans that are due. Every sweep that still sees one goes on. The end of a drain is stored
 * before the delete is sent, because afterwards nothing else would say that the Node must go too.
 */
export async function collectOrphans(
  context: InvocationContext,
  snapshot: Snapshot,
  { orphans, due }: { orphans: readonly Orphan[]; due: readonly Orphan[] },
  record: Sightings,
): Promise<Sightings> {
  const take = async (before: Sightings, stage: Stage): Promise<Sightings | undefined> => {
    let next = before;
    for (const orphan of orphans) {
      const known = next.sightings.find((it) => sightingKey(it) === sightingKey(orphan));
      const outcome = known && (await stage(orphan, known));
      if (!outcome) continue;
      next = { ...next, sightings: next.sightings.map((it) => (it === known ? outcome.sighting : it)) };
      for (const event of outcome.events) next = recordEvent(next, event, poolwright('sweep'), Date.now());
    }
    return next === before ? before : context.store.sightings.set(snapshot.pool.id, before, next);
  };

  const drained = await take(record, (orphan, known) => {
    const isBackInService = (known.drain || known.node) && orphan.sparedFor === 'BacksReadyNode';
    if (isBackInService) return spare(context, snapshot, orphan, known);
    return known.drain && due.includes(orphan) ? drain(context, snapshot, orphan, known) : undefined;
  });
  if (!drained) return record;
  const deleted = await take(drained, (orphan, known) =>
    due.includes(orphan) && !known.drain ? collect(context, orphan, known) : undefined,
  );
  return deleted ?? drained;
}

async function spare(
  context: InvocationContext,
  snapshot: Snapshot,
  orphan: Orphan,
  known: Sighting,
): Promise<Outcome> {
  const isUndone = await stopDraining(context, snapshot, orphan);
  return { sighting: isUndone ? { ...known, drain: undefined, node: undefined } : known, events: [] };
}

async function drain(
  context: InvocationContext,
  snapshot: Snapshot,
  orphan: Orphan,
  known: Sighting,
): Promise<Outcome> {
  const look = await drainOrphan(context, snapshot, orphan, known.drain);
  if (look instanceof RemoteError)
    return { sighting: { ...known, drain: known.drain && withoutLastLook(known.drain) }, events: [] };
  if (look.state === 'waiting') return { sighting: { ...known, drain: look.drain }, events: [] };

  const loss = look.loss && { ...look.loss, cause: context.remotes.redactor.redact(look.loss.cause) };
  const node = orphan.node && { name: orphan.node.name, uid: orphan.node.uid };
  return { sighting: { ...known, drain: undefined, node }, events: loss ? [drainLossEvent(orphan.machine, loss)] : [] };
}

async function collect(context: InvocationContext, orphan: Orphan, known: Sighting): Promise<Outcome> {
  const events: NewEvent[] = [];
  const result = await orRemoteError(startDeleting(context, orphan));
  const outcome = result instanceof RemoteError ? 'stuck' : 'deleting';
  if (outcome !== known.outcome && result instanceof RemoteError) {
    events.push({ type: 'OrphanStuck', data: { ...refOf(orphan), fault: context.remotes.faultOf(result) } });
  } else if (outcome !== known.outcome) {
    events.push({ type: 'OrphanCollected', data: refOf(orphan) });
    context.platform.telemetry.metric('OrphansCollected', 1);
  }
  return { sighting: { ...known, outcome }, events };
}

/** A sweep cannot wait for its turn in the call budget. Its few deletes go at once, and are charged all the same. */
async function startDeleting({ store }: InvocationContext, orphan: Orphan): Promise<void> {
  const { cloud, scope } = orphan.source;
  await cloud.spend(['collect'], 30 * SECOND);
  await cloud.driver.collect(scope, orphan);
  if (orphan.vm) await store.machines.forgetVm(orphan.vm);
}
