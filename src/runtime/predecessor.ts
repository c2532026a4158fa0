// What the runtime asks of a service that this one replaces, where the two share a database.
import type { ConversationClaim } from "../access/access.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { Conversation } from "../journal/conversation.ts";

export interface Visit {
  caller: Caller;
  agentId: string;
  conversationId: string;
  override?: JsonObject;
  autonomous?: boolean;
}

/** What the previous service holds of a conversation, and the journal does not. */
export interface Backlog extends Pick<ConversationClaim, "undocumentedOwner"> {
  /** Appends it to the journal, unless another writer comes first. */
  bringIn(owner: string): Promise<void>;
}

export interface Predecessor {
  /** The key of the note that says how much has been brought in. It counts on every branch. */
  readonly noteKey: string;
  backlog(conversation: Conversation, visit: Visit, agent?: Agent): Promise<Backlog | undefined>;
  /** Called before a pending interrupt is answered or abandoned, so that only one service can act on it. */
  withdrawInterrupt(conversation: Conversation, conversationId: string): Promise<void>;
  erase(
    conversation: Conversation,
    conversationId: string,
    agent?: Agent,
  ): Promise<{ checkpoints: number; writes: number }>;
}
