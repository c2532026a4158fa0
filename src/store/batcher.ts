/** How long items wait for the batch before theirs. Past it they go anyway, so that a slow one holds nobody up. */
const MAX_WAIT_MILLISECONDS = 5;

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Group commit. Items submitted in one turn of the event loop, or while a batch is under way, go to `work` together,
 * so that many runs share one fsync or one round trip. `work` gives each item's result or error, in order.
 */
export function createBatcher<Item, Result>(
  work: (items: Item[]) => Promise<(Result | Error)[]>,
): (item: Item) => Promise<Result> {
  let waiting: Waiting<Item, Result>[] = [];
  let underWay = 0;
  let impatience: NodeJS.Timeout | undefined;

  async function flush(): Promise<void> {
    const batch = waiting;
    waiting = [];
    clearTimeout(impatience);
    if (batch.length === 0) return;
    underWay++;
    const results = await work(batch.map(({ item }) => item)).catch((error: Error) => batch.map(() => error));
    underWay--;
    if (waiting.length > 0) setImmediate(flush);
    for (const [index, { resolve, reject }] of batch.entries()) {
      const result = results[index];
      if (result instanceof Error) reject(result);
      else resolve(result as Result);
    }
  }

  return (item) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ item, resolve, reject }) > 1) return;
      if (underWay === 0) setImmediate(flush);
      else impatience = setTimeout(flush, MAX_WAIT_MILLISECONDS);
    });
}
