import { durationMs } from '../duration.ts';
import type { Machine } from '../machine/record.ts';
import { isAvailable, isInService, isProvisioning, openIntentOf, removalOf, unhealthyOf } from '../machine/state.ts';
import { isUnreachable } from '../pool.ts';
import type { Removal } from '../removal.ts';
import { activeIn, type Fleet, isProtected, isRepairPaused, neededSize, rolloutLimits } from './fleet.ts';
import { holdOn } from './holds.ts';

// The disruption policy. Rules only propose removals; whether a machine may go is decided here and nowhere else.

/** Which gates a removal must pass, in order, by the reason for which a rule proposed it. */
const POLICY = {
  'pool-deleted': [notHeld],
  requested: [notHeld],
  interrupted: [notHeld],
  'inspection-over': [notHeld],
  failed: [notHeld],
  refused: [notHeld, noCreateInFlight],
  'vm-gone': [notHeld, reachable],
  unhealthy: [notHeld, reachable, healthTimeoutPassed, templateResolved, withinMaxUnhealthy, withinMaxConcurrent],
  'scale-down': [notHeld, notProtected],
  'outdated-unfinished': [notHeld, templateResolved],
  outdated: [notHeld, withinMaxUnavailable],
} satisfies Record<string, readonly Gate[]>;

export type Reason = keyof typeof POLICY;

export interface Proposal {
  readonly machine: Machine;
  readonly reason: Reason;
  /** What the machine's record gets if the proposal is admitted. */
  readonly removal: Removal;
}

export interface Block {
  readonly gate: string;
  readonly message: string;
  /** When time alone will lift it. Without this, only a change to the pool or its machines does. */
  readonly lookAgainAt?: number | undefined;
}

export type Verdict = Proposal & { readonly block: Block | undefined };

/** Sizes the fleet up once, and then judges machines in turn. A gate with a limit counts those that it lets through. */
type Gate = (fleet: Fleet) => (machine: Machine) => Block | undefined;

/** Admits or blocks each proposal. Where a limit leaves room for only some, the earlier ones are admitted. */
export function judge(fleet: Fleet, proposals: readonly Proposal[]): Verdict[] {
  const opened = new Map<Gate, ReturnType<Gate>>();
  const blockOf = ({ machine, reason }: Proposal): Block | undefined => {
    for (const gate of POLICY[reason]) {
      const check = opened.get(gate) ?? gate(fleet);
      opened.set(gate, check);
      const block = check(machine);
      if (block) return block;
    }
    return undefined;
  };
  return proposals.map((proposal) => ({ ...proposal, block: blockOf(proposal) }));
}

function notHeld({ pool }: Fleet): ReturnType<Gate> {
  const hold = holdOn(pool);
  return () => hold && { gate: hold, message: 'The pool is paused.' };
}

function reachable({ pool }: Fleet): ReturnType<Gate> {
  return closedIf(isUnreachable(pool), 'Unreachable', 'The last sweep could not read the cloud or the cluster.');
}

function templateResolved({ pool }: Fleet): ReturnType<Gate> {
  const message = 'No replacement can be made until the names in the template are resolved.';
  return closedIf(!pool.revision.isResolved, 'TemplateUnresolved', message);
}

function noCreateInFlight(): ReturnType<Gate> {
  return (machine) =>
    openIntentOf(machine) && { gate: 'CreateInFlight', message: 'Its latest create may yet succeed.' };
}

function notProtected(): ReturnType<Gate> {
  const block = { gate: 'Protected', message: 'It is marked as protected from scale-down.' };
  return (machine) => (isProtected(machine) ? block : undefined);
}

function healthTimeoutPassed({ pool }: Fleet): ReturnType<Gate> {
  const { health } = pool.settings.timeouts;
  return (machine) => {
    const { since = 0, seenAt = 0 } = unhealthyOf(machine) ?? {};
    const lookAgainAt = since + durationMs(health);
    if (seenAt >= lookAgainAt) return undefined;
    return { gate: 'HealthTimeout', message: `It has timeouts.health (${health}) to recover.`, lookAgainAt };
  };
}

function withinMaxUnhealthy(fleet: Fleet): ReturnType<Gate> {
  const message = `More machines are unhealthy than repair.maxUnhealthy (${fleet.pool.settings.repair.maxUnhealthy}).`;
  return closedIf(isRepairPaused(fleet.pool, activeIn(fleet)), 'MaxUnhealthy', message);
}

function withinMaxConcurrent(fleet: Fleet): ReturnType<Gate> {
  const { maxConcurrent } = fleet.pool.settings.repair;
  const message = `As many repairs are under way as repair.maxConcurrent (${maxConcurrent}) allows.`;
  return limitedTo(maxConcurrent - countRepairsUnderWay(fleet), 'MaxConcurrent', message);
}

/**
 * A repair lasts until the old machine has gone and its replacement is Running. Deleted records stay for a while, so a
 * replacement that cannot be made still counts. A pool that is short of machines for another reason can go on healing.
 */
function countRepairsUnderWay(fleet: Fleet): number {
  const countRepaired = (machines: readonly Machine[]): number =>
    machines.filter((machine) => removalOf(machine)?.reason === 'unhealthy').length;
  const active = activeIn(fleet);
  const lacking = neededSize(fleet) - active.filter(isInService).length;
  const awaited = Math.min(lacking, Math.max(countRepaired(fleet.machines), active.filter(isProvisioning).length));
  const gone = active.filter((machine) => unhealthyOf(machine)?.gone);
  return gone.length + Math.max(countRepaired(fleet.leaving), awaited);
}

/** Old machines go only as new ones become available. If the new ones never do, the old ones stay. */
function withinMaxUnavailable(fleet: Fleet): ReturnType<Gate> {
  const { pool, current, outdated } = fleet;
  const canReplace = pool.revision.isResolved && !isUnreachable(pool);
  const mustStay = Math.max(0, neededSize(fleet) - (canReplace ? rolloutLimits(pool).unavailable : 0));
  const spare = outdated.length + current.filter(isAvailable).length - mustStay;
  return limitedTo(spare, 'MaxUnavailable', `${mustStay} must stay, so it waits for a new machine to take pods.`);
}

function closedIf(isClosed: boolean, gate: string, message: string): ReturnType<Gate> {
  return limitedTo(isClosed ? 0 : Infinity, gate, message);
}

function limitedTo(limit: number, gate: string, message: string): ReturnType<Gate> {
  let passed = 0;
  return () => (passed++ < limit ? undefined : { gate, message });
}
