import { randomUUID } from "node:crypto";
import type { Access } from "../../access/access.ts";
import { GROUP_CLIENT_TYPES } from "../../access/conversations.ts";
import { digest } from "../../common/hash.ts";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../../domain/caller.ts";
import { type ConversationDocument, isShared, newConversation } from "../../domain/conversation-document.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { conversationKey } from "../../journal/entry.ts";
import { readHistory } from "../../journal/history.ts";
import type { Journal } from "../../journal/journal.ts";
import type { RunRecord, RunRecords } from "../../journal/records.ts";
import type { Clearing } from "../../runtime/clearing.ts";
import { type AgentReader, requireAgent } from "../../store/agent-reader.ts";
import type { Store } from "../../store/store.ts";
import type { AgentLabels } from "../agents/labels.ts";
import { ignoring } from "../ignoring.ts";
import { containing, type Page, pageOf, type Search, windowOf } from "../paging.ts";
import type { Runs } from "../runs/runs.ts";
import { revisionConflict } from "../saving.ts";
import { agentsOfConversation } from "./agents.ts";
import { codingWorkspaceOf } from "./changes.ts";
import type { ConversationDocuments } from "./documents.ts";
import type { Begun, ConversationHistory, ConversationPatch, ConversationView } from "./schemas.ts";
import { viewConversations } from "./views.ts";

const MAX_TITLE_CHARACTERS = 200;

export interface BeginRequest {
  title: string;
  client_type: string;
  agent_id: string;
  metadata?: JsonObject | null;
  tags?: string[] | null;
  idempotency_key?: string | null;
}

export interface ConversationsParts {
  documents: ConversationDocuments;
  labels: AgentLabels;
  access: Access;
  agents: AgentReader;
  store: Store;
  journal: Journal;
  records: RunRecords;
  runs: Pick<Runs, "conversation">;
  clearing: Pick<Clearing, "clear">;
  log: Log;
  /** The OAuth clients that may begin a group thread. */
  botClients: readonly string[];
  /** Deletes what clients have stored about a conversation outside its journal. */
  eraseCopies(conversationId: string): Promise<void>;
}

/** The conversations in a user's list. */
export class Conversations {
  constructor(private readonly parts: ConversationsParts) {}

  /** The caller's own and those shared with them, last used first. */
  async list(
    caller: Caller,
    query: Search & { agent_id?: string; archived: boolean },
  ): Promise<Page<ConversationView>> {
    const { items, total } = await this.parts.access.list<ConversationDocument>(caller, "read", "conversation", {
      where: {
        is_archived: query.archived || { $ne: true },
        deleted_at: { $exists: false },
        ...(query.agent_id && { agent_id: query.agent_id }),
        ...containing(query.search, "title"),
      },
      sort: { updated_at: -1, _id: 1 },
      ...windowOf(query),
    });
    return pageOf(await viewConversations(this.parts, caller, items), total, query);
  }

  async begin(caller: Caller, request: BeginRequest): Promise<Begun> {
    const { access, agents, documents } = this.parts;
    await access.requireAgent(caller, request.agent_id, "use");
    await requireAgent(agents, request.agent_id);
    const fresh = this.#newDocument(caller, request);
    fresh.title = await this.#title(fresh, request.title);
    const created = await access.save(caller, "conversation", { after: fresh });
    const sameKey = { where: { harness_request_key: fresh.harness_request_key ?? "" }, limit: 1 };
    const [document] = created ? [fresh] : await documents.collection.find(sameKey);
    if (!document) throw revisionConflict();
    return { conversation: await this.#view(caller, document), created };
  }

  async get(caller: Caller, id: string): Promise<ConversationView> {
    return this.#view(caller, await this.parts.documents.require(caller, id, "read"));
  }

  async update(caller: Caller, id: string, sent: ConversationPatch): Promise<ConversationView> {
    const { documents } = this.parts;
    const document = await documents.require(caller, id, "share");
    const patch: Partial<ConversationDocument> = { ...sent };
    if (sent.title !== undefined) patch.title = await this.#title(document, sent.title);
    if (patch.title !== undefined && patch.title !== document.title) patch.harness_title_author = undefined;
    if (Object.keys(patch).length > 0) await documents.collection.update({ _id: document._id }, patch);
    return this.#view(caller, { ...document, ...patch });
  }

  /** Deletes its history and files too. */
  async delete(caller: Caller, id: string): Promise<void> {
    const { access, documents, eraseCopies } = this.parts;
    const document = await documents.require(caller, id, "delete");
    if (isShared(document)) access.requireWritable();
    // The document goes last, so that a delete which fails halfway can be retried.
    await this.#eraseHistory(caller, document);
    await eraseCopies(id);
    const before = await documents.collection.get(id);
    if (before && !(await access.save(caller, "conversation", { before }))) throw revisionConflict();
  }

  /** The last `limit` turns. With `agent_id`, it also reads a conversation that has no document. */
  async history(
    caller: Caller,
    id: string,
    query: { agent_id?: string; before?: string; branch?: string; limit: number },
  ): Promise<ConversationHistory> {
    const { documents, labels, runs } = this.parts;
    const agentId = query.agent_id ?? (await documents.agentOf(caller, id));
    const conversation = await runs.conversation(caller, agentId, id, "read");
    const pin = conversation.binding?.pin;
    const held = await this.parts.access.heldAccounts(caller, [conversation.binding?.owner ?? ""]);
    return {
      ...(await readHistory(this.parts, conversation, [caller.subject, ...held], query)),
      harness_name: pin ? labels.ofHarness(pin.harness.id).harness_name : null,
      workspace: codingWorkspaceOf(conversation),
    };
  }

  /**
   * Moves the conversation of a run that was just admitted to the top of its lists. It never fails: the run has
   * already started, so its client must get the run's id even if this write is lost.
   */
  async noteRun({ conversation_id, agent_id, harness_id }: RunRecord): Promise<void> {
    const { documents, log } = this.parts;
    await documents
      .touch(conversation_id, { harness_last_run: { agent_id, harness_id } })
      .catch((error: unknown) => log.warn({ err: error }, "A conversation was not moved to the top of its list"));
  }

  /** It is cut after it is screened, since half a card number would no longer be recognized. */
  async #title(document: ConversationDocument, sent: string): Promise<string> {
    return (await this.parts.documents.screen(document, sent)).slice(0, MAX_TITLE_CHARACTERS).toWellFormed();
  }

  #newDocument(caller: Caller, request: BeginRequest): ConversationDocument {
    const { agent_id, client_type, metadata, tags, idempotency_key: key } = request;
    const asksForGroup = GROUP_CLIENT_TYPES.includes(client_type);
    // Bots can read and write every group thread, so only a bot may begin one.
    const isGroup = asksForGroup && this.parts.botClients.includes(caller.clientId ?? "");
    // Everyone in a group thread must reach the same conversation, so there the key belongs to the bot.
    const keyHolder = isGroup ? { client: caller.clientId } : { subject: caller.subject };
    return {
      ...newConversation(randomUUID(), agent_id, caller),
      client_type: asksForGroup && !isGroup ? "api" : client_type,
      metadata: metadata ?? {},
      tags: tags ?? [],
      harness_request_key: key ? digest([keyHolder, key], "base64url") : undefined,
    };
  }

  /** History is kept for each agent. Someone else may have used the same id with another agent, and theirs stays. */
  async #eraseHistory(caller: Caller, document: ConversationDocument): Promise<void> {
    const { access, clearing, journal } = this.parts;
    for (const agentId of await agentsOfConversation(this.parts, document)) {
      const { binding } = await journal.load(conversationKey(agentId, document._id));
      const claim = { conversationId: document._id, owner: binding?.owner };
      const mayErase = await access
        .requireConversation(caller, claim, "delete")
        .then(() => true, ignoring("conversation#delete"));
      if (mayErase) await clearing.clear(agentId, document._id, { forGood: true });
    }
  }

  async #view(caller: Caller, document: ConversationDocument): Promise<ConversationView> {
    return (await viewConversations(this.parts, caller, [document]))[0] as ConversationView;
  }
}
