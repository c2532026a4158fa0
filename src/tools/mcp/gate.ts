// It also runs in browsers, so it imports only types.
import type { Approvers } from "../../domain/approvers.ts";
import type { McpServer } from "./server.ts";

/** A server's `require_approval` in its long form. `*` stands for all of its tools. */
export function serverGate(given: McpServer["require_approval"]): { tools: string[]; approvers?: Approvers } {
  const gate = typeof given === "object" && !Array.isArray(given) ? given : { tools: given };
  return { ...gate, tools: gate.tools === true ? ["*"] : gate.tools || [] };
}
