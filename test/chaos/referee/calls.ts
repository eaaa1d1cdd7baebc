// When a call to the cloud or the cluster may be sent. It is judged as it leaves, however late it arrives.
import { MINUTE, SECOND } from '../../../shared/domain/duration.ts';
import { type Call, changesSomething } from '../../support/calls.ts';
import { judgeConsoleRead } from './consoles.ts';
import type { MachineHistory, PoolHistory } from './histories.ts';
import { judgeProviderIdWrite, writesProviderId } from './nodes.ts';
import type { Referee } from './referee.ts';

/** Back-off allows five tries in the first minute. A step that runs twice, or a login that is renewed, adds some. */
const MAX_REFUSALS_A_MINUTE = 12;
const BUDGET_WINDOW_SECONDS = 10;
/** A budget's burst is a second's worth, and a Wait may hold a call back by another. */
const BUDGET_BURST_SECONDS = 2;

export function judgeCall(referee: Referee, call: Call): void {
  if (call.service !== 'cloud' && call.service !== 'cluster') return;
  if (changesSomething(call)) {
    const isHeld = referee.isRestored.always(Boolean, referee.startOf(call));
    referee.require('a restored table waits', !isHeld, `${call.function} sent ${call.operation}`);
  }
  if (writesProviderId(call)) judgeProviderIdWrite(referee, call);
  const pool = call.machine && referee.poolOf(call.machine);
  if (!pool) {
    if (call.role === 'deleteVm') judgeCollection(referee, call);
    return;
  }
  if (pool.spec.paused) judgePause(referee, call, pool);
  if (call.role === 'createVm' || call.role === 'initialize') judgeBackOff(referee, call);
  const machine = referee.machines.get(call.machine ?? '');
  if (call.role === 'deleteVm' && machine) judgeKeptVm(referee, call, machine);
  if (call.role === 'readConsole') judgeConsoleRead(referee, call);
  if (call.service === 'cloud' && referee.callsPerSecond) judgeBudget(referee, referee.callsPerSecond);
}

function judgePause(referee: Referee, call: Call, { declared }: PoolHistory): void {
  if (call.role !== 'createVm' && call.role !== 'evict' && call.role !== 'deleteVm') return;
  const isInPause = (it: Call) => declared.always(({ spec }) => spec.paused, referee.startOf(it));
  // A VM that was being deleted when the pause came is finished.
  const hadBegun = (it: Call) =>
    it.function === call.function && it.machine === call.machine && it.service === 'cloud' && !isInPause(it);
  const isHeld = isInPause(call) && !(call.role === 'deleteVm' && referee.world.calls.some(hadBegun));
  referee.require('a pause holds', !isHeld, `${call.operation} was sent for ${call.machine}`);
}

/** Whatever a machine was being removed for, `keepVms` saves it unless the deletion of its VM has begun. */
function judgeKeptVm(
  referee: Referee,
  call: Call,
  { name, pool, isServing, isLost, warnedAt, shown }: MachineHistory,
): void {
  const isPromised = (it: Call) => pool.declared.always(({ deletion }) => deletion?.keepVms, referee.startOf(it));
  if (!isPromised(call) || !isServing || warnedAt || isLost.ever(Boolean)) return;
  const hadBegun = referee.world.calls.some((it) => it.machine === name && it.role === 'deleteVm' && !isPromised(it));
  const hasRun = shown.ever(({ phase }) => phase === 'Running');
  referee.require('kept VMs are left alone', hadBegun || !hasRun, `${call.operation} was sent for ${name}`);
}

function judgeCollection(referee: Referee, call: Call): void {
  const request = JSON.stringify(call.input);
  const vm = referee.world.cloud.ledger.vms.find(
    ({ id, name }) => request.includes(id) || new RegExp(`${name}(?!\\d)`).test(request),
  );
  const pool = vm && referee.poolOf(vm.name);
  if (!vm || !pool) return;
  const since = referee.startOf(call);
  const isPaused = pool.declared.always(({ spec }) => spec.paused, since);
  referee.require('a pause holds', !isPaused, `the orphan ${vm.name} was collected`);
  const onlyReports = pool.declared.always(({ spec }) => spec.orphans === 'report', since);
  referee.require('orphans get their grace', !onlyReports, `${vm.name} was collected, and not only reported`);
}

function judgeBackOff(referee: Referee, { machine, operation }: Call): void {
  const { length } = callsOfLast(referee, MINUTE).filter(
    ({ status = 0, ...it }) => it.machine === machine && it.operation === operation && status >= 400,
  );
  referee.require(
    'failures back off',
    length <= MAX_REFUSALS_A_MINUTE,
    `${machine} had ${length} refusals in a minute`,
  );
}

function judgeBudget(referee: Referee, callsPerSecond: number): void {
  const { length } = callsOfLast(referee, BUDGET_WINDOW_SECONDS * SECOND).filter(
    ({ service, machine }) => service === 'cloud' && machine,
  );
  const limit = callsPerSecond * (BUDGET_WINDOW_SECONDS + BUDGET_BURST_SECONDS);
  referee.require('call budget', length <= limit, `${length} calls in ${BUDGET_WINDOW_SECONDS} s, and ${limit} may be`);
}

function callsOfLast({ world: { calls } }: Referee, spanMs: number): Call[] {
  return calls.slice(calls.findLastIndex(({ at }) => at <= Date.now() - spanMs) + 1);
}
