import * as z from 'zod';
import type { FunctionName } from '../shared/domain/deployment.ts';
import { isStep, STEPS } from '../shared/domain/steps.ts';

/** Enough to keep a cloud busy at several hundred calls a second, and few enough for a slow host to finish in time. */
export const MAX_STEPS_IN_FLIGHT = 128;
/** One start in this many goes to the step that has waited longest, so that long drains cannot starve a create. */
export const OLDEST_GOES_EVERY = 8;

interface PoolLoad {
  readonly id: string;
  inFlight: number;
  waiting: number;
}

interface WaitingStep {
  readonly pool: PoolLoad;
  /** The step's place in a machine's life. */
  readonly progress: number;
  readonly ordinal: number;
  readonly start: () => void;
}

const payloadSchema = z.object({ pool: z.string(), machine: z.string() }).catch({ pool: '', machine: '' });

/**
 * Decides which invocation starts next, so that too much work only makes the one process slower. The API never waits.
 * The others start one to a turn of the event loop, which leaves room for the API and for calls that are under way.
 */
export class InvocationQueue {
  /** Not steps. They go first, and the queues' pollers limit their number. */
  readonly #urgent: (() => void)[] = [];
  readonly #steps: WaitingStep[] = [];
  readonly #pools = new Map<string, PoolLoad>();
  #stepsInFlight = 0;
  #stepsStarted = 0;
  #isTurnBooked = false;

  async run<Result>(name: FunctionName, event: unknown, invoke: () => Promise<Result>): Promise<Result> {
    if (name === 'api') return invoke();
    if (!isStep(name)) return this.#wait((start) => this.#urgent.push(start)).then(invoke);

    const { pool: id, machine } = payloadSchema.parse(event);
    const pool = this.#pools.get(id) ?? { id, inFlight: 0, waiting: 0 };
    this.#pools.set(id, pool);
    pool.waiting++;
    const ordinal = Number(/\d*$/.exec(machine)?.[0]);
    await this.#wait((start) => this.#steps.push({ pool, progress: STEPS.indexOf(name), ordinal, start }));
    try {
      return await invoke();
    } finally {
      this.#stepsInFlight--;
      if (--pool.inFlight + pool.waiting === 0) this.#pools.delete(id);
      this.#bookTurn();
    }
  }

  #wait(join: (start: () => void) => void): Promise<void> {
    this.#bookTurn();
    return new Promise(join);
  }

  #bookTurn(): void {
    if (this.#isTurnBooked) return;
    this.#isTurnBooked = true;
    setImmediate(() => {
      this.#isTurnBooked = false;
      const start = this.#urgent.shift() ?? this.#takeStep();
      if (!start) return;
      start();
      this.#bookTurn();
    });
  }

  #takeStep(): (() => void) | undefined {
    // A pool may always have one step in flight, or a cloud that hangs would hold every place for a timeout.
    const isFull = this.#stepsInFlight >= MAX_STEPS_IN_FLIGHT;
    const allowed = isFull ? this.#steps.filter(({ pool }) => pool.inFlight === 0) : this.#steps;
    const [oldest] = allowed;
    if (!oldest) return undefined;

    const isOldestsTurn = ++this.#stepsStarted % OLDEST_GOES_EVERY === 0;
    const step = isOldestsTurn ? oldest : allowed.reduce((best, other) => (compare(other, best) < 0 ? other : best));
    this.#steps.splice(this.#steps.indexOf(step), 1);
    this.#stepsInFlight++;
    step.pool.waiting--;
    step.pool.inFlight++;
    return step.start;
  }
}

/** Pools share the places evenly. The machine that is nearest to done goes first, and then the one that began first. */
function compare(a: WaitingStep, b: WaitingStep): number {
  return (
    a.pool.inFlight - b.pool.inFlight || b.progress - a.progress || (a.pool === b.pool ? a.ordinal - b.ordinal : 0)
  );
}
