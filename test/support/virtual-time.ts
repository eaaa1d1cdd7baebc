import { syncBuiltinESMExports } from 'node:module';
import FakeTimers from '@sinonjs/fake-timers';

export interface Wait {
  /** An hour by default. */
  readonly withinSeconds?: number;
  /** How often to look. By default each second at first, and later each fiftieth of the time waited. */
  readonly everySeconds?: number;
}

export class WaitTimeoutError extends Error {
  override readonly name = 'WaitTimeoutError';
}

const START = Date.UTC(2027, 0, 1);
const MAX_TIMERS_AT_ONE_INSTANT = 1_000_000;
const MAX_REAL_WORK_MS = 100_000;

/** What Node lists while a callback, a file or an import through a loader thread is under way. */
const REAL_WORK = /^(Immediate|MessagePort|FSReq.*|.*CloseReq)$/;

/** Even 0 ms waits its turn behind all that is due now. */
export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Fires one timer, lets all the real work that it causes finish, and only then fires the next. Every outbound call
 * waits on a timer, so invocations interleave call by call, in an order that owes nothing to the machine's load.
 * Time stands still unless someone is waiting on `run`.
 */
export class VirtualTime {
  readonly #clock = FakeTimers.install({
    now: START,
    toFake: ['Date', 'hrtime', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'],
    shouldClearNativeTimers: true,
  });
  /** Such as the port to a parent thread, which stays open. */
  readonly #standingPorts = process.getActiveResourcesInfo().filter((name) => name === 'MessagePort').length;
  readonly #waiters = new Set<(error: unknown) => void>();
  readonly #atEndOfInstant: (() => void)[] = [];
  #driving: Promise<void> | undefined;
  #firedThisInstant = 0;

  constructor() {
    // Libraries that import their timers from `node:timers` must follow too.
    syncBuiltinESMExports();
  }

  /** Lets time pass until the work is done. */
  run<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiters.add(reject);
      work.finally(() => this.#waiters.delete(reject)).then(resolve, reject);
      this.#driving ??= this.#drive();
    });
  }

  /** Ends when nothing more is due at the time reached, so 0 finishes what is due now. */
  advance(seconds: number): Promise<void> {
    const done = new Promise<void>((resolve) => {
      setTimeout(() => this.#atEndOfInstant.push(resolve), Math.round(seconds * 1000));
    });
    return this.run(done);
  }

  /** Gives the first truthy value of `look`. */
  async until<Value>(
    look: () => Value | Promise<Value>,
    { withinSeconds = 3600, everySeconds }: Wait = {},
  ): Promise<Exclude<Value, false | null | undefined>> {
    const startedAt = Date.now();
    await this.advance(0);
    for (;;) {
      const value = await look();
      if (value) return value as Exclude<Value, false | null | undefined>;

      const waitedSeconds = (Date.now() - startedAt) / 1000;
      if (waitedSeconds >= withinSeconds) throw new WaitTimeoutError(`not so within ${withinSeconds} s: ${look}`);
      const stepSeconds = everySeconds ?? Math.max(1, Math.floor(waitedSeconds / 50));
      await this.advance(Math.max(0.001, Math.min(stepSeconds, withinSeconds - waitedSeconds)));
    }
  }

  /** As NTP or an operator does. Timers and the monotonic clock do not move. */
  stepWallClock(seconds: number): void {
    this.#clock.setSystemTime(Date.now() + seconds * 1000);
  }

  /** Fails whoever is waiting. */
  interrupt(error: unknown): void {
    for (const reject of this.#waiters) reject(error);
    this.#waiters.clear();
  }

  async uninstall(): Promise<void> {
    this.interrupt(new Error('virtual time has ended'));
    // With nobody waiting, this only lets real work finish.
    await (this.#driving ?? this.#drive());
    this.#clock.uninstall();
    syncBuiltinESMExports();
  }

  async #quiet(): Promise<void> {
    const startedAt = performance.now();
    do {
      await new Promise((resolve) => setImmediate(resolve));
      if (performance.now() - startedAt > MAX_REAL_WORK_MS) {
        throw new Error(`real work holds the clock up: ${process.getActiveResourcesInfo()}`);
      }
    } while (this.#hasRealWork());
  }

  #hasRealWork(): boolean {
    const resources = process.getActiveResourcesInfo().filter((name) => REAL_WORK.test(name));
    return resources.length > this.#standingPorts || isVitestImporting();
  }

  async #drive(): Promise<void> {
    try {
      for (await this.#quiet(); this.#waiters.size > 0; await this.#quiet()) this.#step();
    } catch (error) {
      this.interrupt(error);
    } finally {
      this.#driving = undefined;
    }
  }

  #step(): void {
    const nextAt = this.#clock.timerHeap?.peek()?.callAt;
    const isDueNow = nextAt !== undefined && nextAt <= this.#clock.now;
    const endInstant = isDueNow ? undefined : this.#atEndOfInstant.shift();
    this.#firedThisInstant = isDueNow ? this.#firedThisInstant + 1 : 0;

    if (endInstant) endInstant();
    else if (nextAt === undefined) throw new Error('nothing is left to happen, so this wait would never end');
    else if (this.#firedThisInstant > MAX_TIMERS_AT_ONE_INSTANT) throw new Error('something loops without waiting');
    else this.#clock.next();
  }
}

/** vitest asks its main process for a module, over a channel that is always open, so Node's list shows nothing. */
function isVitestImporting(): boolean {
  const worker: { resolvingModules: Set<string> } | undefined = Reflect.get(globalThis, '__vitest_worker__');
  return worker !== undefined && worker.resolvingModules.size > 0;
}
