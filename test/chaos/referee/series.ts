/**
 * A value over time. A handler acts on what it read a moment ago, so the referee asks what held at some time, or at
 * all times, since that handler started.
 */
export class Series<Value> {
  readonly #entries: { readonly at: number; readonly value: Value }[] = [];
  #latest: Value;

  constructor(first: Value) {
    this.#latest = first;
    this.set(first);
  }

  get now(): Value {
    return this.#latest;
  }

  set(value: Value): void {
    this.#latest = value;
    this.#entries.push({ at: Date.now(), value });
  }

  /** The stretches of time in which it held, oldest first. One that goes on ends at `Infinity`. */
  spells(holds: (value: Value) => unknown): { from: number; to: number }[] {
    const spells: { from: number; to: number }[] = [];
    for (const { at, value } of this.#entries) {
      const last = spells.at(-1);
      if (last?.to !== Infinity) {
        if (holds(value)) spells.push({ from: at, to: Infinity });
      } else if (!holds(value)) last.to = at;
    }
    return spells;
  }

  ever(holds: (value: Value) => unknown, since = 0, until = Infinity): boolean {
    return this.spells(holds).some(({ from, to }) => to >= since && from <= until);
  }

  always(holds: (value: Value) => unknown, since: number): boolean {
    return !this.ever((value) => !holds(value), since);
  }
}
