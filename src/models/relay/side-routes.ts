// What programs ask of a provider besides replies.
import { stringifyJson } from "../../common/exact-json.ts";
import { objectOf } from "../../common/json-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { admit } from "./admission.ts";
import { PassedError } from "./failures.ts";
import { estimateTokens, type ProgramCall } from "./gate.ts";
import type { RelayedReply, RelayHost } from "./host.ts";
import { fetchJson, type Route } from "./upstream.ts";

/** A batch of embeddings can have many megabytes. A replay fetches a larger answer again. */
const MAX_RECORDED_CHARACTERS = 256 * 1024;

/** In a form that the clients of both OpenAI and Anthropic read. */
export function describeModel(id: string): JsonObject {
  const anthropic = { type: "model", display_name: id, created_at: new Date(0).toISOString() };
  return { id, object: "model", created: 0, owned_by: "harness-engine", ...anthropic };
}

export function listModels({ agent }: RelayHost): JsonObject {
  const ids = [...new Set([agent.model.id, ...Object.keys(agent.program?.models ?? {})])];
  return { object: "list", data: ids.map(describeModel), has_more: false, first_id: ids[0], last_id: ids.at(-1) };
}

/** The provider's count, or an estimate where it has none to give. */
export async function countTokens(call: ProgramCall, route: Route | undefined): Promise<JsonObject> {
  const { body } = admit(call.host, call.api, call.body);
  try {
    if (route) return await fetchJson(route, { ...body, model: call.model.id }, call.signal);
  } catch (error) {
    if (!(error instanceof PassedError) || error.kind !== "model_unknown") throw error;
  }
  const object = call.api.name === "responses" ? "response.input_tokens" : undefined;
  return { object, input_tokens: estimateTokens(stringifyJson(body)) };
}

/** A request that costs tokens, and whose answer has no calls to gate: embeddings, or a compacted history. */
export async function metered(call: ProgramCall, route: Route, body: JsonObject): Promise<JsonObject> {
  const { host, model, identity } = call;
  let live: JsonObject | undefined;

  async function produce(signal: AbortSignal): Promise<RelayedReply> {
    live = await fetchJson(route, { ...body, model: model.id }, signal);
    const usage = call.api.replies.usage(live);
    const rest = stringifyJson(live).length > MAX_RECORDED_CHARACTERS ? null : live;
    const estimate = usage.input_tokens === undefined && { estimatedTokens: estimateTokens(identity) };
    return { text: "", calls: [], usage, model, rest, ...estimate };
  }

  const exchange = { identity, model, tools: [], results: [], signal: call.signal, produce };
  const { reply } = await host.exchange(exchange);
  if (!live && reply.rest) return objectOf(reply.rest);
  if (!live) await host.repeat(exchange);
  return live as JsonObject;
}
