// The writers' list: each running instance of a service holds an entry, and lossy steps wait until there are none.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { ignoring, ServerCode } from "../errors.ts";
import { type DatabaseOptions, openStore, type Store } from "../state/store.ts";

export interface WriterOptions extends DatabaseOptions {
  service: string;
  /** How long the entry outlives a process that dies. The default is 30. */
  expirySeconds?: number;
  /** Told when the entry could not be renewed. It is tried again by itself. */
  onError?: (error: unknown) => void;
}

export interface WriterEntry {
  /** Leaves the list. Call it after the service's last write. */
  close(): Promise<void>;
}

export interface Writer {
  service: string;
  host: string;
  expiresAt: Date;
}

const writers = { _id: { $regex: "^writer:" } };
const everRegistered = { _id: "writers" };

/** Enters this process in the writers' list and keeps it there until `close`, or until it dies. */
export async function registerWriter(options: WriterOptions): Promise<WriterEntry> {
  const { service, expirySeconds = 30, onError = () => {} } = options;
  const { metadata } = openStore(options);
  const _id = `writer:${randomUUID()}`;
  const entry = {
    service: { $literal: service },
    host: { $literal: hostname() },
    expiresAt: { $add: ["$$NOW", expirySeconds * 1000] },
  };
  const renew = (): Promise<unknown> => metadata.updateOne({ _id }, [{ $set: entry }], { upsert: true });

  await renew();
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
  const isLive = { ...writers, $expr: { $gte: ["$expiresAt", "$$NOW"] } };
  return metadata.find<Writer>(isLive, { projection: { _id: 0 } }).toArray();
}

export async function hasEverHadWriters({ metadata }: Store): Promise<boolean> {
  return (await metadata.findOne(everRegistered)) !== null;
}
