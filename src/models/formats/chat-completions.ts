// OpenAI's chat completions, which Azure, Groq, Ollama and most model proxies also speak.
import { parseJson, stringifyJson } from "../../common/exact-json.ts";
import type { AssistantMessage, Attachment, JsonObject, Message } from "../../domain/messages.ts";
import type { Usage } from "../../domain/model.ts";
import { attachmentUrl, fileKind } from "../files.ts";
import type { ProviderRequest, WireFormat } from "../provider.ts";
import { ProviderError } from "../provider-error.ts";
import { type ErrorEvent, streamedError } from "../refusals.ts";
import { type OpenCall, parseArguments } from "../reply-builder.ts";
import { isGemini3OrLater } from "../traits.ts";
import { nineCharacterId } from "../wire-names.ts";
import { type CallExtras, ChatReasoning, type ReasoningDelta, reasoningFor } from "./chat-reasoning.ts";
import { UNSIGNED } from "./gemini.ts";
import { toolEncoder } from "./tool-list.ts";
import { alternating, withFilesAfterResults, withReplyAfterResults } from "./turns.ts";

interface CallDelta extends CallExtras {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | JsonObject | null };
}

/** Mistral sends content as a list of these. */
interface ContentPart {
  type: string;
  text?: string;
  thinking?: ContentPart[] | string;
}

interface Delta extends ReasoningDelta {
  content?: string | ContentPart[] | null;
  refusal?: string | null;
  tool_calls?: CallDelta[] | null;
}

export interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number } | null;
  completion_tokens_details?: { reasoning_tokens?: number } | null;
  /** DeepSeek's and Kimi's names for the same. */
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
}

interface Chunk {
  object?: string;
  choices?: { delta?: Delta; finish_reason?: string | null; usage?: ChatUsage; error?: ErrorEvent }[];
  usage?: ChatUsage | null;
  x_groq?: { usage?: ChatUsage; error?: string };
  error?: ErrorEvent;
}

const EARLY_STOPS = ["length", "content_filter", "sensitive"];
const FULL_WINDOW_STOPS = ["model_length", "model_context_window_exceeded"];
const FAILED_STOPS = ["error", "network_error", "insufficient_system_resource"];

const encodeTools = toolEncoder(({ name, description, inputSchema }) =>
  stringifyJson({ type: "function", function: { name, description, parameters: inputSchema } }),
);

function encodeAttachment(attachment: Attachment): object {
  const url = attachmentUrl(attachment);
  return fileKind(attachment) === "image"
    ? { type: "image_url", image_url: { url } }
    : { type: "file", file: { filename: attachment.name ?? "document.pdf", file_data: url } };
}

function encodeMessages({ model, system, messages, dialect }: ProviderRequest): object[] {
  const wireId = (id: string): string => (dialect.callIds === "nine_characters" ? nineCharacterId(id) : id);

  function encodeAssistant(message: AssistantMessage): object {
    const reasoning = dialect.reasoningField === "nowhere" ? undefined : reasoningFor(message, model.id);
    const needsSignature = !reasoning && isGemini3OrLater(model.id);
    const calls = message.calls?.map(({ id, name, args }, position) => ({
      id: wireId(id),
      type: "function",
      function: { name, arguments: stringifyJson(args) },
      extra_content: needsSignature && position === 0 ? { google: { thought_signature: UNSIGNED } } : undefined,
      ...reasoning?.calls[position],
    }));
    const reasoning_content = dialect.reasoningField === "everywhere" ? "" : undefined;
    return {
      role: "assistant",
      content: message.text || null,
      tool_calls: calls,
      reasoning_content,
      ...reasoning?.fields,
    };
  }

  function encodeMessage(message: Message): object {
    const { role, text } = message;
    if (role === "assistant") return encodeAssistant(message);
    if (role === "tool") return { role, tool_call_id: wireId(message.callId), content: text };
    const attached = message.attachments?.map(encodeAttachment);
    return { role, content: attached ? [{ type: "text", text }, ...attached] : text };
  }

  const history = withFilesAfterResults(messages);
  const encoded = alternating(dialect.userAfterTool ? history : withReplyAfterResults(history)).map(encodeMessage);
  return system ? [{ role: "system", content: system }, ...encoded] : encoded;
}

/** Some servers give every call the same index, or none. Google's may give no id either, and sends each call whole. */
export function beginsAnother(open: Pick<OpenCall, "id" | "json">, { id, function: part }: CallDelta): boolean {
  if (!part?.name) return false;
  if (id) return id !== open.id;
  return Boolean(part.arguments) && open.json.trimEnd().endsWith("}") && parseArguments(open.json) !== undefined;
}

export function readChatUsage(usage: ChatUsage): Usage {
  return {
    input_tokens: usage.prompt_tokens,
    output_tokens: usage.completion_tokens,
    cached_input_tokens:
      usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens,
    cache_write_tokens: usage.prompt_tokens_details?.cache_write_tokens || undefined,
    reasoning_tokens: usage.completion_tokens_details?.reasoning_tokens || undefined,
  };
}

export function writeChatUsage({ input_tokens = 0, output_tokens = 0, cached_input_tokens = 0 }: Usage): {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
} {
  return {
    prompt_tokens: input_tokens,
    completion_tokens: output_tokens,
    total_tokens: input_tokens + output_tokens,
    prompt_tokens_details: { cached_tokens: cached_input_tokens },
  };
}

export const chatCompletions: WireFormat = {
  encode(request) {
    const { model, tools, options, dialect } = request;
    const { toolChoice, output } = options;
    const body = {
      model: model.id,
      messages: encodeMessages(request),
      stream: true,
      stream_options: dialect.streamOptions ? { include_usage: true } : undefined,
      temperature: options.temperature,
      top_p: options.topP,
      stop: options.stop,
      seed: options.seed,
      frequency_penalty: options.frequencyPenalty,
      presence_penalty: options.presencePenalty,
      reasoning_effort: options.reasoningEffort,
      [dialect.outputLimitField]: options.maxOutputTokens,
      tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice,
      parallel_tool_calls: options.parallelCalls,
      response_format: output && { type: "json_schema", json_schema: output },
    };
    return { body, tools: encodeTools(tools) };
  },

  reader(reply) {
    const calls = new Map<number | undefined, OpenCall>();
    const reasoning = new ChatReasoning(reply);
    let stoppedAtLength = false;

    function readCall(delta: CallDelta): void {
      const { index, id, function: part } = delta;
      let call = calls.get(index);
      if (!call || beginsAnother(call, delta)) {
        call = reply.openCall(id, part?.name ?? "");
        calls.set(index, call);
      }
      call.name ||= part?.name ?? "";
      const given = part?.arguments ?? "";
      reply.callArguments(call, typeof given === "string" ? given : stringifyJson(given));
      reasoning.readCall(call.position, delta);
    }

    function readPart({ text = "", thinking = "" }: ContentPart): void {
      reply.reasoning(typeof thinking === "string" ? thinking : thinking.map((part) => part.text ?? "").join(""));
      reply.text(text);
    }

    function readDelta(delta: Delta): void {
      reasoning.read(delta);
      if (Array.isArray(delta.content)) delta.content.forEach(readPart);
      else reply.text(delta.content || delta.refusal || "");
      delta.tool_calls?.forEach(readCall);
    }

    function readStop(reason: string): void {
      stoppedAtLength = reason === "length";
      if (FAILED_STOPS.includes(reason)) throw streamedError(reason);
      if (FULL_WINDOW_STOPS.includes(reason)) reply.finish("window_full");
      else reply.finish(EARLY_STOPS.includes(reason) ? "truncated" : "complete");
    }

    return (data) => {
      if (data === "[DONE]") {
        reply.finish("complete");
        return true;
      }
      const chunk = parseJson(data) as Chunk;
      const choice = chunk.choices?.[0];
      const error = chunk.error ?? choice?.error ?? chunk.x_groq?.error ?? (chunk.object === "error" && data);
      if (error) throw streamedError(error);
      if (choice?.delta) readDelta(choice.delta);
      if (choice?.finish_reason) readStop(choice.finish_reason);
      const usage = chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage;
      if (usage) {
        // Some servers fill the window with the prompt, and report only that there was no room for one token more.
        if (stoppedAtLength && usage.completion_tokens === 0 && reply.isEmpty) {
          throw new ProviderError("context_overflow", "The prompt left no room for a reply");
        }
        reply.usage = readChatUsage(usage);
      }
      return false;
    };
  },
};
