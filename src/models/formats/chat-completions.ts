// OpenAI's chat completions, which Azure, Groq, Ollama and most model proxies also speak.
import type { Attachment, Message } from "../../conversations/messages.ts";
import { fileKind } from "../files.ts";
import type { WireFormat } from "../provider.ts";
import { type ErrorEvent, streamedError } from "../provider-error.ts";
import type { OpenCall } from "../reply-builder.ts";
import { isOpenAiReasoner } from "../traits.ts";
import { toolEncoder } from "./tool-list.ts";

interface CallDelta {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | null };
}

interface Delta {
  content?: string | null;
  refusal?: string | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  tool_calls?: CallDelta[] | null;
}

interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number } | null;
}

interface Chunk {
  choices?: { delta?: Delta; finish_reason?: string | null }[];
  usage?: ChatUsage | null;
  x_groq?: { usage?: ChatUsage; error?: string };
  error?: ErrorEvent;
}

const encodeTools = toolEncoder(({ name, description, inputSchema }) =>
  JSON.stringify({ type: "function", function: { name, description, parameters: inputSchema } }),
);

export function attachmentUrl({ mimeType, data, uri }: Attachment): string | undefined {
  return data === undefined ? uri : `data:${mimeType};base64,${data}`;
}

function encodeAttachment(attachment: Attachment): object {
  const url = attachmentUrl(attachment);
  return fileKind(attachment) === "image"
    ? { type: "image_url", image_url: { url } }
    : { type: "file", file: { filename: attachment.name ?? "document.pdf", file_data: url } };
}

function encodeMessage(message: Message): object {
  const { role, text } = message;
  if (role === "tool") return { role, tool_call_id: message.callId, content: text };
  if (role === "user") {
    const attached = message.attachments?.map(encodeAttachment);
    return { role, content: attached ? [{ type: "text", text }, ...attached] : text };
  }
  const calls = message.calls?.map(({ id, name, args }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  return { role, content: text || null, tool_calls: calls };
}

export const chatCompletions: WireFormat = {
  encode({ model, system, messages, tools, options }) {
    const encoded = messages.map(encodeMessage);
    if (system) encoded.unshift({ role: "system", content: system });
    // Servers that imitate OpenAI know only the older name, which its reasoning models refuse.
    const limit = isOpenAiReasoner(model.id) ? "max_completion_tokens" : "max_tokens";
    const body = {
      model: model.id,
      messages: encoded,
      stream: true,
      stream_options: { include_usage: true },
      temperature: options.temperature,
      reasoning_effort: options.reasoningEffort,
      [limit]: options.maxOutputTokens,
    };
    return { body, tools: encodeTools(tools) };
  },

  reader(reply) {
    const calls = new Map<number | undefined, OpenCall>();

    function readCall({ index, id, function: part }: CallDelta): void {
      let call = calls.get(index);
      // Some servers give every call the same index, or none, and tell them apart by id.
      if (!call || (id && part?.name && id !== call.id)) {
        call = reply.openCall(id, part?.name ?? "");
        calls.set(index, call);
      }
      call.name ||= part?.name ?? "";
      reply.callArguments(call, part?.arguments ?? "");
    }

    return (data) => {
      if (data === "[DONE]") {
        reply.finish(false);
        return true;
      }
      const chunk: Chunk = JSON.parse(data);
      if (chunk.error) throw streamedError(chunk.error);
      if (chunk.x_groq?.error) throw streamedError({ type: chunk.x_groq.error });
      const choice = chunk.choices?.[0];
      const delta = choice?.delta;
      if (delta) {
        reply.reasoning(delta.reasoning_content || delta.reasoning || "");
        reply.text(delta.content || delta.refusal || "");
        delta.tool_calls?.forEach(readCall);
      }
      const reason = choice?.finish_reason;
      if (reason === "error") throw streamedError({ type: reason });
      if (reason) reply.finish(reason === "length" || reason === "content_filter");
      const usage = chunk.usage ?? chunk.x_groq?.usage;
      if (usage) {
        reply.usage = {
          input_tokens: usage.prompt_tokens,
          output_tokens: usage.completion_tokens,
          cached_input_tokens: usage.prompt_tokens_details?.cached_tokens,
        };
      }
      return false;
    };
  },
};
