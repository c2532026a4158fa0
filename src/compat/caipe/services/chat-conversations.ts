// What CAIPE's clients do with a conversation, besides sending messages.
import type { Access } from "../../../access/access.ts";
import { RESOURCES } from "../../../access/resources.ts";
import { EngineError } from "../../../common/errors.ts";
import type { Agent } from "../../../domain/agent.ts";
import type { Caller } from "../../../domain/caller.ts";
import { type ConversationDocument, newConversation } from "../../../domain/conversation-document.ts";
import type { Interrupt } from "../../../domain/interrupt.ts";
import type { RunRecords } from "../../../journal/records.ts";
import type { Watches } from "../../../journal/watches.ts";
import type { Cleared, Clearing } from "../../../runtime/clearing.ts";
import { agentsOfConversation } from "../../../services/conversations/agents.ts";
import type { Runs, Target } from "../../../services/runs/runs.ts";
import { type AgentReader, requireAgent } from "../../../store/agent-reader.ts";
import type { Collection, Store } from "../../../store/store.ts";
import type { McpSource } from "../../../tools/mcp/source.ts";

export interface ChatConversationsParts {
  store: Store;
  access: Access;
  agents: AgentReader;
  records: RunRecords;
  runs: Runs;
  clearing: Clearing;
  watches: Watches;
  mcp: Pick<McpSource, "refresh">;
}

function newDocument(id: string, { _id, name }: Agent, caller: Caller): ConversationDocument {
  const metadata = { client_type: "api", agent_name: name, total_messages: 0 };
  return { ...newConversation(id, _id, caller), title: `Chat with ${name}`, metadata };
}

export class ChatConversations {
  readonly #documents: Collection<ConversationDocument>;

  constructor(private readonly parts: ChatConversationsParts) {
    this.#documents = parts.store.collection(RESOURCES.conversation.collection);
  }

  /** Anyone who may write in the conversation may stop its live run. */
  async cancel(caller: Caller, target: Target): ReturnType<Runs["cancelLive"]> {
    await requireAgent(this.parts.agents, target.agentId);
    return this.parts.runs.cancelLive(caller, target, { onlyOwn: false });
  }

  /** Drops this replica's cached lists of the agent's tools. Resolves to false if the conversation has had no run. */
  async refreshTools(caller: Caller, { agentId, conversationId }: Target): Promise<boolean> {
    const { agents, runs, mcp } = this.parts;
    const agent = await requireAgent(agents, agentId);
    const { latestRun } = await runs.conversation(caller, agent._id, conversationId, "write");
    if (latestRun) await mcp.refresh(agent, caller);
    return latestRun !== undefined;
  }

  async pendingInterrupt(caller: Caller, { agentId, conversationId }: Target): Promise<Interrupt | undefined> {
    await requireAgent(this.parts.agents, agentId);
    return (await this.parts.runs.conversation(caller, agentId, conversationId, "read")).interrupt;
  }

  /** Makes or updates the document from which CAIPE's sidebar lists a conversation. Resolves to true if it made one. */
  async addToSidebar(caller: Caller, { agentId, conversationId: id }: Target): Promise<boolean> {
    const { access, agents, runs, watches } = this.parts;
    const agent = await requireAgent(agents, agentId);
    const { binding } = await runs.conversation(caller, agent._id, id, "write");
    // All agents share one document for an id. It may be another user's even though this agent's journal is the caller's.
    const documentOwner = await access.requireConversation(caller, { conversationId: id, owner: undefined }, "write");
    // The owner's next message goes to the agent named here, so a guest may not change it.
    const named = documentOwner === caller.subject ? { agent_id: agent._id } : {};
    const existed = (await this.#documents.update({ _id: id }, { ...named, updated_at: new Date() })) > 0;
    // Whoever makes the document becomes its owner, so a guest must not make it.
    const isOwner = (binding?.owner ?? caller.subject) === caller.subject;
    const created =
      !existed && isOwner && (await access.save(caller, "conversation", { after: newDocument(id, agent, caller) }));
    if (binding && isOwner && (existed || created)) {
      await watches.document({ agentId: agent._id, conversationId: id, owner: binding.owner });
    }
    return created;
  }

  /** Erases the history and files that the conversation has with every agent. For admins. */
  async clear(caller: Caller, id: string): Promise<Omit<Cleared, "closed">> {
    const { access, clearing } = this.parts;
    await access.requireAdmin(caller);
    const document = await this.#documents.get(id);
    if (!document) throw new EngineError(404, "Conversation not found");
    const owner = document.owner_subject;
    await access.audit.recordAccess(caller, { action: "conversation.delete", target: id, conversation_id: id, owner });
    const total = { checkpoints: 0, writes: 0, files: 0 };
    for (const agentId of await agentsOfConversation(this.parts, document)) {
      const { checkpoints, writes, files } = await clearing.clear(agentId, id, { by: caller });
      total.checkpoints += checkpoints;
      total.writes += writes;
      total.files += files;
    }
    return total;
  }
}
