// Amazon Bedrock's Converse API. Requests are in the form of the wire, and events in the terms of its SDK.
import type * as Bedrock from "@aws-sdk/client-bedrock-runtime";
import { stringifyJson } from "../../common/exact-json.ts";
import type { Attachment, Message } from "../../domain/messages.ts";
import { fileKind, OFFICE_DOCUMENTS } from "../files.ts";
import type { ProviderRequest } from "../provider.ts";
import { ProviderError } from "../provider-error.ts";
import type { OpenCall, ReplyBuilder } from "../reply-builder.ts";
import { claudeVersion } from "../traits.ts";
import { type ClaudeOptions, claudeOptions } from "./claude-options.ts";
import { toolEncoder } from "./tool-list.ts";
import { joinTurns, turnsToCache, userOrAssistant, withFilesAfterResults } from "./turns.ts";

/** Reasoning as it is stored, in JSON. */
type Signed = { text: string; signature: string } | { redacted: string };

const CACHE_POINT = { cachePoint: { type: "default" } } as const;
const NATURAL_STOPS = ["end_turn", "tool_use", "stop_sequence"];

const encodeTools = toolEncoder(({ name, description, inputSchema }) => ({
  toolSpec: { name, description: description || undefined, inputSchema: { json: inputSchema } },
}));

function encodeAttachment(file: Attachment, serial: number): object {
  const source = { bytes: file.data };
  const format = OFFICE_DOCUMENTS[file.mimeType] ?? file.mimeType.split("/")[1];
  if (fileKind(file) === "image") return { image: { format, source } };
  // A document's name must be unique in the request, and of plain words.
  const name = `${serial} ${file.name?.slice(0, 100) ?? ""}`.replace(/[^a-zA-Z0-9-]+/g, " ").trim();
  return { document: { format, name, source } };
}

function encodeReasoning(signed: Signed): object {
  if ("redacted" in signed) return { reasoningContent: { redactedContent: signed.redacted } };
  return { reasoningContent: { reasoningText: signed } };
}

/** Bedrock refuses calls and results in a request that offers no tools. */
function callsAsText(message: Message): Message {
  if (message.role === "user") return message;
  if (message.role === "tool")
    return { role: "user", text: `[${message.name} answered: ${message.text}]`, attachments: message.attachments };
  const calls = (message.calls ?? []).map(({ name, args }) => `\n[Called ${name} with ${stringifyJson(args)}]`);
  return { role: "assistant", text: message.text + calls.join("") };
}

export function encodeConverse(request: ProviderRequest, cache: boolean): object {
  const { model, system, options } = request;
  const { toolChoice: choice, output } = options;
  // Bedrock has no choice that forbids calls.
  const tools = choice === "none" ? [] : request.tools;
  const toolChoice = typeof choice === "object" ? { tool: choice } : choice === "required" ? { any: {} } : undefined;
  const isClaude = claudeVersion(model.id) !== undefined;
  let files = 0;

  function encodeMessage(message: Message): object[] {
    const { role, text } = message;
    if (role === "user")
      return [...(message.attachments ?? []).map((file) => encodeAttachment(file, ++files)), { text }];
    if (role === "tool") {
      const status = isClaude && message.isError ? "error" : undefined;
      const content = [{ text }, ...(message.attachments ?? []).map((file) => encodeAttachment(file, ++files))];
      return [{ toolResult: { toolUseId: message.callId, content, status } }];
    }
    return [
      ...((isClaude ? (message.reasoning?.blocks ?? []) : []) as Signed[]).map(encodeReasoning),
      ...(text ? [{ text }] : []),
      ...(message.calls ?? []).map(({ id, name, args }) => ({
        toolUse: { toolUseId: id, name, input: args },
      })),
    ];
  }

  const history = isClaude ? request.messages : withFilesAfterResults(request.messages);
  const messages = joinTurns(tools.length ? history : history.map(callsAsText), userOrAssistant, encodeMessage);
  // Of the models that cache, only Claude takes a cache point after a tool result.
  if (cache && isClaude) for (const { content } of turnsToCache(messages)) content.push(CACHE_POINT);
  const { max_tokens, temperature, thinking, output_config, beta }: Partial<ClaudeOptions> = isClaude
    ? claudeOptions(request)
    : { max_tokens: options.maxOutputTokens, temperature: options.temperature };
  return {
    system: system ? [{ text: system }, ...(cache ? [CACHE_POINT] : [])] : undefined,
    messages,
    toolConfig: tools.length > 0 ? { tools: encodeTools(tools), toolChoice } : undefined,
    outputConfig: output && {
      textFormat: {
        type: "json_schema",
        structure: { jsonSchema: { name: output.name, schema: stringifyJson(output.schema) } },
      },
    },
    inferenceConfig: { maxTokens: max_tokens, temperature, topP: options.topP, stopSequences: options.stop?.slice() },
    additionalModelRequestFields: thinking && { thinking, output_config, anthropic_beta: beta && [beta] },
  };
}

export function converseReader(reply: ReplyBuilder): (event: Bedrock.ConverseStreamOutput) => void {
  let call: OpenCall | undefined;
  let thought = "";

  function readReasoning({ text, signature, redactedContent }: Bedrock.ReasoningContentBlockDelta): void {
    reply.reasoning(text ?? "");
    thought += text ?? "";
    const redacted = redactedContent && Buffer.from(redactedContent).toString("base64");
    reply.count(signature ?? redacted ?? "");
    if (redacted) reply.signedBlocks.push({ redacted });
    if (!signature) return;
    reply.signedBlocks.push({ text: thought, signature });
    thought = "";
  }

  return ({ contentBlockDelta, contentBlockStart, messageStop, metadata }) => {
    const { text, toolUse, reasoningContent } = contentBlockDelta?.delta ?? {};
    const opened = contentBlockStart?.start?.toolUse;
    if (text) reply.text(text);
    else if (reasoningContent) readReasoning(reasoningContent);
    else if (opened) call = reply.openCall(opened.toolUseId, opened.name ?? "");
    else if (toolUse && call) reply.callArguments(call, toolUse.input ?? "");
    else if (messageStop?.stopReason) {
      const reason = messageStop.stopReason;
      if (reason.startsWith("malformed")) throw new ProviderError("no_answer", reason).taken();
      if (reason === "model_context_window_exceeded") reply.finish("window_full");
      else reply.finish(NATURAL_STOPS.includes(reason) ? "complete" : "truncated");
    } else if (metadata?.usage) {
      const { inputTokens = 0, outputTokens, cacheReadInputTokens: cached, cacheWriteInputTokens = 0 } = metadata.usage;
      const input = inputTokens + (cached ?? 0) + cacheWriteInputTokens;
      reply.usage = { input_tokens: input, output_tokens: outputTokens, cached_input_tokens: cached };
      if (cacheWriteInputTokens) reply.usage.cache_write_tokens = cacheWriteInputTokens;
    }
  };
}
