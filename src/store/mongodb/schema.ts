import { setTimeout as sleep } from "node:timers/promises";
import type { Db } from "mongodb";
import { applyIndexMigrations, createSchemaGate, registerWriter, status, type WriterEntry } from "#mongo-predeploy";
import type { Log } from "../../common/log.ts";
import { MIGRATIONS_DIRECTORY, MIGRATIONS_PREFIX, readMigrations } from "../migration-files.ts";
import type { SchemaStatus } from "../store.ts";

const RETRY_MILLISECONDS = 2000;
const FOLDER = { dir: MIGRATIONS_DIRECTORY, prefix: MIGRATIONS_PREFIX };

export interface SchemaWatch {
  /** What keeps this replica from starting to serve. Once nothing has, nothing does again. */
  fault(): Promise<string | undefined>;
  close(): Promise<void>;
}

/**
 * A serving replica's part in migrations: it stands in the writers' list and waits for the schema. Unless a job
 * migrates before the deploy, it also applies pending index migrations, and never one of another kind.
 */
export function watchSchema(db: Db, migratedBeforeDeploy: boolean, log: Log): SchemaWatch {
  const folder = { db, ...FOLDER };
  const gate = createSchemaGate(folder);
  const closing = new AbortController();
  const { signal } = closing;
  let writer: WriterEntry | undefined;
  let reported = "";

  async function prepare(): Promise<void> {
    while (!signal.aborted) {
      try {
        writer ??= await registerWriter({ ...folder, service: "harness-engine" });
        if (migratedBeforeDeploy) return;
        await applyIndexMigrations({
          ...folder,
          signal,
          actor: "serve",
          leaseSeconds: 30,
          log: (line) => log.info(line),
        });
        return;
      } catch (error) {
        if (!signal.aborted) log.error({ err: error }, "The database could not be prepared");
        await sleep(RETRY_MILLISECONDS, undefined, { signal }).catch(() => {});
      }
    }
  }
  const preparing = prepare();

  return {
    async fault() {
      const { status, problems } = await gate.check();
      const report = problems.join(" ");
      if (report && report !== reported) log.warn({ problems }, `The schema is ${status}`);
      reported = report;
      if (status === "unhealthy") return report;
      return writer ? undefined : "Starting";
    },
    async close() {
      closing.abort();
      await preparing;
      // An entry that cannot be removed expires by itself.
      await writer?.close().catch(() => {});
    },
  };
}

export async function readSchemaStatus(db: Db): Promise<SchemaStatus> {
  const folder = { db, ...FOLDER };
  const [{ pending }, { problems }] = await Promise.all([status(folder), createSchemaGate(folder).check()]);
  return {
    store: "mongodb",
    status: pending.length > 0 ? "unhealthy" : problems.length > 0 ? "degraded" : "healthy",
    problems,
    migrations: readMigrations().map(({ id, description }) => ({ id, description, applied: !pending.includes(id) })),
  };
}
