// The JSON Schema that an agent's answer must fit. A person wrote it, so unlike a tool's, a mistake in it is refused.
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { closest } from "../../common/closest.ts";
import { messageOf } from "../../common/errors.ts";
import { isJsonObject, parseJson, stringifyJson } from "../../common/exact-json.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { type Check, compileCheck, type Verdict } from "./check.ts";
import { portableSchema, subschemasOf } from "./dialects.ts";
import { regExpOf } from "./patterns.ts";

const MAX_CHARACTERS = 32_000;
const MAX_DEPTH = 32;
const QUOTED_CHARACTERS = 200;
const FENCED = /^```(?:json)?[^\S\n]*\n(.*)\n```$/is;

const drafts = { current: new Ajv2020({ strict: false }), older: new Ajv2019({ strict: false }) };
const KEYWORDS = [...Object.keys(drafts.current.RULES.keywords), "additionalItems", "example"];

/** By a schema's text, since a client sends the same one with every request. */
const checks = new LRUCache<string, Check>({ max: 200 });

const TYPES: unknown[] = ["string", "number", "integer", "boolean", "object", "array", "null"];

/** As in `{ cause: { type: string } }` or `{ cause: string }`, where `properties` has been forgotten. */
const looksLikeProperty = (name: string, value: unknown): boolean =>
  !name.startsWith("x-") && TYPES.includes(isJsonObject(value) ? value.type : value);

/** A validator skips what it does not know, so each of these would let a wrong answer pass. */
function requireCheckable(schema: JsonObject, depth = 0): void {
  if (depth > MAX_DEPTH) throw new Error(`Nested more than ${MAX_DEPTH} deep`);
  for (const keyword of Object.keys(schema).filter((name) => !KEYWORDS.includes(name))) {
    if (looksLikeProperty(keyword, schema[keyword])) {
      throw new Error(`Unknown keyword "${keyword}". A property's schema goes under "properties"`);
    }
    const meant = closest(keyword, KEYWORDS);
    if (meant) throw new Error(`Unknown keyword "${keyword}". Did you mean "${meant}"?`);
  }
  const { $ref, pattern, type } = schema;
  if (typeof type === "string" && !TYPES.includes(type)) {
    throw new Error(`Unknown type "${type}". The types are ${TYPES.join(", ")}`);
  }
  if (typeof $ref === "string" && !$ref.startsWith("#")) throw new Error(`"$ref" must begin with "#": ${$ref}`);
  if (typeof pattern === "string" && !regExpOf(pattern)) throw new Error(`Not a JavaScript pattern: ${pattern}`);
  for (const part of subschemasOf(schema)) requireCheckable(part, depth + 1);
}

/** Throws, with the reason, if the schema has a mistake. */
export function outputCheck(schema: JsonObject): Check {
  const text = stringifyJson(schema);
  const known = checks.get(text);
  if (known) return known;
  if (text.length > MAX_CHARACTERS) throw new Error(`Longer than ${MAX_CHARACTERS.toLocaleString("en")} characters`);
  requireCheckable(schema);
  // Ajv takes only plain numbers, and knows each draft only by one spelling of its address.
  const { $schema: _draft, ...rounded } = JSON.parse(text);
  const ajv = portableSchema(schema).hasOldTuples ? drafts.older : drafts.current;
  if (!ajv.validateSchema(rounded)) throw new Error(ajv.errorsText(ajv.errors?.slice(0, 1), { dataVar: "schema" }));
  const check = compileCheck(schema, "output");
  checks.set(text, check);
  return check;
}

export const outputSchemaField = z
  .record(z.string(), z.unknown())
  .superRefine((schema, context) => {
    try {
      if (isJsonObject(schema)) outputCheck(schema);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
  })
  .describe("A JSON Schema. The answer is JSON that fits it, and is given as `output`.");

/** The value that an answer holds, or how it fails to fit. `subject` is whose time budget the check is charged to. */
export function readOutput(check: Check, answer: string, subject: string): Verdict {
  const text = answer.trim();
  let value: unknown;
  try {
    // Without a provider's help, many models put their JSON in a Markdown code block.
    value = parseJson(FENCED.exec(text)?.[1] ?? text);
  } catch {
    return { fault: `it is not JSON, and begins ${JSON.stringify(text.slice(0, QUOTED_CHARACTERS))}` };
  }
  return check(value, subject) ?? { fault: "it takes too long to check against the schema" };
}
