// Google's generateContent, on the Gemini API and on Vertex AI.
import { parseJson, stringifyJson } from "../../common/exact-json.ts";
import type { Attachment, JsonObject, Message } from "../../domain/messages.ts";
import type { ModelOptions } from "../../domain/model.ts";
import type { WireFormat } from "../provider.ts";
import { ProviderError } from "../provider-error.ts";
import { type ErrorEvent, streamedError } from "../refusals.ts";
import { isGemini3OrLater, THINKING_BUDGETS } from "../traits.ts";
import { toolEncoder } from "./tool-list.ts";
import { joinTurns, withFilesAfterResults } from "./turns.ts";

interface Part {
  text?: string;
  thought?: boolean;
  thoughtSignature?: string;
  functionCall?: { id?: string; name: string; args?: JsonObject };
}

interface Chunk {
  candidates?: { content?: { parts?: Part[] }; finishReason?: string }[];
  promptFeedback?: { blockReason?: string };
  usageMetadata?: Partial<
    Record<"promptTokenCount" | "candidatesTokenCount" | "thoughtsTokenCount" | "cachedContentTokenCount", number>
  >;
  error?: ErrorEvent;
}

/** Gemini 3 refuses a call without a signature. This is Google's word for one that another model made. */
export const UNSIGNED = "skip_thought_signature_validator";
const BOTCHED_CALLS = ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"];

const encodeTools = toolEncoder(({ name, description, inputSchema }) =>
  stringifyJson({ name, description, parametersJsonSchema: inputSchema }),
);

function encodeAttachment({ mimeType, data, uri }: Attachment): object {
  return data === undefined ? { fileData: { mimeType, fileUri: uri } } : { inlineData: { mimeType, data } };
}

function encodeMessage(message: Message, unsigned: string | undefined, sendsIds: boolean): object[] {
  const { role, text } = message;
  if (role === "user") return [...(message.attachments?.map(encodeAttachment) ?? []), { text }];
  if (role === "tool") {
    const response = message.isError ? { error: text } : { output: text };
    return [{ functionResponse: { id: sendsIds ? message.callId : undefined, name: message.name, response } }];
  }
  // A reply has one signature: on its first call if it has calls, and else on its text.
  const signature = message.reasoning?.blocks[0];
  if (!message.calls) return [{ text, thoughtSignature: signature }];
  const calls = message.calls.map(({ id, name, args }, index) => ({
    functionCall: { id: sendsIds ? id : undefined, name, args },
    thoughtSignature: index === 0 ? (signature ?? unsigned) : undefined,
  }));
  return text ? [{ text }, ...calls] : calls;
}

function thinkingConfig(id: string, { reasoningEffort: effort }: ModelOptions): object | undefined {
  if (!effort) return undefined;
  const depth = isGemini3OrLater(id)
    ? { thinkingLevel: effort.toUpperCase() }
    : { thinkingBudget: THINKING_BUDGETS[effort] };
  return { includeThoughts: true, ...depth };
}

function callingConfig({ toolChoice = "auto" }: ModelOptions): object | undefined {
  if (toolChoice === "auto") return undefined;
  const allowedFunctionNames = typeof toolChoice === "object" ? [toolChoice.name] : undefined;
  return { functionCallingConfig: { mode: toolChoice === "none" ? "NONE" : "ANY", allowedFunctionNames } };
}

export const gemini: WireFormat = {
  encode({ model, system, messages, tools, options, dialect }) {
    const unsigned = isGemini3OrLater(model.id) ? UNSIGNED : undefined;
    // Results travel as the user's, but in a turn that holds nothing else.
    const turns = joinTurns(
      withFilesAfterResults(messages),
      ({ role }) => role,
      (message) => encodeMessage(message, unsigned, dialect.callIds !== "none"),
    );
    const body = {
      systemInstruction: system ? { parts: [{ text: system }] } : undefined,
      contents: turns.map(({ role, content }) => ({ role: role === "assistant" ? "model" : "user", parts: content })),
      toolConfig: callingConfig(options),
      generationConfig: {
        temperature: options.temperature,
        topP: options.topP,
        stopSequences: options.stop,
        seed: options.seed,
        frequencyPenalty: options.frequencyPenalty,
        presencePenalty: options.presencePenalty,
        maxOutputTokens: options.maxOutputTokens,
        thinkingConfig: thinkingConfig(model.id, options),
        ...(options.output && { responseMimeType: "application/json", responseJsonSchema: options.output.schema }),
      },
    };
    return { body, tools: tools.length > 0 ? [`{"functionDeclarations":[${encodeTools(tools).join()}]}`] : [] };
  },

  reader(reply) {
    function readPart({ text = "", thought, thoughtSignature, functionCall: call }: Part): void {
      if (thought) reply.reasoning(text);
      else reply.text(text);
      const opened = call && reply.openCall(call.id, call.name);
      if (opened) reply.callArguments(opened, stringifyJson(call.args ?? {}));
      if (!thoughtSignature) return;
      reply.count(thoughtSignature);
      if (opened?.position === 0 || reply.signedBlocks.length === 0) reply.signedBlocks[0] = thoughtSignature;
    }

    return (data) => {
      const { candidates, usageMetadata: usage, promptFeedback, error } = parseJson(data) as Chunk;
      if (error) throw streamedError(error);
      if (promptFeedback?.blockReason) {
        throw new ProviderError("filtered", `The prompt was blocked: ${promptFeedback.blockReason}`);
      }
      const { content, finishReason } = candidates?.[0] ?? {};
      content?.parts?.forEach(readPart);
      if (finishReason && BOTCHED_CALLS.includes(finishReason))
        throw new ProviderError("no_answer", finishReason).taken();
      if (finishReason) reply.finish(finishReason === "STOP" ? "complete" : "truncated");
      if (usage?.promptTokenCount !== undefined) {
        reply.usage = {
          input_tokens: usage.promptTokenCount,
          output_tokens: (usage.candidatesTokenCount ?? 0) + (usage.thoughtsTokenCount ?? 0),
          cached_input_tokens: usage.cachedContentTokenCount,
          reasoning_tokens: usage.thoughtsTokenCount || undefined,
        };
      }
      return false;
    };
  },
};
