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

export function judgeVmDeletion(referee: Referee, machine: MachineHistory): void {
  const { name, pool, removal, node } = machine;
  requireRemoved(referee, name, 'VM was deleted');
  if (!removal) return;

  referee.require('failed VMs are kept', !machine.mustStillBeKept, `${name} went before its time`);
  const isPromised = pool.hasPromisedVms && removal.reason === 'pool-deleted' && machine.isServing;
  referee.require('kept VMs are left alone', !isPromised, `the VM of ${name} was deleted`);

  if (node && node.deletedAt === undefined && !maySkipDrain(machine, removal.at)) judgeDrain(referee, machine, node);
}

export function judgeEviction(referee: Referee, pod: LedgerPod): void {
  const node = referee.world.cluster.ledger.node(pod.node ?? '');
  referee.require('only drains evict', node?.cordoned, `${pod.name} was evicted from ${pod.node}, which takes pods`);
  referee.require('only drains evict', !staysOnNode(pod), `${pod.name} was evicted, and belongs to a ${pod.owner}`);
}

function maySkipDrain({ pool, allDeletionRequests, isBroken }: MachineHistory, removedAt: number): boolean {
  const isOverdue = pool.unpausedMsSince(removedAt) >= durationMs(pool.spec.timeouts.drain) - MAX_SKEW_MS;
  const wasDead = isBroken
    .spells(Boolean)
    .some(({ from, to }) => to >= removedAt && Math.min(to, Date.now()) - from >= KUBELET_PATIENCE_MS);
  return isOverdue || wasDead || allDeletionRequests.some(({ force }) => force);
}

function judgeDrain(referee: Referee, { name, removal }: MachineHistory, node: LedgerNode): void {
  const { ledger, settings } = referee.world.cluster;
  const wasInService = (node.untaintedAt ?? Infinity) < (removal?.at ?? 0);
  referee.require('drained first', node.cordoned || !wasInService, `${name} went with no cordon`);

  const leavers = ledger.podsEverCreated.filter((pod) => pod.node === node.name && !staysOnNode(pod));
  const running = leavers.find(({ deletedAt }) => deletedAt === undefined);
  referee.require('drained first', !running, `${name} went with the pod ${running?.name}`);
  const detachMs = Math.min(settings.detachSeconds * SECOND, VOLUME_PATIENCE_MS);
  const attached = leavers.find(({ volume, deletedAt = 0 }) => volume && Date.now() < deletedAt + detachMs);
  referee.require('drained first', !attached, `${name} went with the volume ${attached?.volume}`);
}

function staysOnNode({ owner }: LedgerPod): boolean {
  return owner === 'DaemonSet' || owner === 'Node';
}
