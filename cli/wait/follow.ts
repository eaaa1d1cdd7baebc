import type { ConditionView } from '../../shared/domain/api/views.ts';
import { formatDuration, MINUTE } from '../../shared/domain/duration.ts';
import type { PoolView, PoolwrightClient } from '../client/index.ts';
import { type Printer, styled } from '../printer.ts';
import { conditionLines } from '../views/conditions.ts';
import { phaseSummary } from '../views/pools.ts';
import { type Goal, unlessMissing } from './goals.ts';
import { isOutage } from './outage.ts';
import { type Progress, startProgress } from './progress.ts';

const MAX_OUTAGE_MS = 2 * MINUTE;
const POLL_MS = { first: 250, slowest: 2000 };

export interface Following {
  readonly client: PoolwrightClient;
  readonly printer: Printer;
  readonly deadlineAt: number;
  readonly signal?: AbortSignal;
}

/** Shows a pool's progress until a goal is reached, and returns the pool as it was last seen. */
export async function follow(start: PoolView, goal: Goal, following: Following): Promise<PoolView> {
  const { client, printer, deadlineAt, signal } = following;
  const progress = await startProgress(printer);
  const watch = new Watch(start, client, progress);
  try {
    while (true) {
      signal?.throwIfAborted();
      const outcome = await watch.look(goal);
      if (outcome) {
        progress.say([styled('green', `Pool ${start.name} ${outcome}`), ` (${formatDuration(watch.elapsedMs)}).`]);
        return watch.pool;
      }
      if (Date.now() >= deadlineAt) throw timedOut(watch.pool);
      const pauseMs = Math.min(POLL_MS.first + watch.elapsedMs / 50, POLL_MS.slowest, deadlineAt - Date.now());
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  } finally {
    progress.end();
  }
}

class Watch {
  pool: PoolView;
  readonly #client: PoolwrightClient;
  readonly #progress: Progress;
  readonly #startedAt = Date.now();
  #toldConditions = new Set<string>();
  #outageSince: number | undefined;

  constructor(pool: PoolView, client: PoolwrightClient, progress: Progress) {
    this.pool = pool;
    this.#client = client;
    this.#progress = progress;
  }

  get elapsedMs(): number {
    return Date.now() - this.#startedAt;
  }

  async look(goal: Goal): Promise<string | undefined> {
    try {
      const found = await unlessMissing(this.#client.call('getPool', { params: { pool: this.pool.name } }));
      // A pool with another id took the name after ours had gone.
      const pool = found?.id === this.pool.id ? found : undefined;
      const outcome = await goal(pool, this.#client);
      this.#endOutage();
      if (pool) this.#show(pool);
      return outcome;
    } catch (error) {
      if (!isOutage(error)) throw error;
      this.#bearOutage(error);
      return undefined;
    }
  }

  #show(pool: PoolView): void {
    this.pool = pool;
    // Messages carry counts that change all the time, so a condition is new only by its type and reason.
    const keyOf = ({ type, reason }: ConditionView): string => `${type} ${reason}`;
    const { conditions } = pool.status;
    const news = conditions.filter((it) => !this.#toldConditions.has(keyOf(it)));
    for (const line of conditionLines(news)) this.#progress.say(line);
    this.#toldConditions = new Set(conditions.map(keyOf));
    this.#progress.show(pool, this.elapsedMs);
  }

  #bearOutage(cause: Error): void {
    if (this.#outageSince === undefined) this.#progress.say([styled('yellow', 'Retrying'), `: ${cause.message}`]);
    this.#outageSince ??= Date.now();
    if (Date.now() - this.#outageSince < MAX_OUTAGE_MS) return;
    throw new Error(`the API has failed for ${formatDuration(MAX_OUTAGE_MS)}: ${cause.message}`, { cause });
  }

  #endOutage(): void {
    if (this.#outageSince !== undefined) this.#progress.say('The API answers again.');
    this.#outageSince = undefined;
  }
}

function timedOut({ name, status }: PoolView): Error {
  const advice = `The work goes on; \`poolwright describe ${name}\` says what holds it up`;
  return new Error(`timed out, with ${phaseSummary(status)} in pool ${name}. ${advice}`);
}
