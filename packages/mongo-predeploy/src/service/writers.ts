// The writers' list: each running instance of a service holds an entry, with its schema version. Lossy steps wait
// until there are none, and a step with `unusedSince` until there are no older ones.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { ignoring, Refusal, ServerCode } from "../errors.ts";
import { readFolder } from "../files/folder.ts";
import { contractsAgainst } from "../state/records.ts";
import { type DatabaseOptions, openStore, readRecords, type Store } from "../state/store.ts";

export interface WriterOptions extends DatabaseOptions {
  service: string;
  /** The release's folder of migrations, whose highest version is announced as its schema version. */
  dir?: string;
  /** In place of `dir`, for a service that does not carry the folder. */
  schemaVersion?: number;
  /** How long the entry outlives a process that dies. The default is 30. */
  expirySeconds?: number;
  /**
   * Told when the entry could not be renewed, which is tried again by itself. It gets a `Refusal` if the entry had
   * expired, as in a long pause, and a step has meanwhile removed something that this release uses.
   */
  onError?: (error: unknown) => void;
}

export interface WriterEntry {
  /** Leaves the list. Call it after the service's last write. */
  close(): Promise<void>;
}

export interface Writer {
  service: string;
  host: string;
  schemaVersion?: number;
  expiresAt: Date;
}

const writers = { _id: { $regex: "^writer:" } };
const isLive = { $expr: { $gte: ["$expiresAt", "$$NOW"] } };
const everRegistered = { _id: "writers" };

/**
 * Enters this process in the writers' list and keeps it there until `close`, or until it dies. Throws a `Refusal` if
 * a step with `unusedSince` has removed something that this release uses.
 */
export async function registerWriter(options: WriterOptions): Promise<WriterEntry> {
  const { service, dir, expirySeconds = 30, onError = () => {} } = options;
  const schemaVersion = options.schemaVersion ?? (dir === undefined ? undefined : readFolder(dir).length);
  if (schemaVersion !== undefined && !(Number.isInteger(schemaVersion) && schemaVersion >= 0)) {
    throw new Refusal(`schemaVersion must be a whole number, not ${JSON.stringify(schemaVersion)}.`);
  }
  const store = openStore(options);
  const { metadata } = store;
  const _id = `writer:${randomUUID()}`;
  const entry = {
    service: { $literal: service },
    host: { $literal: hostname() },
    ...(schemaVersion !== undefined && { schemaVersion }),
    expiresAt: { $add: ["$$NOW", expirySeconds * 1000] },
  };

  /** Returns why this release may not write, if so. */
  async function enter(): Promise<string | undefined> {
    await metadata.updateOne({ _id }, [{ $set: entry }], { upsert: true });
    // Only after entering the list: a step that is starting now has either seen the entry or is on record.
    return schemaVersion === undefined ? undefined : contractsAgainst(schemaVersion, await readRecords(store))[0];
  }

  /** No step has waited for an entry that had expired. It goes back in all the same, since the process is running. */
  async function renew(): Promise<void> {
    const { matchedCount } = await metadata.updateOne({ _id, ...isLive }, [{ $set: entry }]);
    const obstacle = matchedCount === 0 && (await enter());
    if (obstacle) throw new Refusal(obstacle);
  }

  const obstacle = await enter();
  if (obstacle) {
    await metadata.deleteOne({ _id });
    throw new Refusal(obstacle);
  }
  await metadata
    .updateOne(everRegistered, { $setOnInsert: { since: new Date() } }, { upsert: true })
    .catch(ignoring(ServerCode.duplicateKey));
  await metadata.deleteMany({ ...writers, $expr: { $lt: ["$expiresAt", "$$NOW"] } });

  let renewal: Promise<unknown> | undefined;
  const heartbeat = setInterval(
    () => {
      renewal ??= renew()
        .catch(onError)
        .finally(() => {
          renewal = undefined;
        });
    },
    (expirySeconds * 1000) / 3,
  ).unref();

  return {
    async close() {
      clearInterval(heartbeat);
      await renewal;
      await metadata.deleteOne({ _id });
    },
  };
}

export function liveWriters({ metadata }: Store): Promise<Writer[]> {
  return metadata.find<Writer>({ ...writers, ...isLive }, { projection: { _id: 0 } }).toArray();
}

export async function hasEverHadWriters({ metadata }: Store): Promise<boolean> {
  return (await metadata.findOne(everRegistered)) !== null;
}
