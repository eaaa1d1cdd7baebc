// What must have happened before a VM is deleted, and which pods may be evicted on the way.
import type { LedgerNode, LedgerPod } from '../../../local/simulators/kubernetes/ledger.ts';
import { durationMs, MINUTE, SECOND } from '../../../shared/domain/duration.ts';
import type { MachineHistory } from './histories.ts';
import { MAX_SKEW_MS } from './invariants.ts';
import type { Referee } from './referee.ts';
import { requireRemoved } from './resources.ts';

/** A drain gives up on a node that has not been Ready for this long. The API rounds its times to a second. */
const KUBELET_PATIENCE_MS = 5 * MINUTE - MAX_SKEW_MS - SECOND;
const VOLUME_PATIENCE_MS = 2 * MINUTE - MAX_SKEW_MS;
/** In the order of their eviction. */
const PRIORITY_CLASSES = [undefined, 'system-cluster-critical', 'system-node-critical'];

export function judgeVmDeletion(referee: Referee, machine: MachineHistory): void {
  const { name, pool, removal, node } = machine;
  requireRemoved(referee, name, 'VM was deleted');
  if (!removal) return;

  referee.require('failed VMs are kept', !machine.mustStillBeKept, `${name} went before its time`);
  const isPromised = pool.hasPromisedVms && removal.reason === 'pool-deleted' && machine.isServing;
  referee.require('kept VMs are left alone', !isPromised, `the VM of ${name} was deleted`);

  if (!node || node.deletedAt !== undefined || maySkipDrain(machine, removal.at)) return;
  const isOverdue = drainLeftMs(machine) <= MAX_SKEW_MS;
  if (!isOverdue) judgeDrain(referee, machine, node);
  if (!isOverdue || knewOfCordon(referee, machine)) judgeDeregistration(referee, machine, node);
}

export function judgeEviction(referee: Referee, pod: LedgerPod): void {
  const node = referee.world.cluster.ledger.node(pod.node ?? '');
  referee.require('only drains evict', node?.cordoned, `${pod.name} was evicted from ${pod.node}, which takes pods`);
  referee.require('only drains evict', !staysOnNode(pod), `${pod.name} was evicted, and belongs to a ${pod.owner}`);

  const machine = referee.machineOfNode(pod.node);
  if (!node || !machine || mayEvictEarly(referee, machine, pod)) return;
  const turnOf = ({ priorityClass }: LedgerPod) => PRIORITY_CLASSES.indexOf(priorityClass);
  const user = awaitedPods(referee, node).find((it) => it.deletedAt === undefined && turnOf(it) < turnOf(pod));
  referee.require('critical pods go last', !user, `${pod.name} was evicted while ${user?.name} ran`);
}

function maySkipDrain({ allDeletionRequests, isBroken }: MachineHistory, removedAt: number): boolean {
  const wasDead = isBroken
    .spells(Boolean)
    .some(({ from, to }) => to >= removedAt && Math.min(to, Date.now()) - from >= KUBELET_PATIENCE_MS);
  return wasDead || allDeletionRequests.some(({ force }) => force);
}

/** At least this much is left, since a drain starts no sooner than its machine's removal. */
function drainLeftMs({ pool, removal }: MachineHistory): number {
  return durationMs(pool.spec.timeouts.drain) - pool.unpausedMsSince(removal?.at ?? Date.now());
}

/** A blocked drain gives later pods their grace period before its deadline, and may be two looks early with that. */
function mayEvictEarly(referee: Referee, machine: MachineHistory, pod: LedgerPod): boolean {
  const { evictions } = referee.world.cluster.ledger;
  const wasBlocked = evictions.some(({ node, refusedBy }) => node === pod.node && refusedBy.length > 0);
  const lookMs = 4 * SECOND + (Date.now() - (machine.removal?.at ?? 0)) / 8;
  return wasBlocked && drainLeftMs(machine) <= pod.graceSeconds * SECOND + 2 * lookMs + MAX_SKEW_MS;
}

function judgeDrain(referee: Referee, { name, removal }: MachineHistory, node: LedgerNode): void {
  const wasInService = (node.untaintedAt ?? Infinity) < (removal?.at ?? 0);
  referee.require('drained first', node.cordoned || !wasInService, `${name} went with no cordon`);

  const leavers = awaitedPods(referee, node);
  const running = leavers.find(({ deletedAt }) => deletedAt === undefined);
  referee.require('drained first', !running, `${name} went with the pod ${running?.name}`);
  const detachMs = Math.min(referee.world.cluster.settings.detachSeconds * SECOND, VOLUME_PATIENCE_MS);
  const attached = leavers.find(({ volume, deletedAt = 0 }) => volume && Date.now() < deletedAt + detachMs);
  referee.require('drained first', !attached, `${name} went with the volume ${attached?.volume}`);
}

function judgeDeregistration(referee: Referee, { name, pool }: MachineHistory, { cordonedAt }: LedgerNode): void {
  const waitedMs = Date.now() - (cordonedAt ?? -Infinity);
  const dueMs = durationMs(pool.spec.timeouts.deregistration) - MAX_SKEW_MS;
  referee.require('load balancers get their time', waitedMs >= dueMs, `${name} went ${waitedMs} ms after its cordon`);
}

/** A drain that reaches its deadline cannot wait on a cordon whose reply was lost, or whose handler died. */
function knewOfCordon({ world }: Referee, { name }: MachineHistory): boolean {
  const calls = world.calls.filter((call) => call.machine === name && call.function === 'drain');
  return calls.some(({ role, status }) => role === 'listPods' && status) && !calls.some(({ fault }) => fault);
}

/** Every pod that has been on the node and must be waited for. A replacement that got past the cordon need not be. */
function awaitedPods({ world }: Referee, { name, cordonedAt = Infinity }: LedgerNode): LedgerPod[] {
  const isLatecomer = ({ owner, createdAt, evictedAt }: LedgerPod) =>
    owner && (createdAt > cordonedAt || (evictedAt && createdAt > cordonedAt - MAX_SKEW_MS));
  const pods = world.cluster.ledger.podsEverCreated.filter((pod) => pod.node === name && !staysOnNode(pod));
  // One that came back in the very instant of the cordon is told from the pod that it replaces by their order.
  const isReplacement = (pod: LedgerPod) => pod.toleratesAll && pods.find(({ app }) => app === pod.app) !== pod;
  return pods.filter((pod) => !isLatecomer(pod) && !isReplacement(pod));
}

function staysOnNode({ owner }: LedgerPod): boolean {
  return owner === 'DaemonSet' || owner === 'Node';
}
