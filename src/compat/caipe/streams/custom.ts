// The chat routes' `custom` protocol.

import { type Encoder, frame } from "../../../api/streams/frames.ts";
import { EMPTY_REPLY } from "../../../domain/events.ts";
import { chatFailure, interruptPayload, shorten } from "./payloads.ts";

export const encodeCustom: Encoder = ({ sequence, type, data }) => {
  switch (type) {
    case "content.delta":
      return frame(sequence, "content", data);
    case "reasoning.delta":
      return frame(sequence, "thinking", data);
    case "warning":
      return data.code === EMPTY_REPLY ? "" : frame(sequence, "warning", data);
    case "setup.started":
    case "setup.output":
    case "setup.ended":
      return frame(sequence, type.replace(".", "_"), data);
    case "tool.started": {
      const { tool_name, tool_call_id, arguments: args, namespace } = data;
      return frame(sequence, "tool_start", { tool_name, tool_call_id, args, namespace });
    }
    case "tool.completed": {
      const { tool_call_id, namespace, result } = data;
      const outcome = result && { [result.startsWith("ERROR: ") ? "error" : "result"]: shorten(result) };
      return frame(sequence, "tool_end", { tool_call_id, namespace, ...outcome });
    }
    case "interrupt.requested": {
      const { interrupt_type, interrupt_id } = data;
      return frame(sequence, "input_required", { type: interrupt_type, interrupt_id, ...interruptPayload(data) });
    }
    case "run.completed":
      return frame(sequence, "done", {});
    case "run.cancelled":
      return frame(sequence, "done", { outcome: "cancelled" });
    case "run.failed":
      return frame(sequence, "error", chatFailure(data));
    default:
      return "";
  }
};
