// The port's queries as SQL over tables of (id, document).
import { isAscii } from "node:buffer";
import { type Comparison, isComparison, type Query, type Scalar, type Where } from "../store.ts";
import { encodeValue } from "./documents.ts";

export type Parameter = string | number;

const ORDERINGS = { $gt: ">", $gte: ">=", $lt: "<", $lte: "<=", $ne: "IS NOT" } as const;
const LIST = "(SELECT value FROM json_each(?))";

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Spelled out rather than bound, since SQLite matches an index by the text of its expression. */
export function column(field: string): string {
  return field === "_id" ? "id" : `(document ->> '$.${field.replaceAll("'", "''")}')`;
}

function parameter(value: Scalar): Parameter {
  if (value instanceof Date) return JSON.stringify(encodeValue(value));
  return typeof value === "boolean" ? Number(value) : value;
}

function compare(value: string, operator: keyof Comparison, operand: unknown, parameters: Parameter[]): string {
  if (operator === "$exists") return `${value} IS ${operand ? "NOT NULL" : "NULL"}`;
  parameters.push(Array.isArray(operand) ? JSON.stringify(operand.map(parameter)) : parameter(operand as Scalar));
  switch (operator) {
    case "$in":
      return `${value} IN ${LIST}`;
    case "$nin":
      return `(${value} IS NULL OR ${value} NOT IN ${LIST})`;
    case "$hasAny":
      // The range holds every list but the empty one, and unlike the search it can be answered by an index.
      return `(${value} > '[' AND ${value} < '[]' AND EXISTS (SELECT 1 FROM json_each(${value}) WHERE value IN ${LIST}))`;
    case "$includes":
      // SQLite's own lower() knows only ASCII, but is several times as fast as a call into JavaScript.
      return isAscii(Buffer.from(operand as string))
        ? `instr(lower(${value}), lower(?))`
        : `includes_text(${value}, ?)`;
    default:
      return `${value} ${ORDERINGS[operator]} ?`;
  }
}

/** Appends the values that the returned condition binds to `parameters`. */
export function whereSql<Document>(where: Where<Document>, parameters: Parameter[]): string {
  const conditions = Object.entries<unknown>(where).flatMap(([field, condition]): string[] => {
    if (field === "$or" || field === "$and") {
      const parts = (condition as Where<Document>[]).map((part) => `(${whereSql(part, parameters)})`);
      return field === "$and" ? parts : [`(${parts.join(" OR ") || "0"})`];
    }
    if (isComparison(field, condition)) {
      return Object.entries(condition).map(([operator, operand]) =>
        compare(column(field), operator as keyof Comparison, operand, parameters),
      );
    }
    parameters.push(parameter(condition as Scalar));
    return [`${column(field)} = ?`];
  });
  return conditions.join(" AND ") || "1";
}

export function orderSql(sort: Record<string, number | undefined>): string {
  return Object.entries(sort)
    .map(([field, direction]) => `${column(field)} ${direction === -1 ? "DESC" : "ASC"}`)
    .join(", ");
}

function matchesSql<Document>(table: string, query: Query<Document>, parameters: Parameter[]): string {
  const where = whereSql(query.where, parameters);
  const order = query.sort ? ` ORDER BY ${orderSql(query.sort)}` : "";
  parameters.push(query.limit ?? -1, query.skip ?? 0);
  return `FROM ${table} WHERE ${where}${order} LIMIT ? OFFSET ?`;
}

export function selectSql<Document>(table: string, query: Query<Document>, parameters: Parameter[]): string {
  // Ids alone can come from an index.
  const selected = query.fields?.length === 0 ? "json_object('_id', id) AS document" : "document";
  return `SELECT ${selected} ${matchesSql(table, query, parameters)}`;
}

/** `octet_length` is answered from a row's header, without reading its content. */
export function sizesSql<Document>(table: string, query: Query<Document>, parameters: Parameter[]): string {
  return `SELECT id AS _id, octet_length(document) AS bytes ${matchesSql(table, query, parameters)}`;
}

/** Unless it is given an order, SQLite reads whole rows in preference to an index of expressions. */
export function countSql<Document>(table: string, { where, sort }: Query<Document>, parameters: Parameter[]): string {
  const order = sort ? ` ORDER BY ${orderSql(sort)} LIMIT -1` : "";
  return `SELECT count(*) AS count FROM (SELECT 1 FROM ${table} WHERE ${whereSql(where, parameters)}${order})`;
}
