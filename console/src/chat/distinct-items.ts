/** The items of all pages, each once. A conversation that moved up between two reads is on two pages. */
export function distinctItems<Item>(pages: { items: readonly Item[] }[], idOf: (item: Item) => string): Item[] {
  return [...new Map(pages.flatMap(({ items }) => items).map((item) => [idOf(item), item])).values()];
}
