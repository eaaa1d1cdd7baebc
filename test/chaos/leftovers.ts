import { isReady } from '../../local/simulators/kubernetes/ledger.ts';
import type { World } from '../support/world.ts';
import type { Referee } from './referee.ts';
import type { StoredState } from './stored-state.ts';

type Trial = { readonly world: World; readonly stored: StoredState; readonly referee: Referee };

/** How the ledgers differ from a pool at rest: one running VM for each declared machine, and its Ready node. */
export function shortfallsOf({ world, stored, referee }: Trial): string[] {
  const pool = stored.live;
  if (!pool) return [];
  if (pool.deletion) return [`pool ${pool.id} is still being deleted`];

  const vms = world.cloud.ledger.vms.filter((vm) => !referee.foreign.has(vm) && !vm.planted);
  const wanted = vms.filter(({ name }) => !stored.machines.get(name)?.deletedAt);
  const isInService = ({ id, name, state, initializedAt }: (typeof vms)[number]) => {
    const node = world.cluster.ledger.nodes.find(({ vmId }) => vmId === id);
    const hasJoined = !pool.settings.cluster || (node?.untaintedAt && isReady(node) && !node.cordoned);
    const machine = stored.machines.get(name);
    return state === 'running' && initializedAt && hasJoined && machine?.lineage === pool.revision.lineage;
  };
  const machines = [...stored.machines.values()].filter(({ deletedAt }) => !deletedAt);
  const { replicas } = pool.settings;
  return [
    ...wanted.filter((vm) => !isInService(vm)).map(({ name, state }) => `${name} is ${state}, and not in service`),
    ...machines
      .filter(({ runningAt, removal }) => !runningAt || removal)
      .map(
        ({ name, timeline, progress, lastError }) =>
          `${name} is ${timeline.at(-1)?.[0]}: ${progress}, ${lastError?.message}`,
      ),
    ...(wanted.length === replicas && machines.length === replicas
      ? []
      : [`${machines.length} machines have ${wanted.length} VMs, and ${replicas} are declared`]),
  ];
}

/** All that exists and belongs to no live machine. */
export async function leftoversOf({ world, stored, referee }: Trial): Promise<string[]> {
  const live = [...stored.machines.values()].filter(({ deletedAt }) => !deletedAt);
  const isOfLiveMachine = (name: string) => live.some((machine) => new RegExp(`${machine.name}(?!\\d)`).test(name));
  const ours = <Entry extends Parameters<typeof referee.foreign.has>[0]>(entries: Entry[]) =>
    entries.filter((entry) => !referee.foreign.has(entry));

  const resources = ours(world.cloud.ledger.resources).filter(({ kind }) => kind !== 'group' || !stored.live);
  const labels = resources.map(({ kind, name }) => `${kind} ${name}`);
  const liveVmIds = new Set(world.cloud.ledger.vms.map(({ id }) => id));
  const rows = await world.table.items();
  const claims = rows.filter(
    ({ pk, expiresAt = Infinity }) => pk.startsWith('claims#') && Number(expiresAt) > Date.now(),
  );

  return [
    ...labels.filter((label) => !label.startsWith('group ') && !isOfLiveMachine(label)),
    ...labels.filter((label) => label.startsWith('group ') && !stored.live),
    ...labels
      .filter((label, index) => !label.startsWith('disk ') && labels.indexOf(label) < index)
      .map((label) => `a second ${label}`),
    ...ours(world.cluster.ledger.nodes).flatMap(({ name, vmId = '' }) => (liveVmIds.has(vmId) ? [] : `Node ${name}`)),
    ...ours(world.cluster.ledger.tokens).map(({ name, labels }) => `token ${name} ${JSON.stringify(labels)}`),
    ...claims
      .filter(({ sk, machine }) => !live.some(({ name, claim }) => name === machine && claim?.address === sk))
      .map(({ sk, machine }) => `the claim of ${machine} on ${sk}`),
    ...live
      .filter(({ name, claim }) => claim && !claims.some(({ sk, machine }) => sk === claim.address && machine === name))
      .map(({ name }) => `${name} with an address that it has no claim on`),
    ...rows.filter(({ pk }) => pk === 'deleted-pools').map(({ sk }) => `the tombstone of ${sk}`),
    ...world.executions.running().map(({ name }) => `execution ${name}`),
  ];
}
