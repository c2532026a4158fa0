// What the rest of the engine asks about callers. Every refusal is an `EngineError`, and every doubt is a refusal.
import type { IncomingHttpHeaders } from "node:http";
import type { Caller } from "./caller.ts";

export interface Identity {
  identify(request: { method: string; headers: IncomingHttpHeaders }): Promise<Caller>;
}

export type AgentAction = "use" | "schedule" | "read" | "write";

export interface ConversationClaim {
  conversationId: string;
  /** What `requireConversation` answered when the engine first bound the conversation, if it has. */
  owner: string | undefined;
}

export interface Access {
  /** Comes before the agent is looked up. An agent that does not exist may pass, and is then a 404. */
  requireAgent(caller: Caller, agentId: string, action: AgentAction): Promise<void>;
  /** Resolves to the owner: the stored one, or the caller if the conversation is new. */
  requireConversation(caller: Caller, claim: ConversationClaim, action: "read" | "write"): Promise<string>;
  isAdmin(caller: Caller): Promise<boolean>;
}
