// AG-UI 1.0. A subagent's events carry the id of the call that delegated to it as their `subagentRunId`.
import { stringifyJson } from "../../common/exact-json.ts";
import { printsItsAnswer } from "../../domain/events.ts";
import { addUsage, type ModelChoice, type Usage } from "../../domain/model.ts";
import type { InterruptView } from "../../domain/views.ts";
import { formSchema } from "../pauses.ts";
import { partId } from "../replies.ts";
import { dataFrame, type Encoder } from "../streams/frames.ts";

/** An agent's current message, and the part of it that is being streamed. */
interface Message {
  id: string;
  open?: { kind: "text" | "reasoning"; messageId: string };
  /** Its model call has ended, so only its tool calls can follow. */
  ended?: boolean;
}

/** AG-UI has an interrupt for each call, where the engine has one for all the calls of a message. */
export function callInterruptId(interruptId: string, index: number): string {
  return `${interruptId}:${index}`;
}

function interruptsOf(asked: Exclude<InterruptView, { interrupt_type: "client_tools" }>): object[] {
  const { interrupt_id: id, namespace } = asked;
  const subagentRunId = namespace.at(-1);
  if (asked.interrupt_type === "form_input") {
    const responseSchema = formSchema(asked.fields);
    return [{ id, reason: "input_required", message: String(asked.prompt), responseSchema, subagentRunId }];
  }
  return asked.tool_approvals.map(({ tool_call_id, tool_name, allowed_decisions }, index) => {
    const editedArgs = allowed_decisions.includes("edit") ? { type: "object" } : undefined;
    return {
      id: callInterruptId(id, index),
      reason: "tool_call",
      message: `Run ${tool_name}?`,
      toolCallId: tool_call_id,
      responseSchema: {
        type: "object",
        properties: { approved: { type: "boolean" }, editedArgs },
        required: ["approved"],
      },
      subagentRunId,
    };
  });
}

/** `input` has the client's own ids. `shownCalls` are tool calls that it saw before a pause, which are not sent again. */
export function createAguiEncoder(
  input: { threadId: string; runId: string; tools?: readonly { name: string }[] | null },
  engineRunId: string,
  shownCalls: ReadonlySet<string>,
): Encoder {
  const ids = { threadId: input.threadId, runId: input.runId };
  const messages = new Map<string | undefined, Message>();
  const spent = new Map<string, { model: ModelChoice; usage: Usage }>();
  /** The client is given these at the pause, under ids that its results can find that pause by. */
  const clientCalls = new Set<string>();
  // A program's model calls a client's tool by name before the program passes that on. The page would run both calls.
  const offered = new Set(input.tools?.map(({ name }) => name));
  let isPrinted = false;
  const usage = (): object[] =>
    [...spent.values()].map(({ model, usage: { input_tokens = 0, output_tokens = 0, cached_input_tokens } }) => ({
      provider: model.provider,
      model: model.id,
      inputTokens: input_tokens,
      outputTokens: output_tokens,
      totalTokens: input_tokens + output_tokens,
      cachedInputTokens: cached_input_tokens,
    }));

  return ({ sequence, type, data, at }) => {
    const speaker = "namespace" in data && type !== "interrupt.requested" ? data.namespace.at(-1) : undefined;
    const send = (name: string, fields: object, subagentRunId = speaker): string =>
      dataFrame({ type: name, ...fields, subagentRunId, timestamp: at });
    const newId = (): string => `${engineRunId}-${sequence}`;

    function close(agent: string | undefined): string {
      const message = messages.get(agent);
      if (!message?.open) return "";
      const { kind, messageId } = message.open;
      message.open = undefined;
      const names = kind === "text" ? ["TEXT_MESSAGE_END"] : ["REASONING_MESSAGE_END", "REASONING_END"];
      return names.map((name) => send(name, { messageId }, agent)).join("");
    }

    function write(kind: "text" | "reasoning", delta: string): string {
      let message = messages.get(speaker);
      if (!message || message.ended) {
        message = { id: newId() };
        messages.set(speaker, message);
      }
      let frames = "";
      if (message.open?.kind !== kind) {
        const messageId = kind === "text" ? message.id : `${newId()}-reasoning`;
        frames = close(speaker);
        frames +=
          kind === "text"
            ? send("TEXT_MESSAGE_START", { messageId, role: "assistant" })
            : send("REASONING_START", { messageId }) +
              send("REASONING_MESSAGE_START", { messageId, role: "reasoning" });
        message.open = { kind, messageId };
      }
      const name = kind === "text" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT";
      return frames + send(name, { messageId: message.open.messageId, delta });
    }

    /** The calls that follow still belong to it. */
    function endMessage(): string {
      const frames = close(speaker);
      const message = messages.get(speaker);
      messages.set(speaker, { id: message && !message.ended ? message.id : newId(), ended: true });
      return frames;
    }

    function call(toolCallId: string, toolCallName: string, args: object): string {
      const ending = isPrinted && !speaker ? endMessage() : "";
      const parentMessageId = messages.get(speaker)?.id;
      return (
        ending +
        send("TOOL_CALL_START", { toolCallId, toolCallName, parentMessageId }) +
        send("TOOL_CALL_ARGS", { toolCallId, delta: stringifyJson(args) }) +
        send("TOOL_CALL_END", { toolCallId })
      );
    }

    const end = (name: string, fields: object): string =>
      [...messages.keys()].map(close).join("") + send(name, { ...fields, usage: usage() });

    switch (type) {
      case "run.started":
        isPrinted = printsItsAnswer(data);
        return send("RUN_STARTED", { ...ids, protocolVersion: "1.0" });
      case "content.delta":
        return write("text", data.text);
      case "reasoning.delta":
        return write("reasoning", data.text);
      case "usage.updated": {
        const key = JSON.stringify(data.model);
        spent.set(key, { model: data.model, usage: addUsage(spent.get(key)?.usage ?? {}, data.usage) });
        return isPrinted && !speaker ? "" : endMessage();
      }
      case "setup.started":
      case "setup.output":
      case "setup.ended":
        return send("CUSTOM", { name: type, value: data });
      case "warning":
        return send("CUSTOM", { name: "warning", value: { message: data.message, code: data.code } });
      case "tool.started": {
        const toolCallId = data.tool_call_id;
        const isClients = data.client || (isPrinted && offered.has(data.tool_name));
        if (isClients) clientCalls.add(toolCallId);
        return isClients || shownCalls.has(toolCallId) ? "" : call(toolCallId, data.tool_name, data.arguments);
      }
      case "tool.completed": {
        const { tool_call_id: toolCallId, result: content } = data;
        if (clientCalls.has(toolCallId)) return "";
        return close(toolCallId) + send("TOOL_CALL_RESULT", { messageId: newId(), toolCallId, content, role: "tool" });
      }
      case "interrupt.requested":
        if (data.interrupt_type === "client_tools") {
          const calls = data.tool_calls.map(({ tool_name, tool_args }, index) =>
            call(partId("call", engineRunId, index), tool_name, tool_args),
          );
          return calls.join("") + end("RUN_FINISHED", { ...ids, outcome: { type: "success" } });
        }
        return end("RUN_FINISHED", { ...ids, outcome: { type: "interrupt", interrupts: interruptsOf(data) } });
      case "run.completed":
        return end("RUN_FINISHED", { ...ids, outcome: { type: "success" } });
      case "run.cancelled":
        return end("RUN_FINISHED", { ...ids, outcome: { type: "cancelled" } });
      case "run.failed":
        return end("RUN_ERROR", data);
      default:
        return "";
    }
  };
}
