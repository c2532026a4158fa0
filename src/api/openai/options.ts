// The options that Chat Completions and Responses share.
import { z } from "zod";
import type { ToolDescriptor } from "../../domain/messages.ts";
import type { Sampling, TurnOptions } from "../../domain/turn.ts";
import { effort as anyEffort, namedSchema, outputOf } from "../../models/relay/plain.ts";
import { outputSchemaField } from "../../tools/schemas/output.ts";

/** An option that an agent cannot obey, and that is taken only at the value which changes nothing. */
export function only<const Value extends string | number | boolean>(value: Value): z.ZodType<Value | null | undefined> {
  return z.literal(value, `An agent cannot obey this. Leave it out, or send ${value}`).nullish();
}

export const UNSUPPORTED = z.null("An agent cannot obey this. Leave it out").optional();
export const FUNCTION = z.literal("function", "Only tools of type `function` can be offered to an agent");

export const effort = anyEffort.nullish();

export const sharedOptions = z.object({
  model: z.string().describe("An agent's id."),
  stream: z.boolean().nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  tool_choice: z
    .enum(["auto", "none"], "An agent cannot be made to call a tool")
    .nullish()
    .describe("`none` leaves out the request's `tools`. The agent keeps its own."),
  top_p: z.number().min(0).max(1).nullish(),
});

export const answerFormat = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "json_object"]) }),
  z.object({ type: z.literal("json_schema"), ...namedSchema, schema: outputSchemaField }),
]);

/** Null is a setting that the client left alone. */
type Settings = { [Name in keyof Sampling]: Sampling[Name] | null };

interface Asked extends Settings {
  format: z.output<typeof answerFormat> | null | undefined;
  tools: ToolDescriptor[];
}

export function turnOptionsOf(
  { temperature, top_p, parallel_tool_calls, tool_choice }: z.output<typeof sharedOptions>,
  { format, tools, ...asked }: Asked,
): TurnOptions {
  const parallelCalls = parallel_tool_calls === false ? false : undefined;
  const topP = top_p === 1 ? undefined : top_p;
  const sampling = Object.entries({ ...asked, temperature, topP, parallelCalls }).filter(([, value]) => value != null);
  const anyObject = format?.type === "json_object" ? { schema: { type: "object" } } : undefined;
  return {
    output: format?.type === "json_schema" ? outputOf(format) : anyObject,
    clientTools: tool_choice === "none" ? [] : tools.length > 0 ? tools : undefined,
    sampling: sampling.length > 0 ? Object.fromEntries(sampling) : undefined,
  };
}
