// How a conversation is entered: who may, and what must first be brought in from the service that this one replaces.
import type { ConversationClaim } from "../access/access.ts";
import type { Caller } from "../access/caller.ts";
import type { Agent } from "../agents/agent.ts";
import { type Conversation, liveRunOf } from "../conversations/conversation.ts";
import { conversationKey } from "../conversations/entry.ts";
import type { JsonObject } from "../conversations/messages.ts";
import type { RunServices } from "./services.ts";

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
  backlog(conversation: Conversation, visit: Visit, agent?: Agent): Promise<Backlog | undefined>;
  /** Called before a pending interrupt is answered or abandoned, so that only one service can act on it. */
  withdrawInterrupt(conversation: Conversation, conversationId: string): Promise<void>;
  erase(
    conversation: Conversation,
    conversationId: string,
    agent?: Agent,
  ): Promise<{ checkpoints: number; writes: number }>;
}

export interface Entered {
  conversation: Conversation;
  owner: string;
  /** It is not bound yet, and has a `conversations` document. */
  documented?: boolean;
}

/** An agent that is gone or invalid still has conversations to stop and clear. */
export async function agentIfAny({ agents }: RunServices, agentId: string): Promise<Agent | undefined> {
  return agents.get(agentId).catch((error: { code?: string }) => {
    if (error.code !== "agent_invalid") throw error;
    return undefined;
  });
}

/** The conversation as it stands, if the caller may read or write it. */
export async function enterConversation(
  services: RunServices,
  visit: Visit,
  action: "read" | "write",
): Promise<Entered> {
  const { journal, access, predecessor, observer, watches } = services;
  const { caller, agentId, conversationId } = visit;
  const key = conversationKey(agentId, conversationId);
  const agent = predecessor && (await agentIfAny(services, agentId));
  for (;;) {
    const conversation = await observer.step("thread_state.load", visit, () => journal.load(key));
    const backlog = liveRunOf(conversation) ? undefined : await predecessor?.backlog(conversation, visit, agent);
    const claim = { conversationId, owner: conversation.binding?.owner, undocumentedOwner: backlog?.undocumentedOwner };
    let documented = false;
    const onDocument = (): void => {
      documented = true;
    };
    const owner = await access.requireConversation(caller, { ...claim, onDocument }, action);
    if (!backlog) return { conversation, owner, documented };
    if (documented) await watches.document({ agentId, conversationId, owner });
    await backlog.bringIn(owner);
  }
}
