/** For measuring waits. Unlike `Date.now()`, it never steps, and it runs with Node's timers. */
export function monotonicMs(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}
