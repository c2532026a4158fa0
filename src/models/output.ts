// When, and in what form, a provider is asked to hold a reply to a schema that the engine checks anyway.
import { isJsonObject } from "../common/exact-json.ts";
import { listOf, objectOf } from "../common/json-values.ts";
import { mapValues } from "../common/map-values.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { ModelRequest, OutputSchema } from "../domain/model.ts";
import { claudeVersion, takesOutputBesideTools } from "./traits.ts";

/** Claude takes only objects that forbid other properties. An answer that fits this also fits the schema as given. */
function closed(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(closed);
  if (!isJsonObject(schema)) return schema;
  const result = { ...schema };
  for (const keyword of ["items", "anyOf"]) if (keyword in result) result[keyword] = closed(result[keyword]);
  for (const keyword of ["properties", "$defs", "definitions"]) {
    if (isJsonObject(result[keyword])) result[keyword] = mapValues(result[keyword], closed);
  }
  const named = Object.keys(objectOf(result.properties));
  const required = listOf(result.required);
  const namesAll = named.length > 0 && !result.allOf && required.every((name) => named.includes(name as string));
  if (namesAll) result.additionalProperties ??= false;
  return result;
}

/** What to send for the request's `output`, if anything. */
export function outputToSend({
  model,
  tools,
  options: { output, toolChoice } = {},
}: ModelRequest): OutputSchema | undefined {
  if (!output?.isChecked) return output;
  // llama.cpp, vLLM and Ollama hold every token to the schema, so their models could never call a tool.
  if (tools.length > 0 && toolChoice !== "none" && !takesOutputBesideTools(model)) return undefined;
  const { name, schema, strict } = output;
  return { name, strict, schema: claudeVersion(model.id) ? (closed(schema) as JsonObject) : schema };
}
