import type { Run } from './stage.ts';

/** US dollars, in us-east-1, with no free tier. */
const PRICE = {
  transition: 0.025 / 1000,
  invocation: 0.2 / 1e6,
  armGbSecond: 0.0000133334,
  writeUnit: 0.625 / 1e6,
  readUnit: 0.125 / 1e6,
  queueRequest: 0.4 / 1e6,
  secretRead: 0.05 / 10_000,
  secretMonth: 0.4,
};

const MONTH_SECONDS = 30 * 86_400;
/** Lambda keeps five long polls of 20 s open on each of the three queues. */
const IDLE_POLLS_PER_MONTH = (3 * 5 * MONTH_SECONDS) / 20;
/** The cloud's credentials and the kubeconfig. */
const SECRETS = 2;

export function dollarsOf(run: Run): number {
  return (
    run.transitions * PRICE.transition +
    run.invocations * PRICE.invocation +
    run.gbSeconds * PRICE.armGbSecond +
    run.writeUnits * PRICE.writeUnit +
    run.readUnits * PRICE.readUnit +
    // Each batch is received and deleted.
    (run.queueSends + 2 * run.queueBatches) * PRICE.queueRequest +
    run.secretReads * PRICE.secretRead
  );
}

export function dollarsPerIdleMonth(idle: Run): number {
  const standing = IDLE_POLLS_PER_MONTH * PRICE.queueRequest + SECRETS * PRICE.secretMonth;
  return (dollarsOf(idle) * MONTH_SECONDS) / idle.seconds + standing;
}
