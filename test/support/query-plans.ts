// Finds out which queries reach a MongoDB database, and how it would answer them.

/** The selection that each read, count, update and delete made while `work` ran, as a `find` command. */
export async function queriesDuring(db, work: (seen: () => Promise<object[]>) => Promise<void>) {
  async function seen() {
    const operations = await db.collection("system.profile").find().toArray();
    return operations.flatMap(({ ns, command }) => {
      const filter = command.filter ?? command.q ?? command.pipeline?.[0].$match;
      const find = ns.slice(ns.indexOf(".") + 1);
      const takesAnyOne = command.limit === 1 && Object.keys({ ...filter, ...command.sort }).length === 0;
      if (!filter || takesAnyOne || find === "system.profile" || command.listCollections) return [];
      return { find, filter, sort: command.sort ?? {} };
    });
  }
  // The usual megabyte would lose the first queries of a slow test.
  await db.createCollection("system.profile", { capped: true, size: 64 * 1024 * 1024 });
  await db.command({ profile: 2 });
  await work(seen);
  await db.command({ profile: 0 });
  return seen();
}

/** Those that read a whole collection or a whole index, or sort in memory. */
export async function unindexed(db, queries): Promise<string[]> {
  // Any query on a missing collection is planned as a no-op, which would hide a scan.
  for (const name of new Set(queries.map(({ find }) => find))) await db.createCollection(name);
  const found = new Set<string>();
  for (const query of queries) {
    const { queryPlanner } = await db.command({ explain: query, verbosity: "queryPlanner" });
    const fault = /COLLSCAN|"SORT"|"indexBounds":\{"[^"]+":\["\[M(in|ax)Key, M/.exec(
      JSON.stringify(queryPlanner.winningPlan),
    );
    if (fault) found.add(`${fault[0]} in ${JSON.stringify(query)}`);
  }
  return [...found];
}
