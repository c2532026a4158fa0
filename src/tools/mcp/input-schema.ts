// Makes a server's input schema one that model providers take. They refuse a whole request for one bad schema.
import { isDeepStrictEqual } from "node:util";
import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import type { JsonObject } from "../../conversations/messages.ts";

const DIALECTS = [new Ajv2020(), new Ajv()];
const NOT_AT_THE_TOP = new Set(["oneOf", "anyOf", "allOf", "$ref", "enum", "const", "not"]);

interface Shape {
  properties: Map<string, unknown>;
  required: string[];
}

function combine(shapes: readonly Shape[], keyword: "allOf" | "anyOf"): Shape {
  const variants = new Map<string, unknown[]>();
  for (const [name, schema] of shapes.flatMap((shape) => [...shape.properties])) {
    const known = variants.get(name) ?? [];
    if (!known.some((other) => isDeepStrictEqual(other, schema))) variants.set(name, [...known, schema]);
  }
  const required = [...new Set(shapes.flatMap((shape) => shape.required))];
  return {
    properties: new Map([...variants].map(([name, all]) => [name, all.length === 1 ? all[0] : { [keyword]: all }])),
    required: required.filter((name) => keyword === "allOf" || shapes.every((shape) => shape.required.includes(name))),
  };
}

/** Every property of every branch, and of `required` only what each alternative asks for. */
function shapeOf(root: JsonObject): Shape {
  // References can loop, or multiply a small schema into a huge one.
  let stepsLeft = 500;
  const follow = (reference: string): unknown =>
    reference
      .split("/")
      .slice(1)
      .reduce<unknown>((parent, name) => (parent as JsonObject | undefined)?.[name], root);

  function visit(node: unknown): Shape {
    if (stepsLeft-- === 0) throw new Error("its input schema has too many branches");
    const { properties = {}, required = [], allOf = [], oneOf, anyOf, $ref } = Object(node);
    const alternatives = [oneOf, anyOf].filter(Boolean).map((branches) => combine(branches.map(visit), "anyOf"));
    const parts = [...allOf, ...($ref ? [follow($ref)] : [])].map(visit);
    return combine([{ properties: new Map(Object.entries(properties)), required }, ...parts, ...alternatives], "allOf");
  }
  return visit(root);
}

/** Throws, with the reason, if the schema cannot be mended. */
export function toInputSchema(given: JsonObject): JsonObject {
  // Servers written in Go give null for an empty list or map.
  const schema = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const { $schema: _, ...unlabelled } = schema;
  if (!DIALECTS.some((ajv) => ajv.validateSchema(unlabelled))) {
    const [fault] = DIALECTS[0]?.errors ?? [];
    throw new Error(`inputSchema${fault?.instancePath} ${fault?.message}`);
  }
  if (![schema.type ?? "object"].flat().includes("object")) throw new Error("inputSchema/type must be object");
  const { properties, required } = shapeOf(schema);
  return {
    ...Object.fromEntries(Object.entries(schema).filter(([keyword]) => !NOT_AT_THE_TOP.has(keyword))),
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}
