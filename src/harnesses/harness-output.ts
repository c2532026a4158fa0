// What passes between the engine and a harness. Nothing that a harness gives is stored or sent unchecked.

import { z } from "zod";
import { parseJson, stringifyJson } from "../common/exact-json.ts";
import { cloneJson } from "../common/map-json.ts";
import type { DeltaSink, ModelReply, ModelRequest } from "../domain/model.ts";
import { RunFailure } from "../domain/policy.ts";
import { ReplyBuilder } from "../models/reply-builder.ts";
import type { HarnessTurn, JsonObject, ModelStep, ToolDescriptor } from "./contract.ts";

const MAX_STATE_CHARACTERS = 64 * 1024;

const stepSchema = z.strictObject({
  system: z.string(),
  options: z
    .strictObject({
      temperature: z.number().min(0),
      maxOutputTokens: z.int().min(1),
      reasoningEffort: z.enum(["low", "medium", "high"]),
    })
    .partial()
    .optional(),
});

const count = z.int().min(0).optional();
const reportSchema = z.strictObject({
  calls: z
    .array(z.strictObject({ id: z.string().max(256), name: z.string().min(1).max(256), json: z.string() }))
    .default([]),
  usage: z
    .strictObject({
      input_tokens: count,
      output_tokens: count,
      cached_input_tokens: count,
      cache_write_tokens: count,
      reasoning_tokens: count,
    })
    .default({}),
});

export function breach(what: string, cause?: unknown): RunFailure {
  return new RunFailure("harness_event_invalid", `The harness broke its contract: it ${what}`, { cause });
}

const schemaCopies = new WeakMap<JsonObject, JsonObject>();

/** A tool without the means to run it, and with a schema that is not the one its arguments are checked by. */
export function descriptorOf({ name, description, inputSchema }: ToolDescriptor): ToolDescriptor {
  const copy = schemaCopies.get(inputSchema) ?? cloneJson(inputSchema);
  schemaCopies.set(inputSchema, copy);
  return { name, description, inputSchema: copy };
}

export function checkedStep(step: unknown): ModelStep {
  const { data, error } = stepSchema.safeParse(step);
  if (error) throw breach("made a malformed model call", error);
  return data;
}

/** Gathers a reply of the harness's own model, under the limits of any other. */
export async function checkedReply(
  produce: Parameters<HarnessTurn["reportModel"]>[0],
  request: Pick<ModelRequest, "model" | "tools" | "onOutput">,
  sink: DeltaSink,
  { maxCharacters, onFault }: { maxCharacters: number; onFault(error: unknown): void },
): Promise<ModelReply> {
  const reply = new ReplyBuilder(request, sink, maxCharacters);
  // A throw would land in the harness's own stream handler, which might swallow it or not survive it.
  const checked = (kind: keyof DeltaSink) => (delta: unknown) => {
    if (typeof delta !== "string") return onFault(breach("streamed something other than text"));
    try {
      reply[kind](delta);
    } catch (error) {
      onFault(error);
    }
  };
  const { data, error } = reportSchema.safeParse(
    await produce({ text: checked("text"), reasoning: checked("reasoning") }),
  );
  if (error) throw breach("reported a malformed reply", error);
  for (const { id, name, json } of data.calls) reply.callArguments(reply.openCall(id, name), json);
  reply.usage = data.usage;
  reply.finish("complete");
  return reply.build();
}

/** A copy of `state` as it will be read back, or undefined if it cannot be kept. */
export function storableState(state: unknown): unknown {
  try {
    const text = stringifyJson(state ?? null);
    return text.length > MAX_STATE_CHARACTERS ? undefined : parseJson(text);
  } catch {
    return undefined;
  }
}
