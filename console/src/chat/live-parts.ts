// Adds a run's events to a turn that the server built. Parts that do not change keep their identity.
import type { Part, RunEvent } from "../api.ts";

/** `namespace` holds the ids of the calls that lead to a subagent, outermost first. */
function within(parts: Part[], namespace: readonly string[], change: (parts: Part[]) => Part[]): Part[] {
  const [callId, ...deeper] = namespace;
  if (callId === undefined) return change(parts);
  return parts.map((part) =>
    part.kind === "tool" && part.id === callId ? { ...part, parts: within(part.parts ?? [], deeper, change) } : part,
  );
}

function withText(parts: Part[], kind: "text" | "reasoning", text: string): Part[] {
  const last = parts.at(-1);
  return last?.kind === kind ? parts.with(-1, { kind, text: last.text + text }) : [...parts, { kind, text }];
}

export function withEvent(all: Part[], { type, data }: RunEvent): Part[] {
  switch (type) {
    case "content.delta":
    case "reasoning.delta":
      return within(all, data.namespace, (parts) =>
        withText(parts, type === "content.delta" ? "text" : "reasoning", data.text),
      );
    case "warning":
      return within(all, data.namespace, (parts) => [...parts, { kind: "warning", text: data.message }]);
    case "tool.started": {
      const { tool_call_id: id, tool_name: name, arguments: args } = data;
      return within(all, data.namespace, (parts) =>
        parts.some((part) => part.kind === "tool" && part.id === id)
          ? parts
          : [...parts, { kind: "tool", id, name, args }],
      );
    }
    case "tool.completed": {
      const result = { text: data.result, is_error: data.is_error };
      return within(all, data.namespace, (parts) =>
        parts.map((part) => (part.kind === "tool" && part.id === data.tool_call_id ? { ...part, result } : part)),
      );
    }
    default:
      return all;
  }
}
