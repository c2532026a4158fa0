/** A count for each key, such as a caller. One that is back at zero takes no memory. */
export class Counts {
  total = 0;
  readonly #byKey = new Map<string, number>();

  of(key: string): number {
    return this.#byKey.get(key) ?? 0;
  }

  add(key: string, change: number): void {
    this.total += change;
    const count = this.of(key) + change;
    if (count > 0) this.#byKey.set(key, count);
    else this.#byKey.delete(key);
  }
}
