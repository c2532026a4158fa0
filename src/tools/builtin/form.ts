import { z } from "zod";
import { stringifyJson } from "../../common/exact-json.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";
import { failure } from "../../domain/tool.ts";
import { defineTool, thought, unlisted } from "../define.ts";

const text = z.string().nullish();

const field = z.object({
  field_name: z.string().min(1),
  field_label: text,
  field_description: text,
  field_type: z.enum(["text", "select", "multiselect", "boolean", "number", "url", "email"]).default("text"),
  field_values: z.array(z.string()).nullish().describe("The choices of a select or multiselect."),
  required: z.boolean().default(false),
  default_value: z.union([z.string(), z.number(), z.boolean()]).nullish(),
  placeholder: text,
  /** The gate puts the user's answer here, as any JSON value. */
  value: unlisted,
});

export const requestUserInput = defineTool({
  name: FORM_TOOL,
  description: "Shows the user a form, waits, and returns what they filled in.",
  parameters: { prompt: z.string().describe("What you need, and why."), fields: z.array(field), thought },
  kind: "form",
  repeatable: true,
  run({ fields }) {
    const filled = fields.filter(({ value }) => value != null);
    if (filled.length === 0) return "Waiting for user input";
    const missing = fields.filter(({ required, value }) => required && value == null);
    if (missing.length > 0)
      return failure(`Missing required fields: ${missing.map(({ field_name }) => field_name).join(", ")}`);
    return stringifyJson(Object.fromEntries(filled.map(({ field_name, value }) => [field_name, value])));
  },
});
