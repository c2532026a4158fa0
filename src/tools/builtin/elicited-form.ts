// An elicitation as the engine's form. MCP servers and coding harnesses ask in the same shape.
import { z } from "zod";
import type { JsonObject } from "../../domain/messages.ts";

const text = z.string().nullish();
const options = z.array(z.object({ const: z.string(), title: text, description: text })).nullish();
const choosable = z.object({ enum: z.array(z.string()).nullish(), oneOf: options, anyOf: options });
const listAsText = z.array(z.string()).transform((chosen) => chosen.join(","));
const property = choosable.extend({
  type: z.string(),
  format: text,
  title: text,
  description: text,
  default: z.union([z.string(), z.number(), z.boolean(), listAsText]).optional().catch(undefined),
  items: choosable.nullish(),
  /** The titles of `enum`, as MCP's revision 2025-06-18 gives them. */
  enumNames: z.array(z.string()).optional().catch(undefined),
});
const elicitation = z.object({
  message: z.string(),
  requestedSchema: z.object({ properties: z.record(z.string(), property), required: z.array(z.string()).nullish() }),
});

/** By a property's `format`, or else its `type`. */
const FIELD_TYPES = new Map([
  ["array", "multiselect"],
  ["boolean", "boolean"],
  ["number", "number"],
  ["integer", "number"],
  ["email", "email"],
  ["uri", "url"],
]);

/** A form has no field for these, so they are typed as text. */
const FORMAT_HINTS = new Map([
  ["date", "A date, such as 2027-01-31"],
  ["date-time", "A time, such as 2027-01-31T09:00:00Z"],
]);

function fieldOf(name: string, given: z.output<typeof property>, required: boolean): JsonObject {
  const { enum: plain, oneOf, anyOf } = given.items ?? given;
  const described: z.output<typeof options> =
    oneOf ?? anyOf ?? plain?.map((value, at) => ({ const: value, title: given.enumNames?.[at] }));
  const choices = described?.map((option) => option.const);
  const meanings = (described ?? []).map(({ const: value, title, description }) => {
    const meaning = description ?? title;
    return meaning && meaning !== value && `${value}: ${meaning}`;
  });
  return {
    field_name: name,
    field_label: given.title ?? null,
    field_description:
      [given.description, FORMAT_HINTS.get(given.format ?? ""), ...meanings].filter(Boolean).join("\n") || null,
    field_type: FIELD_TYPES.get(given.format ?? "") ?? FIELD_TYPES.get(given.type) ?? (choices ? "select" : "text"),
    field_values: choices ?? null,
    default_value: given.default ?? null,
    required,
  };
}

/** Throws if `request` asks for no form. */
export function elicitedForm(request: unknown): { prompt: string; fields: JsonObject[] } {
  const { message, requestedSchema } = elicitation.parse(request);
  const fields = Object.entries(requestedSchema.properties).map(([name, given]) =>
    fieldOf(name, given, requestedSchema.required?.includes(name) ?? false),
  );
  return { prompt: message, fields };
}
