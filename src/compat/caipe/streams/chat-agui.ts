// The chat routes' `agui` protocol: the dialect of AG-UI that existing clients read, which predates the standard.

import { randomUUID } from "node:crypto";
import { type Encoder, frame } from "../../../api/streams/frames.ts";
import { stringifyJson } from "../../../common/exact-json.ts";
import { EMPTY_REPLY, printsItsAnswer } from "../../../domain/events.ts";
import type { Namespace } from "../../../domain/messages.ts";
import { chatFailure, interruptPayload, shorten } from "./payloads.ts";

export function createChatAguiEncoder(runId: string, threadId: string): Encoder {
  /** The open text message of each agent, by the call that delegated to it. */
  const messageIds = new Map<string | undefined, string>();
  let speaker: string | undefined;
  let isPrinted = false;

  return ({ sequence, type, data, at }) => {
    const send = (name: string, fields: object): string =>
      frame(sequence, name, { type: name, ...fields, timestamp: at / 1000 });
    const custom = (name: string, value: object): string => send("CUSTOM", { name, value });

    // Clients attribute what follows to the namespace that was last named.
    function enter(namespace: Namespace): string {
      if (namespace.at(-1) === speaker) return "";
      speaker = namespace.at(-1);
      return custom("NAMESPACE_CONTEXT", { namespace });
    }

    function endText(agent: string | undefined): string {
      const messageId = messageIds.get(agent);
      return messageIds.delete(agent) ? send("TEXT_MESSAGE_END", { messageId }) : "";
    }

    const finish = (fields: object): string =>
      [...messageIds.keys()].map(endText).join("") + send("RUN_FINISHED", { runId, threadId, ...fields });

    switch (type) {
      case "run.started":
        isPrinted = printsItsAnswer(data);
        return send("RUN_STARTED", { runId, threadId });
      case "content.delta": {
        let frames = enter(data.namespace);
        let messageId = messageIds.get(speaker);
        if (!messageId) {
          messageId = `msg-${randomUUID()}`;
          messageIds.set(speaker, messageId);
          frames += send("TEXT_MESSAGE_START", { messageId, role: "assistant" });
        }
        return frames + send("TEXT_MESSAGE_CONTENT", { messageId, delta: data.text });
      }
      case "reasoning.delta":
        return enter(data.namespace) + custom("REASONING_DELTA", { delta: data.text });
      case "usage.updated":
        return isPrinted && data.namespace.length === 0 ? "" : endText(data.namespace.at(-1));
      case "warning":
        return data.code === EMPTY_REPLY ? "" : custom("WARNING", data);
      case "setup.started":
      case "setup.output":
      case "setup.ended":
        return custom(type.replace(".", "_").toUpperCase(), data);
      case "tool.started": {
        const toolCallId = data.tool_call_id;
        return (
          endText(data.namespace.at(-1)) +
          enter(data.namespace) +
          send("TOOL_CALL_START", { toolCallId, toolCallName: data.tool_name }) +
          send("TOOL_CALL_ARGS", { toolCallId, delta: stringifyJson(data.arguments) })
        );
      }
      case "tool.completed": {
        const toolCallId = data.tool_call_id;
        const messageId = `message-${runId}-tool-${toolCallId}`;
        // The browser reads the snake-case ids, and the command-line client the others.
        const ids = { message_id: messageId, tool_call_id: toolCallId, messageId, toolCallId };
        const result = data.result && send("TOOL_CALL_RESULT", { ...ids, content: shorten(data.result), role: "tool" });
        return endText(toolCallId) + enter(data.namespace) + result + send("TOOL_CALL_END", { toolCallId });
      }
      case "interrupt.requested": {
        const reason = data.interrupt_type === "form_input" ? "human_input" : "tool_approval";
        const interrupt = { id: data.interrupt_id, reason, payload: interruptPayload(data) };
        return finish({ outcome: "interrupt", interrupt });
      }
      case "run.completed":
        return finish({ outcome: "success" });
      case "run.cancelled":
        return finish({ outcome: "cancelled" });
      case "run.failed": {
        const { error: message, ...cause } = chatFailure(data);
        // A message that a PII rule blocks starts no run, but these clients expect RUN_STARTED before the error.
        const isBlocked = sequence === 0 && data.code === "pii_blocked";
        return (isBlocked ? send("RUN_STARTED", { runId, threadId }) : "") + send("RUN_ERROR", { message, ...cause });
      }
      default:
        return "";
    }
  };
}
