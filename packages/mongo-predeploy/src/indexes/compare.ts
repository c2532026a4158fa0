// Judges equality without writing, for the gate, `status` and `plan`. Where it may write, the runner asks the server.
import { BSON } from "mongodb";
import { entriesOf, fieldOf, plainNumber, toExtendedJson } from "../documents.ts";
import type { IndexShape, LiveIndex } from "./live.ts";

export function isAsDeclared(declared: IndexShape, live: LiveIndex): boolean {
  const collation = declared.options?.collation ?? live.defaultCollation;
  return essenceOf(declared) === essenceOf(live) && isSameCollation(collation, live.options.collation);
}

export function hasSameKey(left: IndexShape, right: IndexShape): boolean {
  return canonical(keyOf(left)) === canonical(keyOf(right));
}

/** Equal for two listings of the same index. */
export function signatureOf(live: LiveIndex): string {
  return `${essenceOf(live)} ${canonical(entriesOf(live.options.collation))}`;
}

function essenceOf(index: IndexShape): string {
  const { options = {} } = index;
  const textFields = entriesOf(index.key).filter(([field, type]) => type === "text" && field !== "_fts");
  const weights = new Map([
    ...textFields.map(([field]): [string, unknown] => [field, 1]),
    ...entriesOf(options.weights),
  ]);
  return canonical([
    keyOf(index),
    ["unique", "sparse", "hidden"].filter((flag) => plainNumber(options[flag])),
    clausesOf(options.partialFilterExpression),
    [...weights].map(canonical).sort(),
    options.default_language ?? "english",
    options.language_override ?? "language",
    pathsOf(options.wildcardProjection).sort(),
    ["expireAfterSeconds", "bits", "min", "max"].map((name) => options[name] ?? null),
  ]);
}

/** The server lists all of a text index's fields as the pair `_fts`, `_ftsx`. */
function keyOf({ key }: IndexShape): unknown[] {
  const parts = entriesOf(key).filter(([field]) => field !== "_ftsx");
  return parts.flatMap(([field, type], index): unknown[] => {
    if (type !== "text") return [[field, type]];
    return parts[index - 1]?.[1] === "text" ? [] : ["text"];
  });
}

/** The server fills in the rest, in part by locale. These are the defaults that every locale shares. */
export function isSameCollation(declared: unknown, live: unknown): boolean {
  if (declared === undefined || fieldOf(declared, "locale") === "simple") {
    return (fieldOf(live, "locale") ?? "simple") === "simple";
  }
  const expected = new Map([
    ...entriesOf({ strength: 3, caseLevel: false, numericOrdering: false }),
    ...entriesOf(declared),
  ]);
  return [...expected].every(([name, value]) => plainNumber(fieldOf(live, name)) === value);
}

/** A filter as a sorted list of conditions, so that field order, `$and` and `$eq` make no difference. */
function clausesOf(filter: unknown): string[] {
  const clauses = entriesOf(filter).flatMap(([field, condition]) => {
    const branches = Array.isArray(condition) ? condition.map(clausesOf) : [];
    if (field === "$and") return branches.flat();
    if (field === "$or") return [canonical([field, branches.map(canonical).sort()])];
    const isOperators = entriesOf(condition)[0]?.[0].startsWith("$");
    const operators = entriesOf(isOperators ? condition : { $eq: condition });
    return operators.map(([operator, operand]) => canonical([field, ...conditionOf(operator, operand)]));
  });
  return [...new Set(clauses)].sort();
}

function conditionOf(operator: string, operand: unknown): unknown[] {
  const asSet = (values: unknown[]): string[] => [...new Set(values.map(canonical))].sort();
  if (operator === "$exists") return [operator, Boolean(plainNumber(operand))];
  if (operator === "$type") return [operator, asSet([operand].flat().map(typeNumberOf))];
  if (operator !== "$in" && operator !== "$eq") return [operator, operand];
  return ["$in", asSet(operator === "$in" && Array.isArray(operand) ? operand : [operand])];
}

function typeNumberOf(type: unknown): unknown {
  return fieldOf({ ...BSON.BSONType }, String(type)) ?? type;
}

function pathsOf(projection: unknown, parent = ""): string[] {
  return entriesOf(projection).flatMap(([field, value]) =>
    entriesOf(value).length > 0 ? pathsOf(value, `${parent}${field}.`) : `${parent}${field}:${!!plainNumber(value)}`,
  );
}

/** Text that is equal for equal values, whatever the types of their numbers. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  const entries = entriesOf(value);
  return entries.length > 0 ? `{${entries.map(canonical)}}` : toExtendedJson(plainNumber(value));
}
