// Rewrites a schema of any draft, or of OpenAPI, so that Ajv never refuses a value that its author would accept.
import { isJsonObject, stringifyJson } from "../../common/exact-json.ts";
import { mapValues } from "../../common/map-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { updateBounds } from "../../models/tool-schema.ts";
import { regExpOf } from "./patterns.ts";

const words = (list: string): string[] => list.split(" ");
const SUBSCHEMAS = words(
  "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties " +
    "propertyNames allOf anyOf oneOf not if then else",
);
const SCHEMA_MAPS = words("properties patternProperties dependencies dependentSchemas $defs definitions");
const DEFINITIONS = ["$defs", "definitions"];

/** The schemas that are directly inside this one. */
export function subschemasOf(schema: JsonObject): JsonObject[] {
  const named = SCHEMA_MAPS.flatMap((keyword) => Object.values(schema[keyword] ?? {}));
  return [...named, ...SUBSCHEMAS.flatMap((keyword) => schema[keyword])].filter(isJsonObject);
}

export interface Portable {
  schema: JsonObject;
  /** It lists a tuple under `items`, as drafts before 2020-12 do. */
  hasOldTuples: boolean;
}

/** OpenAPI's way to allow null. Authors seldom repeat it in an `enum`, and put it beside `$ref` and `allOf` too. */
function allowNull(schema: JsonObject): JsonObject {
  const { nullable, ...rest } = schema;
  if (nullable !== true) return rest;
  if (["$ref", "allOf", "anyOf", "oneOf", "const"].some((keyword) => keyword in rest)) {
    return { if: { type: "null" }, else: rest };
  }
  if (rest.type) rest.type = [...new Set([rest.type, "null"].flat())];
  if (Array.isArray(rest.enum)) rest.enum = [...rest.enum, null];
  return rest;
}

class Rewriter {
  hasOldTuples = false;
  /** How many rules so far are left for the tool itself to check. */
  unchecked = 0;

  constructor(
    private readonly draft: number,
    private readonly namesItsParts: boolean,
    /** Whether a reference may lead to such a rule. */
    private readonly doubtsReferences: boolean,
  ) {}

  rewrite(given: unknown): unknown {
    if (Array.isArray(given)) return given.map((part) => this.rewrite(part));
    if (!isJsonObject(given)) return given;
    // Up to draft 07, the rules beside a reference do not count.
    const isBare = this.draft <= 7 && typeof given.$ref === "string";
    const { $schema, $async, id, ...schema } = Object.fromEntries(
      Object.entries(given).filter(
        ([keyword, value]) =>
          // Servers written in Go give null for an empty list or map.
          (value !== null || keyword === "const") &&
          (!isBare || ["$ref", "nullable", ...DEFINITIONS].includes(keyword)),
      ),
    );
    if (this.draft <= 4 && typeof id === "string") schema.$id = id;
    if (!Array.isArray(schema.required)) delete schema.required;
    if (Array.isArray(schema.items)) this.hasOldTuples = true;
    updateBounds(schema);
    const before = this.unchecked;
    this.#dropUncheckable(schema);
    this.#rewriteParts(schema);
    // A rule that was dropped may be the one that knew of a property.
    if (this.unchecked > before) delete schema.unevaluatedProperties;
    return allowNull(schema);
  }

  #dropUncheckable(schema: JsonObject): void {
    const { $ref, pattern, patternProperties, format } = schema;
    const drop = (...keywords: string[]): void => {
      for (const keyword of keywords) delete schema[keyword];
      this.unchecked++;
    };
    // Validators disagree on what a format allows, and the current drafts make it a hint.
    if (format) drop("format");
    if (typeof pattern === "string" && !regExpOf(pattern)) drop("pattern");
    if (!Object.keys(patternProperties ?? {}).every(regExpOf)) {
      drop("patternProperties", "additionalProperties");
    }
    // Ajv refuses valid values under these, as the JSON Schema Test Suite shows.
    for (const keyword of ["$dynamicRef", "$recursiveRef", "unevaluatedItems"]) if (keyword in schema) drop(keyword);
    if ("if" in schema && "unevaluatedProperties" in schema) drop("unevaluatedProperties");
    if (typeof $ref !== "string") return;
    if (!$ref.startsWith("#") && !this.namesItsParts) drop("$ref");
    else if (this.doubtsReferences) this.unchecked++;
  }

  #rewriteParts(schema: JsonObject): void {
    for (const keyword of SCHEMA_MAPS) {
      const map = schema[keyword];
      if (!isJsonObject(map)) continue;
      schema[keyword] = mapValues(map, (part) => this.rewrite(part));
    }
    const loosened = SUBSCHEMAS.filter((keyword) => {
      const before = this.unchecked;
      if (keyword in schema) schema[keyword] = this.rewrite(schema[keyword]);
      return this.unchecked > before;
    });
    // Under these keywords, a part that accepts too much makes the whole refuse too much.
    if (loosened.includes("not")) delete schema.not;
    if (loosened.includes("contains")) delete schema.maxContains;
    if (loosened.includes("if")) for (const keyword of ["if", "then", "else"]) delete schema[keyword];
    if (loosened.includes("oneOf")) {
      schema.allOf = [...[schema.allOf ?? []].flat(), { anyOf: schema.oneOf }];
      delete schema.oneOf;
    }
  }
}

export function portableSchema(given: JsonObject): Portable {
  const draft = Number(/draft(?:-0|\/)(\d+)/.exec(String(given.$schema))?.[1] ?? 2020);
  const namesItsParts = (draft <= 4 ? /"id":"/ : /"\$id":"/).test(stringifyJson(given));
  const survey = new Rewriter(draft, namesItsParts, false);
  const schema = survey.rewrite(given);
  return {
    schema: (survey.unchecked ? new Rewriter(draft, namesItsParts, true).rewrite(given) : schema) as JsonObject,
    hasOldTuples: survey.hasOldTuples || draft === 2019,
  };
}
