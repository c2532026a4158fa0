import { createHash } from "node:crypto";
import { BSON } from "../dependencies.ts";
import { entriesOf, isDocument } from "../documents.ts";

export function sha256(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Covers what a migration does. Databases keep these values, so what goes into them can never change. */
export function checksumOf(id: string, definition: unknown, moduleText: string | undefined): string {
  const meaningful = entriesOf(definition).filter((entry) => !saysNothing(entry));
  const covered = { id, definition: section(new Map(meaningful)), module: moduleText ?? null };
  return `sha256:${sha256(BSON.serialize(covered))}`;
}

function saysNothing([key, value]: [string, unknown]): boolean {
  if (key === "requiresBinding") return value === false;
  if (key === "options") return isDocument(value) && entriesOf(value).length === 0;
  if (key === "supersedes") return Array.isArray(value) && value.length === 0;
  return ["description", "$schema", "allowMissingCollection"].includes(key);
}

// Keys are sorted where the server ignores their order. It heeds it in an index key, a pipeline and a literal value.

function section(value: unknown): unknown {
  return sorted(value, (key, field) => {
    if (["options", "collation", "weights", "up", "down", "timeseries", "clusteredIndex"].includes(key))
      return section(field);
    if (["filter", "partialFilterExpression", "validator"].includes(key)) return query(field);
    if (key === "arrayFilters") return queries(field);
    if (key === "update") return sorted(field, (_operator, operands) => sorted(operands));
    return field;
  });
}

function query(value: unknown): unknown {
  return sorted(value, (key, condition) => {
    if (["$and", "$or", "$nor"].includes(key)) return queries(condition);
    if (key === "$elemMatch" || key === "$not") return query(condition);
    const isOperators = !key.startsWith("$") && entriesOf(condition).every(([name]) => name.startsWith("$"));
    return isOperators ? query(condition) : condition;
  });
}

function queries(value: unknown): unknown {
  return Array.isArray(value) ? value.map(query) : value;
}

function sorted(value: unknown, each = (_key: string, field: unknown): unknown => field): unknown {
  if (!isDocument(value)) return value;
  const entries = entriesOf(value).sort(([left], [right]) => (left < right ? -1 : 1));
  return new Map(entries.map(([key, field]) => [key, each(key, field)]));
}
