import type { Access } from "../../access/access.ts";
import { RESOURCES } from "../../access/resources.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { agentsNamedBy, type ConversationDocument } from "../../domain/conversation-document.ts";
import { piiRedactor } from "../../models/policies/pii.ts";
import { type AgentReader, agentIfAny } from "../../store/agent-reader.ts";
import type { Collection, Store } from "../../store/store.ts";

/** The documents that hold conversations' titles, owners and sharing. It is for other services, not for routes. */
export class ConversationDocuments {
  readonly collection: Collection<ConversationDocument>;

  constructor(
    store: Store,
    private readonly access: Access,
    private readonly agents: AgentReader,
  ) {
    this.collection = store.collection(RESOURCES.conversation.collection);
  }

  /** Refuses if there is no such document, or if the caller may not do this to it. */
  async require(
    caller: Caller,
    id: string,
    action: "read" | "write" | "share" | "delete",
  ): Promise<ConversationDocument> {
    const document = await this.collection.get(id);
    if (!document) throw new EngineError(404, "Conversation not found", { code: `conversation#${action}` });
    if (action === "share" || action === "delete") await this.access.require(caller, action, "conversation", document);
    else await this.access.requireConversation(caller, { conversationId: id, owner: undefined }, action);
    return document;
  }

  /** The id of the agent of a conversation that the caller may read, or a blank if its document names none. */
  async agentOf(caller: Caller, id: string): Promise<string> {
    return agentsNamedBy(await this.require(caller, id, "read"))[0] ?? "";
  }

  /** By id, for those of the conversations that the caller may read. */
  async titles(caller: Caller, ids: readonly string[]): Promise<Map<string, string | undefined>> {
    const documents = await this.collection.find({ where: { _id: { $in: [...new Set(ids)] } } });
    const mayRead = await this.access.allows(caller, "read", "conversation", documents);
    return new Map(documents.filter((_, at) => mayRead[at]).map(({ _id, title }) => [_id, title]));
  }

  /** A user's words as they may be stored with this conversation, under its agents' PII rules. */
  async screen(document: ConversationDocument, text: string): Promise<string> {
    const agents = await Promise.all(agentsNamedBy(document).map((id) => agentIfAny(this.agents, id)));
    return piiRedactor(...agents)(text);
  }

  /** Moves a conversation to the top of its lists. */
  async touch(id: string, changes: Partial<ConversationDocument> = {}): Promise<void> {
    await this.collection.update({ _id: id }, { ...changes, updated_at: new Date() });
  }
}
