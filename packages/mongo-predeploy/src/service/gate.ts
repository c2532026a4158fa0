// The readiness gate. It guards only the start: a passing fault must not take every pod out of service at once.
import { messageOf } from "../errors.ts";
import { loadMigrations, type Migration } from "../files/migrations.ts";
import { indexDrift } from "../indexes/drift.ts";
import type { FolderOptions } from "../run/context.ts";
import { conflictsOf, contractsAgainst, pendingOf } from "../state/records.ts";
import { openStore, readRecords, type Store } from "../state/store.ts";

export interface SchemaHealth {
  /** Ready unless `unhealthy`. Once it has been `healthy`, it is never worse than `degraded`. */
  status: "healthy" | "degraded" | "unhealthy";
  problems: string[];
}

export interface SchemaGate {
  /** Never throws. Once the gate is open it answers at once, and checks again in the background. */
  check(): Promise<SchemaHealth>;
}

export interface GateOptions extends FolderOptions {
  /** How often to look again once the gate is open. The default is 300. */
  recheckSeconds?: number;
}

/** Healthy once every migration in the folder is applied, unedited, its indexes are built, and nothing it uses is gone. */
export function createSchemaGate(options: GateOptions): SchemaGate {
  const { dir, recheckSeconds = 300 } = options;
  const migrations = loadMigrations(dir);
  const store = openStore(options);
  let health: SchemaHealth = { status: "unhealthy", problems: [] };
  let checkedAt = 0;
  let checking: Promise<SchemaHealth> | undefined;

  async function look(): Promise<SchemaHealth> {
    const problems = await problemsOf(store, migrations).catch((error) => [
      `The schema could not be read: ${messageOf(error)}`,
    ]);
    const failing = health.status === "unhealthy" ? "unhealthy" : "degraded";
    health = { status: problems.length === 0 ? "healthy" : failing, problems };
    checkedAt = performance.now();
    checking = undefined;
    return health;
  }

  return {
    async check() {
      const isOpen = health.status !== "unhealthy";
      if (isOpen && performance.now() - checkedAt < recheckSeconds * 1000) return health;
      checking ??= look();
      return isOpen ? health : checking;
    },
  };
}

async function problemsOf(store: Store, migrations: Migration[]): Promise<string[]> {
  const records = await readRecords(store);
  const missing = pendingOf(migrations, records).map(({ id }) => `${id} is not applied.`);
  return [
    ...missing,
    ...conflictsOf(migrations, records),
    ...contractsAgainst(migrations.length, records),
    ...(await indexDrift(store.db, migrations, records)),
  ];
}
