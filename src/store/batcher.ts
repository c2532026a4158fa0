interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Group commit. Items submitted in one turn of the event loop go to `write` together, so that many runs share one
 * fsync or one round trip. `write` gives each item's result or error, in order.
 */
export function createBatcher<Item, Result>(
  write: (items: Item[]) => Promise<(Result | Error)[]>,
): (item: Item) => Promise<Result> {
  let waiting: Waiting<Item, Result>[] = [];

  async function flush(): Promise<void> {
    const batch = waiting;
    waiting = [];
    const results = await write(batch.map(({ item }) => item)).catch((error: Error) => batch.map(() => error));
    for (const [index, { resolve, reject }] of batch.entries()) {
      const result = results[index];
      if (result instanceof Error) reject(result);
      else resolve(result as Result);
    }
  }

  return (item) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ item, resolve, reject }) === 1) setImmediate(flush);
    });
}
