// The tools of a Chat Completions or AG-UI request. Front ends send theirs unasked, also to agents that take none.
import type { Caller } from "../domain/caller.ts";
import type { ToolDescriptor } from "../domain/messages.ts";
import type { UsableAgents } from "../services/agents/usable.ts";

export interface Offer {
  tools: ToolDescriptor[];
  warnings: string[];
}

/** `parse` throws if the tools are malformed. That refuses the request only if the agent would have used them. */
export async function readOffer(
  usable: UsableAgents,
  caller: Caller,
  agentId: string,
  parse: () => ToolDescriptor[],
): Promise<Offer> {
  try {
    return { tools: parse(), warnings: [] };
  } catch (error) {
    if ((await usable.require(caller, agentId)).client_tools) throw error;
    return {
      tools: [],
      warnings: ["This agent takes no tools from a client. It goes on without the request's tools."],
    };
  }
}
