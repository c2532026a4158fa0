// InvokeHarness: AWS runs the loop, and hands control back for each of the engine's tools.
import { randomUUID } from "node:crypto";
import {
  type HarnessContentBlock,
  type HarnessTool,
  type HarnessToolUseBlock,
  InvokeHarnessCommand,
  type InvokeHarnessStreamOutput,
} from "@aws-sdk/client-bedrock-agentcore";
import { z } from "zod";
import {
  alternatingTurns,
  type DeltaSink,
  ExactNumber,
  type HarnessTurn,
  type Message,
  type ReportedReply,
  type ToolDescriptor,
  wireToolName,
} from "../contract.ts";
import type { Target } from "./driver.ts";

type Document = HarnessToolUseBlock["input"];

/** AgentCore ends a session after 15 idle minutes, unless its owner chose otherwise. */
const SESSION_TRUSTED_MS = 10 * 60_000;
const REPLY_ENDINGS = ["end_turn", "tool_use", "stop_sequence", "max_tokens", "content_filtered"];

/** A remote session that held the first `length` messages of the transcript at the time `at`. */
const sessionSchema = z.object({ id: z.string(), arn: z.string(), length: z.int(), at: z.number() });

/** AWS's SDK writes every digit of a number that has the shape of its `NumericValue`. */
function documentOf(value: unknown): Document {
  if (value instanceof ExactNumber) return { type: "bigDecimal", string: value.text };
  if (typeof value !== "object" || value === null) return value as Document;
  if (Array.isArray(value)) return value.map(documentOf) as Document;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, documentOf(part)])) as Document;
}

function blocksOf(message: Message): HarnessContentBlock[] {
  if (message.role === "user") return [{ text: message.text }];
  if (message.role === "tool") {
    const { callId, text, isError } = message;
    return [{ toolResult: { toolUseId: callId, status: isError ? "error" : "success", content: [{ text }] } }];
  }
  const uses = message.calls?.map(({ id, name, args }) => ({
    toolUse: { toolUseId: id, name, input: documentOf(args) },
  }));
  return [...(message.text ? [{ text: message.text }] : []), ...(uses ?? [])];
}

function inlineFunction({ name, description, inputSchema }: ToolDescriptor): HarnessTool {
  const config = { inlineFunction: { description: description || name, inputSchema: documentOf(inputSchema) } };
  return { type: "inline_function", name: wireToolName(name), config };
}

async function readReply(events: AsyncIterable<InvokeHarnessStreamOutput>, sink: DeltaSink): Promise<ReportedReply> {
  const calls = new Map<string | undefined, { id: string; name: string; json: string }>();
  // A stream may use an index again for another call.
  const idAt = new Map<number | undefined, string>();
  const usage = { input_tokens: 0, output_tokens: 0, cached_input_tokens: 0 };
  let written = 0;
  let isCounted = false;
  let ending: string | undefined;
  for await (const { messageStart, contentBlockStart, contentBlockDelta, messageStop, metadata } of events) {
    const { toolUse, toolResult } = contentBlockStart?.start ?? {};
    const { delta, contentBlockIndex } = contentBlockDelta ?? {};
    if (messageStart) ending = undefined;
    else if (toolUse) {
      const { toolUseId: id = "", name = "" } = toolUse;
      calls.set(id, { id, name, json: "" });
      idAt.set(contentBlockStart?.contentBlockIndex, id);
    } else if (toolResult) {
      // AgentCore has answered this call itself.
      calls.delete(toolResult.toolUseId);
    } else if (delta?.text) sink.text(delta.text);
    else if (delta?.reasoningContent?.text) sink.reasoning(delta.reasoningContent.text);
    else if (delta?.toolUse) {
      const call = calls.get(idAt.get(contentBlockIndex));
      if (call) call.json += delta.toolUse.input ?? "";
    } else if (messageStop) ending = messageStop.stopReason;
    else if (metadata?.usage) {
      const { inputTokens = 0, outputTokens = 0, cacheReadInputTokens = 0, cacheWriteInputTokens = 0 } = metadata.usage;
      usage.input_tokens += inputTokens + cacheReadInputTokens + cacheWriteInputTokens;
      usage.output_tokens += outputTokens;
      usage.cached_input_tokens += cacheReadInputTokens;
      written += cacheWriteInputTokens;
      isCounted = true;
    }
  }
  if (!REPLY_ENDINGS.includes(ending ?? "")) throw new Error(`AgentCore's reply ended with ${ending ?? "nothing"}`);
  const counted = { ...usage, ...(written > 0 && { cache_write_tokens: written }) };
  return { calls: ending === "tool_use" ? [...calls.values()] : [], usage: isCounted ? counted : undefined };
}

/** The last turn's session serves if it lacks only the new message. Otherwise a new one is told the whole history. */
function openSession({ arn }: Target, { state, history }: HarnessTurn): { id: string; unsent: Message[] } {
  const last = sessionSchema.safeParse(state).data;
  if (last?.arn === arn && last.length === history.length - 1 && Date.now() - last.at < SESSION_TRUSTED_MS) {
    return { id: last.id, unsent: history.slice(-1) };
  }
  return { id: `harness-session-${randomUUID()}`, unsent: [...history] };
}

export async function invokeHarness(target: Target, turn: HarnessTurn): Promise<void> {
  const { client, arn, qualifier } = target;
  const tools = turn.tools.map(inlineFunction);
  let { id, unsent } = openSession(target, turn);
  let { length } = turn.history;
  // If this turn does not end well, nobody knows what the session holds.
  if (turn.state) turn.saveState(null);
  while (unsent.length > 0) {
    const command = new InvokeHarnessCommand({
      harnessArn: arn,
      qualifier,
      runtimeSessionId: id,
      actorId: turn.sessionId,
      systemPrompt: turn.system.trim() ? [{ text: turn.system }] : undefined,
      messages: alternatingTurns(unsent, blocksOf),
      tools,
      // Its own shell and file tools, which no approval covers, are on unless a list leaves them out.
      allowedTools: tools.length > 0 ? tools.map(({ name }) => `@${name}`) : ["@none"],
    });
    const reply = await turn.reportModel(async (sink) => {
      const { stream } = await client.send(command, { abortSignal: turn.signal });
      return readReply(stream as AsyncIterable<InvokeHarnessStreamOutput>, sink);
    });
    const results = (reply.calls ?? []).map(
      async ({ id: callId, name }): Promise<Message> => ({
        role: "tool",
        callId,
        name,
        ...(await turn.toolResult(callId)),
      }),
    );
    length += 1 + results.length;
    // AgentCore does not keep a message that called an inline function, so it goes back with its results.
    unsent = results.length > 0 ? [reply, ...(await Promise.all(results))] : [];
  }
  turn.saveState({ id, arn, length, at: Date.now() } satisfies z.output<typeof sessionSchema>);
}
