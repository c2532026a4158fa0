// The store port: collections of documents, with only what MongoDB does atomically in one document.
import { z } from "zod";

/** JSON, except that a top-level field may also hold a `Date` or bytes. A field set to `undefined` is absent. */
export interface StoredDocument {
  _id: string;
}

export type Scalar = string | number | boolean | Date;

export interface Comparison {
  $in?: readonly Scalar[];
  /** Like `$ne`, also matches where the field is absent. */
  $nin?: readonly Scalar[];
  $ne?: Scalar;
  $gt?: Scalar;
  $gte?: Scalar;
  $lt?: Scalar;
  $lte?: Scalar;
  /** A null counts as absent. */
  $exists?: boolean;
  /** The field is a list that holds one of these. */
  $hasAny?: readonly string[];
  /** The field is text that contains this, whatever the letter case. */
  $includes?: string;
}

type Field<Document> = (keyof Document & string) | `${keyof Document & string}.${string}`;

/** Conditions that must all hold. An `undefined` one is refused, since ignoring it would widen the match. */
export type Where<Document> = { [Name in Field<Document>]?: Scalar | Comparison } & {
  $or?: readonly Where<Document>[];
  $and?: readonly Where<Document>[];
};

export interface Query<Document> {
  where: Where<Document>;
  sort?: { [Name in Field<Document>]?: 1 | -1 };
  skip?: number;
  limit?: number;
  /** Returns only these top-level fields, and `_id`. */
  fields?: readonly (keyof Document & string)[];
  /** Leaves out these top-level fields. Ignored beside `fields`. */
  without?: readonly string[];
}

export interface DocumentSize extends StoredDocument {
  bytes: number;
}

/** A write resolves once it would survive a power cut. One that rejects may still have been applied. */
export interface Collection<Document extends StoredDocument> {
  get(id: string): Promise<Document | undefined>;
  find(query: Query<Document>): Promise<Document[]>;
  /** How large the documents are that `find` would read, roughly. Even for large ones it takes this process little time. */
  sizes(query: Pick<Query<Document>, "where" | "sort" | "limit">): Promise<DocumentSize[]>;
  /** `along` changes only the speed: it names the order of an index that holds every field of `where`. */
  count(where: Where<Document>, along?: Query<Document>["sort"]): Promise<number>;
  /** Resolves to false, and changes nothing, if the id or a unique key is taken. */
  insert(document: Document): Promise<boolean>;
  /** Inserts or replaces. */
  put(document: Document): Promise<void>;
  /**
   * Sets top-level fields, and removes those given as `undefined`. Resolves to the number of documents matched, so
   * with an `_id` and an expected value in `where` this is a compare-and-set.
   */
  update(where: Where<Document>, changes: Partial<Omit<Document, "_id">>): Promise<number>;
  /** Resolves to the number of documents deleted. */
  delete(where: Where<Document>): Promise<number>;
}

export const schemaStatusSchema = z.object({
  store: z.enum(["sqlite", "mongodb"]),
  status: z
    .enum(["healthy", "degraded", "unhealthy"])
    .describe("`unhealthy`: a migration is pending. `degraded`: all are applied, but something has changed since."),
  problems: z.array(z.string()),
  migrations: z.array(z.object({ id: z.string(), description: z.string(), applied: z.boolean() })),
});

export type SchemaStatus = z.output<typeof schemaStatusSchema>;

export interface Store {
  /** True if no other engine can be using this store, so every run found open at start has lost its owner. */
  readonly exclusive: boolean;
  /** The engine's own collections begin `harness_`. Their indexes are the files in `migrations/`. */
  collection<Document extends StoredDocument>(name: string): Collection<Document>;
  /** Removes from the disk what has been deleted, where the store is the engine's own to do that for. */
  purge(): Promise<void>;
  ping(): Promise<void>;
  /** Why the schema is not yet the one that this release needs, if it is not. */
  schemaFault(): Promise<string | undefined>;
  /** For an admin. It is read afresh each time. */
  schemaStatus(): Promise<SchemaStatus>;
  close(): Promise<void>;
}

/** The store did not answer, and may well do so if asked again. */
export class StoreUnavailableError extends Error {
  constructor(cause: unknown) {
    super("The database is not answering", { cause });
  }
}

export function isComparison(field: string, condition: unknown): condition is Comparison {
  if (condition === undefined) throw new TypeError(`The condition on ${field} is undefined`);
  return typeof condition === "object" && !(condition instanceof Date);
}
