import { isJsonObject, stringifyJson } from "../common/exact-json.ts";
import { listOf, objectOf, objectsOf } from "../common/json-values.ts";
import { mapValues } from "../common/map-values.ts";
import type { JsonObject } from "../domain/messages.ts";

const SCHEMA_MAPS = ["properties", "patternProperties", "$defs", "definitions"];
const SUBSCHEMAS = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"];

const requiredOf = ({ required }: JsonObject): unknown[] => listOf(required);

/** Draft 04 says with a flag that a bound is exclusive. Later drafts put the bound itself there. */
export function updateBounds(schema: JsonObject): void {
  for (const [exclusive, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (schema[exclusive] === true && bound in schema) schema[exclusive] = schema[bound];
    else if (typeof schema[exclusive] === "boolean") delete schema[exclusive];
  }
}

/** Mends what schemas in the wild often have and providers refuse, which would fail the call for every tool. */
function mend(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(mend);
  if (!isJsonObject(schema)) return schema;
  const { $schema: _dialect, ...mended } = schema;
  for (const key in mended) if (mended[key] === null && key !== "const" && key !== "default") delete mended[key];
  updateBounds(mended);
  for (const key of SUBSCHEMAS) if (key in mended) mended[key] = mend(mended[key]);
  for (const key of SCHEMA_MAPS) {
    const map = mended[key];
    if (isJsonObject(map)) mended[key] = mapValues(map, mend);
    else delete mended[key];
  }
  if (Array.isArray(mended.items)) mended.items = { anyOf: mended.items };
  if ([mended.type].flat().includes("array")) mended.items ??= {};
  if (!Array.isArray(mended.required)) delete mended.required;
  return mended;
}

/** Follows a reference into the root schema's own definitions. */
export function dereference(schema: JsonObject, root: JsonObject): JsonObject {
  const [, section = "", name = ""] = /^#\/(\$defs|definitions)\/(.+)$/.exec(String(schema.$ref)) ?? [];
  const target = objectOf(root[section])[name];
  const { $ref: _reference, ...siblings } = schema;
  return isJsonObject(target) ? { ...target, ...siblings } : schema;
}

/** One object with the properties of every branch, which requires only what each valid value has. */
function flatten(root: JsonObject): JsonObject {
  const { allOf, anyOf, oneOf, not: _not, enum: _enum, required: _required, ...rest } = dereference(root, root);
  const branches = (list: unknown): JsonObject[] => objectsOf(list).map((branch) => dereference(branch, root));
  const always = [dereference(root, root), ...branches(allOf)];
  const choices = [branches(anyOf), branches(oneOf)];

  const variants = new Map<string, Map<string, unknown>>();
  for (const { properties } of [...always, ...choices.flat()]) {
    for (const [name, schema] of Object.entries(properties ?? {})) {
      variants.set(name, (variants.get(name) ?? new Map()).set(stringifyJson(schema), schema));
    }
  }
  const properties = [...variants].map(([name, schemas]) => {
    const distinct = [...schemas.values()];
    return [name, distinct.length === 1 ? distinct[0] : { anyOf: distinct }];
  });
  const inEveryBranch = choices.flatMap((choice) =>
    requiredOf(choice[0] ?? {}).filter((name) => choice.every((branch) => requiredOf(branch).includes(name))),
  );
  const required = [...new Set([...always.flatMap(requiredOf), ...inEveryBranch])];
  return { ...rest, type: "object", properties: Object.fromEntries(properties), ...(required.length && { required }) };
}

/** The schema as providers take it. It may allow more than the original, against which arguments are checked. */
export function acceptableSchema(schema: JsonObject): JsonObject {
  return flatten(mend(schema) as JsonObject);
}
