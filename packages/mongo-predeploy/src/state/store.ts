import type { Binary, Collection, Db, Document } from "mongodb";
import { ReadConcern } from "../dependencies.ts";
import { Refusal } from "../errors.ts";

export const defaultPrefix = "predeploy";

export interface DatabaseOptions {
  db: Db;
  /** Names the tool's collections, such as `<prefix>_migrations`. The default is `predeploy`. */
  prefix?: string;
}

export interface Actor {
  actor: string;
  host: string;
}

export type Action = "up" | "down" | "sweep" | "restore" | "supersede" | "baseline";
export type Outcome = "applied" | "adopted" | "noop" | "kept" | "failed";

export interface HistoryEntry {
  action: Action;
  at: Date;
  durationMs: number;
  by: Actor;
  outcome?: Outcome;
  documents?: number;
  error?: string;
}

/** How far an unfinished step has come. */
export interface Work {
  action: Action;
  /** Names this step's saved documents, across retries. */
  run: string;
  /** How many walks are finished. A script may have several, and so may a lossy step that is run again. */
  walks: number;
  /** The last `_id` done, as the BSON of `{ _id }`, since an `_id` can itself be null. */
  checkpoint: Binary | null;
  scanned: number;
  changed: number;
  /** Whether any document may have been changed. */
  touched: boolean;
}

export interface IndexRecord {
  collection: string;
  /** The name in the file, and the name on the server. They differ where an equal index was adopted. */
  declaredName: string;
  name: string;
  /** Whether this migration built or dropped the index. Written first, so that a killed runner's build is ours. */
  changed: boolean;
  /** The definition as the server listed it. */
  signature?: string;
  /** For a `modifyIndex`: what it sets, and the BSON of the index's key and options before that. */
  settings?: IndexSettings;
  original?: Binary;
}

export interface IndexSettings {
  expireAfterSeconds?: number;
  hidden?: boolean;
}

export interface CollectionRecord {
  name: string;
  /** The names of the rules that the file gives. */
  sets: string[];
  /** Whether this migration created the collection, and the BSON of the rules that it replaced. Written first. */
  created: boolean;
  replaced?: Binary;
}

/** On record from just before a step with `unusedSince` begins to remove anything, until its down has finished. */
interface Contract {
  unusedSince: number;
  collection: string;
  /** The runs that may have saved documents, newest first. There are several if an unfinished down came between. */
  runs: string[];
}

export interface MigrationRecord {
  _id: string;
  version: number;
  checksum: string;
  kind: string;
  status: "running" | "applied" | "failed" | "rolledBack" | "superseded";
  /** What the last up did. */
  outcome?: Outcome;
  appliedAt?: Date;
  appliedBy?: Actor;
  durationMs?: number;
  sweptAt?: Date | null;
  supersededBy?: string;
  error?: string | null;
  work?: Work | null;
  index?: IndexRecord | null;
  collection?: CollectionRecord | null;
  contract?: Contract | null;
  /** The TTL for which the latest saved documents were deleted. */
  expiry?: { collection: string; name: string; seconds: number };
  /** When a lossy step last ran, and on which collections. */
  lossy?: { at: Date; collections: string[] };
  /** The latest run that saved documents, which is the one that `restore` puts back. */
  savedRun?: string;
  history: HistoryEntry[];
}

/** A document as it was before a lossy step. */
export interface SavedDocument {
  _id: string;
  migration: string;
  collection: string;
  before: Binary;
  /** Set where the document was too large for one entry: the `_id` of the entry that holds the rest. */
  continuedIn?: string;
  /** The SHA-256 of the document as the step left it, or null if the step deleted it. */
  after: string | null;
  /** For a step that runs while services write: the document as the step left it, to tell its change from theirs. */
  result?: Binary;
  /** Written by 0.1.0 alone, which could stop between two statements of a change. The SHA-256 at each such point. */
  partway?: string[];
  /** Set once the document is back. What happens to it after that is not the step's doing. */
  restored?: true;
}

export type Records = Map<string, MigrationRecord>;
type NamedDocument = Document & { _id: string };

/** The database and the tool's collections in it. */
export interface Store {
  db: Db;
  prefix: string;
  migrations: Collection<MigrationRecord>;
  lock: Collection<NamedDocument>;
  metadata: Collection<NamedDocument>;
  saved: Collection<SavedDocument>;
}

export function openStore({ db: given, prefix = defaultPrefix }: DatabaseOptions): Store {
  checkPrefix(prefix);
  // The promises rest on these settings, whatever the caller's client prefers.
  const db = given.client.db(given.databaseName, {
    readPreference: "primary",
    readConcern: new ReadConcern("local"),
    writeConcern: { w: "majority" },
    ignoreUndefined: false,
    promoteValues: true,
    promoteLongs: true,
    promoteBuffers: false,
    useBigInt64: false,
  });
  const own = { ignoreUndefined: true };
  return {
    db,
    prefix,
    migrations: db.collection(`${prefix}_migrations`, own),
    lock: db.collection(`${prefix}_migrations_lock`, own),
    metadata: db.collection(`${prefix}_metadata`, own),
    saved: db.collection(`${prefix}_migrations_saved`, own),
  };
}

export function checkPrefix(prefix: string): void {
  if (!/^[A-Za-z]\w{0,63}$/.test(prefix)) {
    throw new Refusal(`The prefix "${prefix}" must start with a letter and hold only letters, digits and "_".`);
  }
}

/** The records in order of version, as a majority has them. */
export async function readRecords({ migrations }: Store): Promise<Records> {
  const records = await migrations.find({}, { readConcern: "majority", batchSize: 10_000 }).toArray();
  return new Map(records.sort((left, right) => left.version - right.version).map((record) => [record._id, record]));
}
