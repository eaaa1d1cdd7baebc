import type { PoolStatus } from '../api/views.ts';
import { formatDuration, SECOND } from '../duration.ts';
import { isStep } from '../lifecycle.ts';
import { isBeingMade, isReady, type Machine, nextFor, phaseOf } from '../machine.ts';
import { STARTUP_TAINT } from '../node.ts';
import { type Condition, type Pool, withDecisions } from '../pool.ts';
import { countUnfit, isRepairPaused } from './failures.ts';
import { activeIn, type Fleet, fleetOf, targetSize } from './fleet.ts';
import { isRefused, setbacksOf } from './setbacks.ts';

/** Every new node takes no pods for a moment, while its network plugin and its cloud controller catch up. */
const USUAL_OBSTACLE_MS = 30 * SECOND;

/** Computed from the records on each request, so it always refers to the newest spec. */
export function statusOf(pool: Pool, records: readonly Machine[], now: number): PoolStatus {
  const machines = withDecisions(pool, records);
  const fleet = fleetOf(pool, machines, now);
  const desired = pool.deletion ? 0 : pool.settings.replicas;
  const updated = fleet.current.filter(isReady).length;
  const counted = activeIn(fleet).length + fleet.leaving.length;

  const phases: PoolStatus['phases'] = {};
  for (const phase of machines.map(phaseOf)) if (phase !== 'Deleted') phases[phase] = (phases[phase] ?? 0) + 1;

  const derived = CONDITIONS.flatMap((rule) => rule({ pool, machines, fleet, now }) ?? []);
  const noticed = pool.notices.filter(({ type }) => !derived.some((condition) => condition.type === type));
  return {
    desired,
    ready: activeIn(fleet).filter(isReady).length,
    updated,
    phases,
    revision: pool.revision.number,
    settled: !pool.deletion && updated === desired && counted === desired,
    conditions: [...noticed, ...derived],
  };
}

interface Situation {
  readonly pool: Pool;
  readonly machines: readonly Machine[];
  readonly fleet: Fleet;
  readonly now: number;
}

const CONDITIONS: readonly ((situation: Situation) => Condition | undefined)[] = [
  paused,
  deleting,
  backingOff,
  (situation) => machineErrors(situation, 'cloud', 'MachinesFailing'),
  (situation) => machineErrors(situation, 'cluster', 'ClusterUnreachable'),
  nodeNotUsable,
  rollingOut,
  repairPaused,
  scaleDownBlocked,
  drainBlocked,
  startupTaintMissing,
];

function paused({ pool }: Situation): Condition | undefined {
  const message = 'No machine is added or removed until the pool is resumed.';
  return pool.settings.paused ? { type: 'Paused', reason: 'Requested', message } : undefined;
}

function deleting({ pool }: Situation): Condition | undefined {
  const message = pool.deletion?.keepVms
    ? 'The pool is letting go of its VMs.'
    : 'The pool goes once its machines have.';
  return pool.deletion && { type: 'Deleting', reason: 'Requested', message };
}

function backingOff({ pool, machines, fleet, now }: Situation): Condition | undefined {
  if (pool.deletion || fleet.current.filter(({ runningAt }) => runningAt).length >= pool.settings.replicas)
    return undefined;
  const probe = fleet.current.find(isRefused);
  const { backOff } = setbacksOf(pool, machines, now);
  const fault = probe?.lastError ?? backOff?.fault;
  const waitMs = (probe?.backOff?.until ?? backOff?.until ?? now) - now;
  const next = waitMs >= 1000 ? `next try in ${formatDuration(waitMs)}` : 'trying again';
  if (fault) return { type: 'BackingOff', reason: fault.kind, message: `${fault.message} (${next})` };
  const message = `the last machines failed; the pool's events say why (${next})`;
  return backOff && { type: 'BackingOff', reason: 'MachinesFailed', message };
}

function machineErrors({ machines }: Situation, from: 'cloud' | 'cluster', type: string): Condition | undefined {
  // `BackingOff` already tells of a refusal, also once the machine is being removed for it.
  const isTold = (machine: Machine): boolean => isRefused(machine) || machine.failure?.at === machine.lastError?.at;
  const failing = machines.filter(
    (machine) => machine.lastError?.from === from && isStep(nextFor(machine)) && !isTold(machine),
  );
  const [first] = failing;
  return (
    first?.lastError && {
      type,
      reason: first.lastError.kind,
      message: `${subject(failing)}: ${first.lastError.message}`,
    }
  );
}

function nodeNotUsable({ fleet, now }: Situation): Condition | undefined {
  const waiting = activeIn(fleet).filter(
    (machine) => isBeingMade(machine) && machine.obstacle && now - (machine.node?.seenAt ?? 0) >= USUAL_OBSTACLE_MS,
  );
  const obstacle = waiting[0]?.obstacle;
  return (
    obstacle && { type: 'NodeNotUsable', reason: obstacle.reason, message: `${subject(waiting)}: ${obstacle.message}` }
  );
}

function rollingOut(situation: Situation): Condition | undefined {
  const { pool, fleet } = situation;
  if (pool.deletion || fleet.outdated.length === 0) return undefined;
  const { number } = pool.revision;
  const failing = fleet.current.find(({ backOff }) => backOff)?.lastError;
  const isIdle = fleet.leaving.length === 0 && !fleet.current.some(isBeingMade);
  const cause =
    pool.notices.find(({ type }) => type === 'TemplateUnresolved') ??
    backingOff(situation) ??
    (failing && { reason: failing.kind, message: failing.message }) ??
    nodeNotUsable(situation) ??
    (isIdle ? fleet.current.find(({ obstacle }) => obstacle)?.obstacle : undefined);

  if (!cause) {
    const message = `${subject(fleet.outdated)} still to be replaced by revision ${number}.`;
    return { type: 'RollingOut', reason: 'MachinesOutdated', message };
  }
  const message = `Machines of revision ${number} are not coming up, so the old ones stay: ${cause.message}`;
  return { type: 'RolloutStalled', reason: cause.reason, message };
}

function repairPaused({ pool, fleet }: Situation): Condition | undefined {
  const active = activeIn(fleet);
  if (!isRepairPaused(pool, active)) return undefined;
  const unhealthy = countUnfit(active);
  const limit = `repair.maxUnhealthy (${pool.settings.repair.maxUnhealthy})`;
  const message = `${unhealthy} of ${active.length} machines are unhealthy, more than ${limit}. Look for a common cause.`;
  return { type: 'RepairPaused', reason: 'TooManyUnhealthy', message };
}

function scaleDownBlocked({ pool, fleet }: Situation): Condition | undefined {
  const target = targetSize(pool, fleet);
  if (pool.deletion || target <= pool.settings.replicas) return undefined;
  const message = `${target} machines are protected, and replicas is ${pool.settings.replicas}. Unmark or delete some.`;
  return { type: 'ScaleDownBlocked', reason: 'MachinesProtected', message };
}

function drainBlocked({ machines }: Situation): Condition | undefined {
  const blocked = machines.filter((machine) => machine.drain?.blocked && phaseOf(machine) === 'Draining');
  const [first] = blocked;
  return (
    first && { type: 'DrainBlocked', reason: 'EvictionRefused', message: `${subject(blocked)}: ${first.progress}` }
  );
}

function startupTaintMissing({ fleet }: Situation): Condition | undefined {
  const exposed = fleet.current.filter(({ node }) => node?.untainted);
  if (exposed.length === 0) return undefined;
  const advice = `Have the kubelet register with <<STARTUP_TAINT>> (${STARTUP_TAINT.key}).`;
  const message = `${subject(exposed)} joined without the startup taint, so pods could start too early. ${advice}`;
  return { type: 'StartupTaintMissing', reason: 'NodeRegisteredUntainted', message };
}

function subject([first, ...others]: readonly Machine[]): string {
  return others.length > 0 ? `${first?.name} and ${others.length} more` : `${first?.name}`;
}
