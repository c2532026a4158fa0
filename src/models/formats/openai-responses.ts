// OpenAI's Responses API. Nothing is stored there: each request carries the history, with reasoning in encrypted form.
import type { Attachment, Message } from "../../conversations/messages.ts";
import { fileKind } from "../files.ts";
import type { WireFormat } from "../provider.ts";
import { type ErrorEvent, streamedError } from "../provider-error.ts";
import type { OpenCall } from "../reply-builder.ts";
import { isOpenAiReasoner } from "../traits.ts";
import { attachmentUrl } from "./chat-completions.ts";
import { toolEncoder } from "./tool-list.ts";

type Item =
  | { type: "function_call"; call_id: string; name: string; arguments?: string }
  | { type: "reasoning"; summary: unknown[]; encrypted_content?: string | null };

interface Outcome {
  error?: ErrorEvent | null;
  usage?: { input_tokens?: number; output_tokens?: number; input_tokens_details?: { cached_tokens?: number } } | null;
}

type StreamEvent =
  | { type: "response.output_text.delta" | "response.refusal.delta"; delta: string }
  | { type: "response.reasoning_summary_text.delta" | "response.reasoning_text.delta"; delta: string }
  | { type: "response.function_call_arguments.delta"; output_index: number; delta: string }
  | { type: "response.output_item.added" | "response.output_item.done"; output_index: number; item: Item }
  | { type: "response.completed" | "response.incomplete" | "response.failed"; response: Outcome }
  | { type: "error"; error?: ErrorEvent };

// Strict mode, which is this API's default, would make every optional argument required.
const encodeTools = toolEncoder(({ name, description, inputSchema }) =>
  JSON.stringify({ type: "function", name, description, parameters: inputSchema, strict: false }),
);

function encodeAttachment(file: Attachment): object {
  if (fileKind(file) === "image") return { type: "input_image", image_url: attachmentUrl(file), detail: "auto" };
  if (file.data === undefined) return { type: "input_file", file_url: file.uri };
  return { type: "input_file", filename: file.name ?? "document.pdf", file_data: attachmentUrl(file) };
}

function encodeMessage(message: Message): unknown[] {
  const { role, text } = message;
  if (role === "tool") return [{ type: "function_call_output", call_id: message.callId, output: text }];
  if (role === "user") {
    const attached = message.attachments?.map(encodeAttachment);
    return [{ role, content: attached ? [{ type: "input_text", text }, ...attached] : text }];
  }
  const calls = (message.calls ?? []).map(({ id, name, args }) => ({
    type: "function_call",
    call_id: id,
    name,
    arguments: JSON.stringify(args),
  }));
  return [...(message.reasoning?.blocks ?? []), ...(text ? [{ role, content: text }] : []), ...calls];
}

export const openAiResponses: WireFormat = {
  encode({ model, system, messages, tools, options }) {
    const effort = options.reasoningEffort;
    const body = {
      model: model.id,
      instructions: system || undefined,
      input: messages.flatMap(encodeMessage),
      stream: true,
      store: false,
      include: effort || isOpenAiReasoner(model.id) ? ["reasoning.encrypted_content"] : undefined,
      reasoning: effort && { effort, summary: "auto" },
      temperature: options.temperature,
      max_output_tokens: options.maxOutputTokens,
    };
    return { body, tools: encodeTools(tools) };
  },

  reader(reply) {
    const calls = new Map<number, OpenCall>();

    function closeItem(index: number, item: Item): void {
      if (item.type === "function_call") {
        const call = calls.get(index) ?? reply.openCall(item.call_id, item.name);
        if (!call.json) reply.callArguments(call, item.arguments ?? "");
      } else if (item.type === "reasoning" && item.encrypted_content) {
        reply.count(item.encrypted_content);
        // With its id, the provider would look the item up among those that it was told not to store.
        reply.signedBlocks.push({ type: item.type, summary: item.summary, encrypted_content: item.encrypted_content });
      }
    }

    return (data) => {
      const event: StreamEvent = JSON.parse(data);
      switch (event.type) {
        case "response.output_text.delta":
        case "response.refusal.delta":
          reply.text(event.delta);
          break;
        case "response.reasoning_summary_text.delta":
        case "response.reasoning_text.delta":
          reply.reasoning(event.delta);
          break;
        case "response.output_item.added":
          if (event.item.type === "function_call") {
            calls.set(event.output_index, reply.openCall(event.item.call_id, event.item.name));
          }
          break;
        case "response.function_call_arguments.delta": {
          const call = calls.get(event.output_index);
          if (call) reply.callArguments(call, event.delta);
          break;
        }
        case "response.output_item.done":
          closeItem(event.output_index, event.item);
          break;
        case "response.completed":
        case "response.incomplete": {
          const { input_tokens, output_tokens, input_tokens_details } = event.response.usage ?? {};
          reply.usage = { input_tokens, output_tokens, cached_input_tokens: input_tokens_details?.cached_tokens };
          reply.finish(event.type === "response.incomplete");
          return true;
        }
        case "response.failed":
          throw streamedError(event.response.error ?? {});
        case "error":
          throw streamedError(event.error ?? event);
      }
      return false;
    };
  },
};
