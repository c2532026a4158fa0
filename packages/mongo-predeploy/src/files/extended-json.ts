import { readFileSync } from "node:fs";
import type { Node, ParseError } from "jsonc-parser";
import { BSON, getNodeValue, parseTree, printParseErrorCode } from "../dependencies.ts";
import { documentOf } from "../documents.ts";
import { messageOf, Refusal } from "../errors.ts";

const maximumBytes = 4 * 1024 * 1024;
const maximumDepth = 100;
const tooDeep = `it is nested more than ${maximumDepth} levels deep`;

/** The file's text without a byte order mark and with `\n` line ends, so that no checkout changes a checksum. */
export function readText(path: string): string {
  try {
    const bytes = readFileSync(path);
    if (bytes.length > maximumBytes) throw new Error("it is larger than 4 MB");
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw new Refusal(`${path}: cannot be read: ${messageOf(error)}`);
  }
}

/** Reads Extended JSON. Unlike `JSON.parse` it keeps key order and number types, and allows comments. */
export function readExtendedJson(path: string): unknown {
  const text = readText(path);
  const refuse = (offset: number, cause: string): never => {
    throw new Refusal(`${path}:${text.slice(0, offset).split("\n").length}: ${cause}`);
  };

  function valueAt(node: Node, depth: number): unknown {
    if (depth > maximumDepth) refuse(node.offset, tooDeep);
    const children = node.children ?? [];
    if (node.type === "array") return children.map((child) => valueAt(child, depth + 1));
    if (node.type === "number") return leafAt(node, () => numberOf(text.slice(node.offset, node.offset + node.length)));
    if (node.type !== "object") return node.value;

    const fields = new Map<string, unknown>();
    for (const property of children) {
      const [{ value: name }, value] = property.children as [Node, Node];
      if (fields.has(name)) refuse(property.offset, `the key "${name}" appears twice`);
      if (name.includes("\0")) refuse(property.offset, "a key contains a null character");
      if (typeKeys.has(name)) return leafAt(node, () => typedValueOf(name, getNodeValue(node)));
      fields.set(name, valueAt(value, depth + 1));
    }
    return documentOf([...fields]);
  }

  function leafAt(node: Node, convert: () => unknown): unknown {
    try {
      return convert();
    } catch (error) {
      return refuse(node.offset, messageOf(error));
    }
  }

  const errors: ParseError[] = [];
  let tree: Node | undefined;
  try {
    tree = parseTree(text, errors, { allowTrailingComma: true });
  } catch {
    refuse(0, tooDeep); // The parser throws only when it runs out of stack.
  }
  const [error] = errors;
  if (error) {
    const cause = printParseErrorCode(error.error).replace(/\B[A-Z]/g, " $&");
    const found = text.slice(error.offset, error.offset + Math.min(error.length, 30));
    refuse(error.offset, `not valid JSON: ${cause.toLowerCase()}${found && ` at ${found}`}`);
  }
  return tree && valueAt(tree, 0);
}

/** As Extended JSON has it: a fraction or an exponent makes a double, and an integer takes the smallest type. */
function numberOf(literal: string): unknown {
  if (/[.eE]/.test(literal)) return new BSON.Double(Number(literal));
  const value = Number(literal);
  return value === (value | 0) ? value | 0 : BSON.Long.fromStringStrict(literal);
}

const typeKeys = new Set([
  ...["$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$date", "$oid", "$uuid", "$binary"],
  ...["$regularExpression", "$timestamp", "$minKey", "$maxKey"],
]);

/** The driver's own reader turns a malformed number or date into zero, so those are read strictly here. */
function typedValueOf(key: string, wrapper: Record<string, unknown>): unknown {
  if (Object.keys(wrapper).length > 1) throw new Error(`${key} must be the only key of its object`);
  const content = wrapper[key];
  if (key.startsWith("$number") && typeof content !== "string") throw new Error(`${key} takes its digits in quotes`);
  if (key === "$numberInt") return BSON.Int32.fromString(String(content)).value;
  if (key === "$numberLong") return BSON.Long.fromStringStrict(String(content));
  if (key === "$numberDouble") return BSON.Double.fromString(String(content));
  if (key === "$date" && typeof content === "string") return dateOf(content);
  if (key === "$date" && typeof content === "number") return new Date(content);

  const value = BSON.EJSON.parse(JSON.stringify(wrapper), { relaxed: false });
  if (value instanceof BSON.BSONValue || (value instanceof Date && !Number.isNaN(value.getTime()))) return value;
  throw new Error(`${JSON.stringify(content)} is not a valid ${key}`);
}

function dateOf(text: string): Date {
  // Without a zone, the time would depend on the machine that runs the migration.
  const day = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d))?$/.exec(text)?.[1];
  const date = new Date(text);
  if (day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) return date;
  throw new Error(`"${text}" is not a date with a time zone, such as "2026-10-14T09:30:00Z"`);
}
