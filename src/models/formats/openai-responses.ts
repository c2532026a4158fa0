// OpenAI's Responses API. Nothing is stored there: each request carries the history, with reasoning in encrypted form.
import { stringifyJson } from "../../common/exact-json.ts";
import type { AssistantMessage, Attachment, Message } from "../../domain/messages.ts";
import type { Usage } from "../../domain/model.ts";
import { attachmentUrl, fileKind } from "../files.ts";
import type { WireFormat } from "../provider.ts";
import { type ErrorEvent, streamedError } from "../refusals.ts";
import type { OpenCall } from "../reply-builder.ts";
import { toolEncoder } from "./tool-list.ts";
import { alternating } from "./turns.ts";

type Reasoning = { type: "reasoning"; summary: unknown[]; encrypted_content?: string | null };

type Item =
  | Reasoning
  | { type: "function_call"; id?: string; call_id: string; name: string; arguments?: string }
  | { type: "message"; phase?: string | null };

/**
 * What is stored of a reply beside its text and calls. A reply may have several messages, each commentary or the
 * final answer. Their texts are stored as one, and `end` is where each stops.
 */
type Stored = Reasoning | { type: "message"; phase: string; end: number };

const BETWEEN_MESSAGES = "\n\n";

export interface ResponsesUsage {
  input_tokens?: number;
  output_tokens?: number;
  input_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
  output_tokens_details?: { reasoning_tokens?: number };
}

interface Outcome {
  error?: ErrorEvent | null;
  usage?: ResponsesUsage | null;
}

type StreamEvent =
  | { type: "response.output_text.delta" | "response.refusal.delta"; delta: string }
  | { type: "response.reasoning_summary_text.delta" | "response.reasoning_text.delta"; delta: string }
  | { type: "response.function_call_arguments.delta"; output_index?: number; item_id?: string; delta: string }
  | { type: "response.output_item.added" | "response.output_item.done"; output_index?: number; item: Item }
  | { type: "response.completed" | "response.incomplete" | "response.failed"; response: Outcome }
  // Proxies leave the type out.
  | { type?: "error"; error?: ErrorEvent };

// Strict mode, which is this API's default, would make every optional argument required.
const encodeTools = toolEncoder(({ name, description, inputSchema }) =>
  stringifyJson({ type: "function", name, description, parameters: inputSchema, strict: false }),
);

function encodeAttachment(file: Attachment): object {
  if (fileKind(file) === "image") return { type: "input_image", image_url: attachmentUrl(file), detail: "auto" };
  if (file.data === undefined) return { type: "input_file", file_url: file.uri };
  return { type: "input_file", filename: file.name ?? "document.pdf", file_data: attachmentUrl(file) };
}

function encodeAssistant({ text, calls = [], reasoning }: AssistantMessage): object[] {
  const items: object[] = [];
  let start = 0;
  function say(end: number, phase?: string): void {
    const content = text.slice(start, end);
    if (content.trim()) items.push({ type: "message", role: "assistant", content, phase });
    start = Math.max(start, end + (text.startsWith(BETWEEN_MESSAGES, end) ? BETWEEN_MESSAGES.length : 0));
  }
  for (const block of (reasoning?.blocks ?? []) as Stored[]) {
    if (block.type === "reasoning") items.push(block);
    else if (block.type === "message") say(block.end, block.phase);
  }
  say(text.length);
  for (const { id, name, args } of calls) {
    items.push({ type: "function_call", call_id: id, name, arguments: stringifyJson(args) });
  }
  return items;
}

function encodeMessage(message: Message): object[] {
  if (message.role === "assistant") return encodeAssistant(message);
  const { role, text, attachments } = message;
  const content = attachments ? [{ type: "input_text", text }, ...attachments.map(encodeAttachment)] : text;
  return [
    role === "user" ? { role, content } : { type: "function_call_output", call_id: message.callId, output: content },
  ];
}

export function readResponsesUsage(usage: ResponsesUsage): Usage {
  return {
    input_tokens: usage.input_tokens,
    output_tokens: usage.output_tokens,
    cached_input_tokens: usage.input_tokens_details?.cached_tokens,
    cache_write_tokens: usage.input_tokens_details?.cache_write_tokens || undefined,
    reasoning_tokens: usage.output_tokens_details?.reasoning_tokens || undefined,
  };
}

export const openAiResponses: WireFormat = {
  encode({ model, system, messages, tools, options, dialect }) {
    const { reasoningEffort: effort, toolChoice, output } = options;
    const body = {
      model: model.id,
      instructions: system || undefined,
      input: alternating(messages).flatMap(encodeMessage),
      stream: true,
      store: false,
      include: dialect.encryptedReasoning ? ["reasoning.encrypted_content"] : undefined,
      reasoning: effort && { effort, summary: "auto" },
      temperature: options.temperature,
      top_p: options.topP,
      max_output_tokens: options.maxOutputTokens,
      tool_choice: typeof toolChoice === "object" ? { type: "function", name: toolChoice.name } : toolChoice,
      parallel_tool_calls: options.parallelCalls,
      text: output && { format: { type: "json_schema", ...output } },
    };
    return { body, tools: encodeTools(tools) };
  },

  reader(reply) {
    // Each under its index and its ids: llama.cpp sends no index, and some proxies change an item's id on the way.
    const calls = new Map<number | string | undefined, OpenCall>();
    let isNewMessage = false;

    function openItem(index: number | undefined, item: Item): void {
      if (item.type === "message") isNewMessage = reply.textLength > 0;
      if (item.type !== "function_call") return;
      const call = reply.openCall(item.call_id, item.name);
      for (const key of [index, item.id, item.call_id]) calls.set(key, call);
    }

    function closeItem(item: Item): void {
      if (item.type === "message") {
        if (item.phase) reply.signedBlocks.push({ type: "message", phase: item.phase, end: reply.textLength });
      } else if (item.type === "function_call") {
        const call = calls.get(item.call_id) ?? reply.openCall(item.call_id, item.name);
        if (!call.json) reply.callArguments(call, item.arguments ?? "");
      } else if (item.type === "reasoning" && item.encrypted_content) {
        reply.count(item.encrypted_content);
        // With its id, the provider would look the item up among those that it was told not to store.
        reply.signedBlocks.push({ type: item.type, summary: item.summary, encrypted_content: item.encrypted_content });
      }
    }

    return (data) => {
      if (data === "[DONE]") return true;
      const event: StreamEvent = JSON.parse(data);
      switch (event.type) {
        case "response.output_text.delta":
        case "response.refusal.delta":
          if (isNewMessage) reply.text(BETWEEN_MESSAGES);
          isNewMessage = false;
          reply.text(event.delta);
          break;
        case "response.reasoning_summary_text.delta":
        case "response.reasoning_text.delta":
          reply.reasoning(event.delta);
          break;
        case "response.output_item.added":
          openItem(event.output_index, event.item);
          break;
        case "response.function_call_arguments.delta": {
          const call = calls.get(event.output_index ?? event.item_id);
          if (call) reply.callArguments(call, event.delta);
          break;
        }
        case "response.output_item.done":
          closeItem(event.item);
          break;
        case "response.completed":
        case "response.incomplete":
          reply.usage = readResponsesUsage(event.response.usage ?? {});
          reply.finish(event.type === "response.incomplete" ? "truncated" : "complete");
          return true;
        case "response.failed":
          throw streamedError(event.response.error ?? {});
        case undefined:
          if (event.error) throw streamedError(event.error);
          break;
        case "error":
          throw streamedError(event.error ?? event);
      }
      return false;
    };
  },
};
