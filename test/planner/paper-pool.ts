import fc from 'fast-check';
import { withDecisions } from '../../shared/domain/decisions.ts';
import { MINUTE } from '../../shared/domain/duration.ts';
import type { Fault } from '../../shared/domain/errors.ts';
import { backOff } from '../../shared/domain/machine/execution.ts';
import type { Machine, ScaleDown, Transition, Unhealthy } from '../../shared/domain/machine/record.ts';
import { markDeleted } from '../../shared/domain/machine/removal.ts';
import { markFailed, markForScaleDown, markRunning, recordHealth } from '../../shared/domain/machine/service.ts';
import { isLive, isProvisioning, isReady, removalOf, wasAccepted } from '../../shared/domain/machine/state.ts';
import { markCreated, markProvisioned, openIntent, recordInitialization } from '../../shared/domain/machine/vm.ts';
import { type Plan, planPool, withPlan } from '../../shared/domain/planner/plan.ts';
import { statusOf } from '../../shared/domain/planner/status.ts';
import { newPool, type Pool, withRevision } from '../../shared/domain/pool.ts';
import { poolSpecSchema } from '../../shared/domain/pool-spec.ts';
import { nextFor } from '../../shared/domain/steps.ts';

type Settings = Record<string, unknown>;

export const NO_CAPACITY: Fault = { kind: 'OutOfCapacity', message: 'no host has room' };
export const NO_QUOTA: Fault = { kind: 'OverQuota', message: 'the quota is used up' };
export const BOOT_ERROR: Fault = { kind: 'Transient', message: 'the disk would not attach' };

const settingsSchema = poolSpecSchema.omit({ template: true });
export const DONE = { handle: {}, resources: [], progress: undefined, done: true };

const zonesOf = ({ zones }: Settings) => (zones ?? []) as string[];

export const INTENT = { token: 'token', horizonAt: 0 };

export function sendCreate(machine: Machine, now: number): Machine {
  const launch = { account: 'account', node: undefined };
  return openIntent(machine, { launch, resource: { role: 'VM', kind: 'vm' }, intent: INTENT }, now);
}

/** The cloud takes the machine's create. */
export function accept(machine: Machine, now: number, report = DONE): Machine {
  return wasAccepted(machine) ? machine : markCreated(sendCreate(machine, now), INTENT, report, now);
}

/** Seeded, so that a failure shows on every run. */
export function check<Values>(property: fc.IProperty<Values>, numRuns = 200): void {
  fc.assert(property, { seed: 1, numRuns });
}

/** A pool and its records, with no store or cloud behind them. The test plays the part of the steps. */
export class PaperPool {
  now = Date.UTC(2027, 0, 1);
  machines: Machine[] = [];
  pool: Pool;

  /** It starts settled. */
  constructor(settings: Settings, fallbackSizes: string[] = []) {
    const createdAt = this.now;
    this.pool = newPool({
      id: 'workers-abc123',
      createdAt,
      settings: settingsSchema.parse({ name: 'workers', credentials: 'cloud', paused: false, ...settings }),
      revision: {
        number: 1,
        lineage: 1,
        blueprint: 'b',
        isResolved: true,
        zones: zonesOf(settings),
        fallbackSizes,
        cause: 'created',
        createdAt,
      },
      table: 'table',
    });
    this.settle();
  }

  /** Those that may have a VM, kept failures aside. */
  get counted(): Machine[] {
    return this.machines.filter((machine) => isLive(machine) && !removalOf(machine)?.keepUntil);
  }

  get ready(): Machine[] {
    return this.machines.filter(isReady);
  }

  get beingMade(): Machine[] {
    return this.machines.filter(isProvisioning);
  }

  get leaving(): Machine[] {
    return this.machines.filter((machine) => nextFor(machine) === 'delete');
  }

  get status() {
    return statusOf(this.pool, this.machines, this.now);
  }

  set(settings: Settings): void {
    this.pool = { ...this.pool, settings: settingsSchema.parse({ ...this.pool.settings, ...settings }) };
  }

  /** With a lineage, it returns to that template. */
  revise(lineage?: number): void {
    const number = this.pool.revision.number + 1;
    this.pool = withRevision(this.pool, { ...this.pool.revision, number, lineage: lineage ?? number });
  }

  /** Plans, and carries the plan out. */
  plan(): Plan {
    const plan = planPool(this.pool, this.machines, this.now);
    const planned = withPlan(this.pool, plan, this.now);
    this.machines = withDecisions(planned, this.machines);
    this.pool = { ...planned, addition: undefined, removals: [] };
    return plan;
  }

  change(machines: readonly Machine[], transition: Transition): void {
    const names = new Set(machines.map(({ name }) => name));
    this.machines = this.machines.map((machine) => (names.has(machine.name) ? transition(machine) : machine));
  }

  mark(machines: readonly Machine[], mark: ScaleDown): void {
    this.change(machines, (machine) => markForScaleDown(machine, mark, { kind: 'user', name: 'test' }, this.now));
  }

  bringUp(machines = this.beingMade): void {
    const { now } = this;
    this.change(machines, (it) =>
      markRunning(recordInitialization(markProvisioned(accept(it, now), DONE, now), DONE, now), now),
    );
  }

  finishDeleting(machines = this.leaving): void {
    this.change(machines, (machine) => markDeleted(machine, this.now));
  }

  /** The cloud took the create, and the VM then failed. */
  fail(machines: readonly Machine[], fault: Fault): void {
    this.change(machines, (machine) => markFailed(accept(machine, this.now), fault, this.now));
  }

  /** The cloud turned the create down. */
  refuse(machines: readonly Machine[], fault: Fault): void {
    const error = { ...fault, at: this.now, from: 'cloud' } as const;
    this.change(machines, (machine) => backOff(machine, error, { failures: 1, until: this.now + 5000 }));
  }

  /** By default its VM is stopped, and has been for longer than the health timeout. */
  sicken(machines: readonly Machine[], { vm = 'down' as Unhealthy['vm'], forMs = 10 * MINUTE } = {}): void {
    const unhealthy = { message: 'unfit', vm, since: this.now - forMs, seenAt: this.now };
    this.change(machines, (machine) => recordHealth(machine, { unhealthy }, this.now));
  }

  recover(machines: readonly Machine[]): void {
    this.change(machines, (machine) => recordHealth(machine, {}, this.now));
  }

  /** Lets every step succeed until the planner has nothing more to ask for. */
  settle(): void {
    for (let round = 0; round < 200; round++) {
      const { additions, removals, wakeAt } = this.plan();
      const work = additions.length + removals.length + this.beingMade.length + this.leaving.length;
      if (work === 0 && !wakeAt) return;
      this.now = wakeAt ?? this.now + 1000;
      this.bringUp();
      this.finishDeleting();
    }
    throw new Error(`the pool never comes to rest: ${JSON.stringify(this.status)}`);
  }
}
