// A collection's options and rules as the server has them, and how they differ from a file's.
import type { Db } from "mongodb";
import { decodeExactly, entriesOf, fieldOf, plainNumber, toExtendedJson } from "../documents.ts";
import type { CollectionDefinition } from "../files/definition.ts";
import type { Migration } from "../files/migrations.ts";
import { shorten } from "../format.ts";
import { canonical, isSameCollation } from "../indexes/compare.ts";
import type { Records } from "../state/store.ts";

export type Rules = Pick<CollectionDefinition, "validator" | "validationLevel" | "validationAction">;

/** What the server does where it is told nothing. An empty validator is none. */
export const defaultRules: Required<Rules> = { validator: {}, validationLevel: "strict", validationAction: "error" };

export interface LiveCollection {
  /** `collection`, `timeseries` or `view`. */
  type: string;
  /** What was fixed when it was created. */
  options: Record<string, unknown>;
  rules: Required<Rules>;
}

/** Read exactly, since a validator has to go back with its number types and key order. */
export async function readCollection(db: Db, name: string): Promise<LiveCollection | undefined> {
  const reply = await db.command({ listCollections: 1, filter: { name } }, { fieldsAsRaw: { firstBatch: true } });
  const [listed] = reply.cursor.firstBatch.map(decodeExactly);
  if (!listed) return undefined;
  const all = entriesOf(fieldOf(listed, "options"));
  return {
    type: String(fieldOf(listed, "type")),
    options: Object.fromEntries(all.filter(([option]) => !(option in defaultRules))),
    rules: { ...defaultRules, ...rulesIn(Object.fromEntries(all)) },
  };
}

/** The rules that the object gives. */
export function rulesIn(source: object): Rules {
  return Object.fromEntries(entriesOf(source).filter(([name, value]) => name in defaultRules && value !== undefined));
}

/** Those of the wanted rules that are not in force. */
export function rulesToChange(wanted: Rules, live: Required<Rules>): Rules {
  return Object.fromEntries(
    entriesOf(wanted).filter(([name, value]) => canonical(value) !== canonical(fieldOf(live, name))),
  );
}

/** Each declared option that the collection does not have, as a phrase. What a file leaves out may be anything. */
export function optionMismatches({ options = {} }: CollectionDefinition, live: LiveCollection): string[] {
  if (live.type === "view") return ["it is a view"];
  return Object.entries(options)
    .filter(([name, declared]) => !hasOption(name, declared, live.options[name]))
    .map(([name, declared]) => describeDifference(name, live.options[name], declared));
}

function hasOption(name: string, declared: unknown, live: unknown): boolean {
  if (name === "collation") return isSameCollation(declared, live);
  if (name === "capped" || name === "clusteredIndex") return Boolean(declared) === Boolean(live);
  if (name === "timeseries")
    return entriesOf(declared).every(([key, value]) => plainNumber(fieldOf(live, key)) === value);
  return plainNumber(live) === declared;
}

function describeDifference(name: string, live: unknown, declared: unknown): string {
  const found = live === undefined ? "not set" : shorten(toExtendedJson(plainNumber(live)));
  return `${name} is ${found}, not ${shorten(toExtendedJson(declared))}`;
}

/** Where the server's collections differ from what the applied migrations declare. */
export async function collectionDrift(db: Db, migrations: Migration[], records: Records): Promise<string[]> {
  const drift: string[] = [];
  for (const { id, version, definition } of migrations) {
    if (definition.kind !== "collection" || records.get(id)?.status !== "applied") continue;
    const { collection } = definition;
    // From the records, since the later migration may be a newer release's, and not in this folder.
    const setLater = [...records.values()]
      .filter((record) => record.version > version && record.collection?.name === collection)
      .flatMap((record) => record.collection?.sets ?? []);
    const standing = rulesIn(Object.fromEntries(entriesOf(definition).filter(([name]) => !setLater.includes(name))));

    const live = await readCollection(db, collection);
    const differences = live
      ? [
          ...optionMismatches(definition, live),
          ...entriesOf(rulesToChange(standing, live.rules)).map(([name, declared]) =>
            describeDifference(name, fieldOf(live.rules, name), declared),
          ),
        ]
      : ["the collection is missing"];
    drift.push(...differences.map((difference) => `${id}: in ${collection}, ${difference}.`));
  }
  return drift;
}
