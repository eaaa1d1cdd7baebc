import type { MachineView, PoolView } from '../../shared/domain/api/views.ts';
import { formatDuration, SECOND } from '../../shared/domain/duration.ts';
import { isStep } from '../../shared/domain/lifecycle.ts';
import { type Machine, nextFor, phaseOf } from '../../shared/domain/machine.ts';
import { executionName } from '../../shared/domain/names.ts';
import { statusOf } from '../../shared/domain/planner/status.ts';
import type { Pool } from '../../shared/domain/pool.ts';
import type { PoolSpec } from '../../shared/domain/pool-spec.ts';
import type { Platform } from '../../shared/platform/platform.ts';
import type { Workbench } from '../../shared/remote/remotes.ts';

export async function specOf({ store }: Workbench, pool: Pool): Promise<PoolSpec> {
  const { template } = await store.blueprints.get(pool.id, pool.revision.blueprint);
  return { ...pool.settings, template };
}

export async function poolView(bench: Workbench, pool: Pool): Promise<PoolView> {
  const [spec, machines] = await Promise.all([specOf(bench, pool), bench.store.machines.all(pool.id)]);
  return {
    name: spec.name,
    id: pool.id,
    generation: pool.generation,
    spec,
    status: statusOf(pool, machines, Date.now()),
  };
}

export async function poolReply(bench: Workbench, pool: Pool): Promise<{ body: PoolView; etag: string }> {
  return { body: await poolView(bench, pool), etag: etagOf(pool) };
}

/** Covers the spec only, and never matches a later pool of the same name. */
export function etagOf({ id, generation }: Pool): string {
  return `"${id}-${generation}"`;
}

export function machineView(platform: Platform, pool: Pool, machine: Machine): MachineView {
  const { name, placement, removal, sickness } = machine;
  const fault = machine.failure && !machine.removal ? machine.failure : (machine.lastError ?? machine.failure);
  return {
    name,
    pool: pool.settings.name,
    phase: phaseOf(machine),
    revision: revisionOf(pool, machine),
    providerId: machine.providerId,
    addresses: machine.addresses,
    zone: placement.zone ?? machine.zone,
    fallbackSize: placement.size,
    nodeName: machine.node?.name,
    progress:
      nextTryOf(machine) ?? machine.progress ?? sickness?.message ?? (removal ? undefined : machine.obstacle?.message),
    lastError: fault && { kind: fault.kind, message: fault.message },
    scaleDown: machine.scaleDown,
    removalReason: removal?.reason,
    keptUntil: removal?.keepUntil ? timestamp(removal.keepUntil) : undefined,
    execution: executionOf(platform, name, machine.run),
    failedExecution: machine.failure?.run ? executionOf(platform, name, machine.failure.run) : undefined,
    timeline: machine.timeline.map(([phase, at]) => ({ phase, at: timestamp(at) })),
  };
}

/** A revision that went back to a machine's template has adopted it. */
export function revisionOf({ revision }: Pool, machine: Machine): number {
  return machine.lineage === revision.lineage ? revision.number : machine.revision;
}

export function timestamp(at: number): string {
  return new Date(at).toISOString();
}

function nextTryOf(machine: Machine): string | undefined {
  const waitMs = (machine.backOff?.until ?? 0) - Date.now();
  return isStep(nextFor(machine)) && waitMs >= SECOND ? `Next try in ${formatDuration(waitMs)}` : undefined;
}

function executionOf(platform: Platform, name: string, run: number): MachineView['execution'] {
  const arn = `${platform.env('STATE_MACHINE_ARN').replace(':stateMachine:', ':execution:')}:${executionName(name, run)}`;
  const [, partition = '', , region] = arn.split(':');
  const host = CONSOLE_HOSTS[partition];
  const consoleUrl = `https://${host}/states/home?region=${region}#/v2/executions/details/${arn}`;
  return { arn, consoleUrl: platform.hasConsole && host ? consoleUrl : undefined };
}

const CONSOLE_HOSTS: Readonly<Record<string, string>> = {
  aws: 'console.aws.amazon.com',
  'aws-cn': 'console.amazonaws.cn',
  'aws-us-gov': 'console.amazonaws-us-gov.com',
};
