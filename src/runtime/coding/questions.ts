// A program's questions to its user, which the protocol calls elicitations, as the engine's forms.
import type { CreateElicitationRequest, CreateElicitationResponse } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { stringifyJson } from "../../common/exact-json.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { parseArguments } from "../../models/reply-builder.ts";
import { requestUserInput } from "../../tools/builtin/form.ts";
import type { HostedProcess } from "../programs/process.ts";

const options = z.array(z.object({ const: z.string(), description: z.string().nullish() })).nullish();
const choosable = z.object({ enum: z.array(z.string()).nullish(), oneOf: options, anyOf: options });
const property = choosable.extend({
  type: z.string(),
  title: z.string().nullish(),
  description: z.string().nullish(),
  default: z.union([z.string(), z.number(), z.boolean()]).optional().catch(undefined),
  items: choosable.nullish(),
});
const form = z.object({
  message: z.string(),
  requestedSchema: z.object({ properties: z.record(z.string(), property), required: z.array(z.string()).nullish() }),
});

const FIELD_TYPES = new Map([
  ["array", "multiselect"],
  ["boolean", "boolean"],
  ["number", "number"],
  ["integer", "number"],
]);

function fieldOf(name: string, given: z.output<typeof property>, required: boolean): JsonObject {
  const { enum: plain, oneOf, anyOf } = given.items ?? given;
  const described = oneOf ?? anyOf;
  const choices = described?.map((option) => option.const) ?? plain;
  const meanings = (described ?? []).map((option) => option.description && `${option.const}: ${option.description}`);
  return {
    field_name: name,
    field_label: given.title ?? null,
    field_description: [given.description, ...meanings].filter(Boolean).join("\n") || null,
    field_type: FIELD_TYPES.get(given.type) ?? (choices ? "select" : "text"),
    field_values: choices ?? null,
    default_value: given.default ?? null,
    required,
  };
}

export async function askUser(
  process: HostedProcess,
  request: CreateElicitationRequest,
  signal: AbortSignal,
): Promise<CreateElicitationResponse> {
  const { message, requestedSchema } = form.parse(request);
  const fields = Object.entries(requestedSchema.properties).map(([name, given]) =>
    fieldOf(name, given, requestedSchema.required?.includes(name) ?? false),
  );
  const args = { prompt: message, fields };
  const { result } = await process.call({
    identity: stringifyJson([FORM_TOOL, args]),
    description: "a form",
    signal,
    prepare: async () => ({ name: FORM_TOOL, args }),
    toolFor: async () => requestUserInput,
  });
  // The result of a form that was dismissed, or left empty, is a sentence.
  const content = parseArguments(result.text);
  return content ? ({ action: "accept", content } as CreateElicitationResponse) : { action: "decline" };
}
