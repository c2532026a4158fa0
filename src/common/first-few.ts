/** "a, b, c and 4 more". */
export function firstFew(items: readonly string[], most: number): string {
  const rest = items.length > most ? ` and ${items.length - most} more` : "";
  return items.slice(0, most).join(", ") + rest;
}
