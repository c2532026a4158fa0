import type { Access } from "../../access/access.ts";
import { CallerLines } from "../../common/caller-lines.ts";
import { chunksOf } from "../../common/chunks.ts";
import type { Caller } from "../../domain/caller.ts";
import { agentsNamedBy, type ConversationDocument } from "../../domain/conversation-document.ts";
import { conversationKey } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import { findMessage, type MessageMatch } from "../../journal/message-search.ts";
import type { AgentLabels } from "../agents/labels.ts";
import { ignoring } from "../ignoring.ts";
import type { Runs } from "../runs/runs.ts";
import type { SearchResults } from "./schemas.ts";
import { viewConversations } from "./views.ts";

/** One request looks through this many conversations at most, and stops early once it has a page of results. */
const SEARCHED = 200;
const RESULTS = 20;
const AT_ONCE = 10;

export interface SearchParts {
  access: Access;
  labels: AgentLabels;
  journal: Journal;
  runs: Pick<Runs, "conversation">;
}

/** Searches the conversations in a caller's list, and reads no one else's. */
export class ConversationSearch {
  readonly #lines = new CallerLines();

  constructor(private readonly parts: SearchParts) {}

  /** Last used first, archived ones too. `from` is how many conversations earlier requests have looked through. */
  search(caller: Caller, { q, from }: { q: string; from: number }): Promise<SearchResults> {
    return this.#lines.run(caller.subject, () => this.#search(caller, q, from));
  }

  async #search(caller: Caller, text: string, from: number): Promise<SearchResults> {
    const { items, total } = await this.parts.access.list<ConversationDocument>(caller, "read", "conversation", {
      where: { deleted_at: { $exists: false } },
      sort: { updated_at: -1, _id: 1 },
      skip: from,
      limit: SEARCHED,
    });
    const found = new Map<ConversationDocument, MessageMatch | undefined>();
    let next = from;
    for (const documents of chunksOf(items, AT_ONCE)) {
      const matches = await Promise.all(documents.map((document) => this.#match(caller, document, text)));
      for (const [at, document] of documents.entries()) {
        if (matches[at] || document.title?.toLowerCase().includes(text.toLowerCase())) found.set(document, matches[at]);
      }
      next += documents.length;
      if (found.size >= RESULTS) break;
    }
    const matches = [...found.values()];
    const views = await viewConversations(this.parts, caller, [...found.keys()]);
    return {
      items: views.map((conversation, at) => ({ conversation, match: matches[at] ?? null })),
      next: items.length > 0 && next < total ? next : null,
    };
  }

  async #match(caller: Caller, document: ConversationDocument, text: string): Promise<MessageMatch | undefined> {
    const { journal, runs } = this.parts;
    const [agentId = ""] = agentsNamedBy(document);
    const match = await findMessage(journal, conversationKey(agentId, document._id), text);
    // Anyone can make a document for an id that has none, so the history's own owner has the last word.
    return (
      match && runs.conversation(caller, agentId, document._id, "read").then(() => match, ignoring("conversation#read"))
    );
  }
}
