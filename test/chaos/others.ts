// What other people and programs in the account and the cluster do.
import type { LedgerVm } from '../../local/simulators/ledger.ts';
import type { Trial } from './trial.ts';

/** A VM with our marks that no record knows. */
export async function plantOrphan(trial: Trial, serial: number): Promise<LedgerVm | undefined> {
  const owner = await ownerOf(trial);
  return owner && trial.world.cloud.plantVm({ name: `${owner.poolId}-${9000 + serial}`, owner });
}

/** Things that look like ours: one with no marks, one with another installation's, and a Node. */
export async function plantStrangers(trial: Trial, serial: number): Promise<boolean> {
  const { cloud, cluster } = trial.world;
  const owner = await ownerOf(trial);
  if (!owner) return false;

  const known = cloud.ledger.everCreated.length;
  const nameAt = (base: number) => `${owner.poolId}-${base + serial}`;
  cloud.plantVm({ name: nameAt(7000) });
  cloud.plantVm({ name: nameAt(8000), owner: { ...owner, installation: 'someoneelses' } });
  cloud.plantPart({ name: nameAt(6000) });
  for (const entry of cloud.ledger.everCreated.slice(known)) trial.referee.foreign.add(entry);
  trial.referee.foreign.add(cluster.plantNode({ name: nameAt(7000) }));
  return true;
}

/** Another controller's taint, which keeps no pod off. */
export function taintNode({ world: { cluster }, referee }: Trial, name: string): void {
  const key = 'example.com/crowded';
  cluster.addTaint(name, { key, effect: 'PreferNoSchedule' });
  const node = cluster.ledger.node(name);
  if (node) referee.foreignTaints.set(node, key);
}

async function ownerOf({ world, referee }: Trial) {
  const { body } = await world.api<{ id: string }>('GET', '/v1/installation', { polling: true });
  const pool = referee.pool();
  if (!pool) return undefined;
  // A pool whose template was never resolved has no account to look in.
  const reply = await world.pools.get().catch(() => undefined);
  const isUnresolved = !reply || reply.status.conditions.some(({ type }) => type === 'TemplateUnresolved');
  return isUnresolved ? undefined : { installation: body.id, poolId: pool.id };
}
