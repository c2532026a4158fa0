/** The range of the ids that have this prefix, as a condition of a query. What follows the prefix must sort before `~`. */
export function startingWith(prefix: string): { $gte: string; $lt: string } {
  return { $gte: prefix, $lt: `${prefix}~` };
}

/** The ids that begin with `prefix` and a dot. */
export function under(prefix: string): { $gt: string; $lt: string } {
  return { $gt: `${prefix}.`, $lt: `${prefix}/` };
}
