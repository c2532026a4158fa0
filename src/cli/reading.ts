// Helps commands read from an engine: a list in all its pages, or something that may not exist.

/** The first `limit` items of a list that comes in pages. */
export async function gather<Item>(
  list: (query: { page: number; page_size: number }) => Promise<{ items: Item[]; has_more: boolean }>,
  limit = Number.POSITIVE_INFINITY,
): Promise<Item[]> {
  const all: Item[] = [];
  for (let page = 1; ; page++) {
    const { items, has_more } = await list({ page, page_size: Math.min(limit, 100) });
    all.push(...items);
    if (!has_more || all.length >= limit) return all.slice(0, limit);
  }
}

/** For `catch`: something that does not exist is undefined. */
export function unlessMissing(error: { status?: number }): undefined {
  if (error.status !== 404) throw error;
}
