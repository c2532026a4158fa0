// Anthropic's Messages API.
import { parseJson, stringifyJson } from "../../common/exact-json.ts";
import type { Attachment, JsonObject, Message } from "../../domain/messages.ts";
import type { ModelOptions, Usage } from "../../domain/model.ts";
import { fileKind } from "../files.ts";
import type { WireFormat } from "../provider.ts";
import { type ErrorEvent, streamedError } from "../refusals.ts";
import type { OpenCall } from "../reply-builder.ts";
import { claudeOptions } from "./claude-options.ts";
import { toolEncoder } from "./tool-list.ts";
import { joinTurns, turnsToCache, userOrAssistant } from "./turns.ts";

export type Counts = Partial<
  Record<"input_tokens" | "output_tokens" | "cache_read_input_tokens" | "cache_creation_input_tokens", number | null>
> & { cache_creation?: { ephemeral_1h_input_tokens?: number } | null };

interface Thinking {
  type: "thinking";
  thinking: string;
  signature: string;
}

type Block =
  | Thinking
  | { type: "text"; text: string }
  | { type: "tool_use"; id: string; name: string; input?: JsonObject }
  | { type: "redacted_thinking"; data: string };

type Delta =
  | { type: "text_delta"; text: string }
  | { type: "input_json_delta"; partial_json: string }
  | { type: "thinking_delta"; thinking: string }
  | { type: "signature_delta"; signature: string };

type StreamEvent =
  | { type: "message_start"; message: { usage?: Counts } }
  | { type: "content_block_start"; index: number; content_block: Block }
  | { type: "content_block_delta"; index: number; delta: Delta }
  | { type: "message_delta"; delta: { stop_reason?: string | null }; usage?: Counts }
  | { type: "message_stop" }
  | { type: "error"; error: ErrorEvent };

const CACHE = { type: "ephemeral" };
const EARLY_STOPS = ["max_tokens", "refusal"];

const encodeTools = toolEncoder(({ name, description, inputSchema }) =>
  stringifyJson({ name, description, input_schema: inputSchema }),
);

function encodeAttachment(file: Attachment): JsonObject {
  const { mimeType, data, uri } = file;
  const source = data === undefined ? { type: "url", url: uri } : { type: "base64", media_type: mimeType, data };
  return { type: fileKind(file), source };
}

function encodeMessage(message: Message): JsonObject[] {
  const { role, text } = message;
  if (role === "tool") {
    const content = message.attachments ? [{ type: "text", text }, ...message.attachments.map(encodeAttachment)] : text;
    return [{ type: "tool_result", tool_use_id: message.callId, content, is_error: message.isError }];
  }
  if (role === "user") return [...(message.attachments?.map(encodeAttachment) ?? []), { type: "text", text }];
  return [
    ...((message.reasoning?.blocks ?? []) as JsonObject[]),
    ...(text ? [{ type: "text", text }] : []),
    ...(message.calls ?? []).map(({ id, name, args }) => ({ type: "tool_use", id, name, input: args })),
  ];
}

/** Has only the counts that were given. */
export function readMessagesUsage(counts: Counts): Usage {
  const { input_tokens: input, output_tokens: output, cache_read_input_tokens: cached } = counts;
  const usage: Usage = {};
  if (input != null) usage.input_tokens = input + (cached ?? 0) + (counts.cache_creation_input_tokens ?? 0);
  if (cached != null) usage.cached_input_tokens = cached;
  if (counts.cache_creation_input_tokens) usage.cache_write_tokens = counts.cache_creation_input_tokens;
  const keptLong = counts.cache_creation?.ephemeral_1h_input_tokens;
  if (keptLong) usage.cache_write_1h_tokens = keptLong;
  if (output != null) usage.output_tokens = output;
  return usage;
}

function encodeToolChoice({ toolChoice = "auto", parallelCalls }: ModelOptions): object | undefined {
  if (toolChoice === "none") return { type: "none" };
  if (toolChoice === "auto" && parallelCalls !== false) return undefined;
  const choice =
    typeof toolChoice === "object" ? { type: "tool", ...toolChoice } : { type: toolChoice === "auto" ? "auto" : "any" };
  return parallelCalls === false ? { ...choice, disable_parallel_tool_use: true } : choice;
}

export const anthropicMessages: WireFormat = {
  encode(request) {
    const { model, system, messages, tools } = request;
    const { beta, ...options } = claudeOptions(request);
    const { output, topP, stop } = request.options;
    const turns = joinTurns(messages, userOrAssistant, encodeMessage);
    // The history is marked, since the next call extends it. So is the prompt, which conversations share with the tools.
    for (const { content } of turnsToCache(turns)) {
      const last = content.at(-1);
      if (last) last.cache_control = CACHE;
    }
    const body = {
      model: model.id,
      stream: true,
      ...options,
      top_p: topP,
      stop_sequences: stop,
      ...(output && {
        output_config: { ...options.output_config, format: { type: "json_schema", schema: output.schema } },
      }),
      tool_choice: encodeToolChoice(request.options),
      system: system ? [{ type: "text", text: system, cache_control: CACHE }] : undefined,
      messages: turns,
    };
    return { body, tools: encodeTools(tools), headers: beta ? { "anthropic-beta": beta } : undefined };
  },

  reader(reply) {
    const calls = new Map<number, { call: OpenCall; input?: JsonObject }>();
    let thinking: Thinking | undefined;

    const readUsage = (counts: Counts = {}): Usage => Object.assign(reply.usage, readMessagesUsage(counts));

    function openBlock(index: number, block: Block): void {
      if (block.type === "text") reply.text(block.text);
      else if (block.type === "tool_use")
        calls.set(index, { call: reply.openCall(block.id, block.name), input: block.input });
      else if (block.type === "thinking") thinking = { type: "thinking", thinking: "", signature: "" };
      else if (block.type === "redacted_thinking") {
        reply.count(block.data);
        reply.signedBlocks.push(block);
      }
    }

    function readDelta(index: number, delta: Delta): void {
      if (delta.type === "text_delta") reply.text(delta.text);
      else if (delta.type === "input_json_delta") {
        const call = calls.get(index)?.call;
        if (call) reply.callArguments(call, delta.partial_json);
      } else if (delta.type === "thinking_delta" && thinking) {
        reply.reasoning(delta.thinking);
        thinking.thinking += delta.thinking;
      } else if (delta.type === "signature_delta" && thinking) {
        // Thinking that was cut off has no signature, and would be refused if it were sent back.
        if (!thinking.signature) reply.signedBlocks.push(thinking);
        reply.count(delta.signature);
        thinking.signature += delta.signature;
      }
    }

    /** Some servers that imitate this API put a call's arguments in the event that opens it, and send no deltas. */
    function closeCalls(): void {
      for (const { call, input } of calls.values()) {
        if (!call.json && Object.keys(input ?? {}).length > 0) reply.callArguments(call, stringifyJson(input));
      }
    }

    return (data) => {
      const event = parseJson(data) as StreamEvent;
      if (event.type === "content_block_delta") readDelta(event.index, event.delta);
      else if (event.type === "content_block_start") openBlock(event.index, event.content_block);
      else if (event.type === "message_start") readUsage(event.message.usage);
      else if (event.type === "error") throw streamedError(event.error);
      else if (event.type === "message_delta") {
        closeCalls();
        readUsage(event.usage);
        const reason = event.delta.stop_reason;
        if (reason === "model_context_window_exceeded") reply.finish("window_full");
        else if (reason) reply.finish(EARLY_STOPS.includes(reason) ? "truncated" : "complete");
      }
      return event.type === "message_stop";
    };
  },
};
