// Conversations that CAIPE's Dynamic Agents service began. Its data is read where it is, on first use, and left there.

import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { Removals } from "../../access/accounts/removals.ts";
import { NOBODY, ownerByEmail } from "../../access/conversations.ts";
import { RESOURCES } from "../../access/resources.ts";
import type { Attachments, KeptFile } from "../../attachments/attachments.ts";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { Agent } from "../../domain/agent.ts";
import { agentsNamedBy, type ConversationDocument } from "../../domain/conversation-document.ts";
import type { Binding, Fact } from "../../domain/facts.ts";
import { postdates } from "../../domain/incarnation.ts";
import type { Conversation } from "../../journal/conversation.ts";
import type { Journal } from "../../journal/journal.ts";
import type { Backlog, Predecessor, Visit } from "../../runtime/predecessor.ts";
import { type Collection, type Store, StoreUnavailableError } from "../../store/store.ts";
import { Checkpoints, timeOf } from "./checkpoints.ts";
import type { CaipeSettings } from "./settings.ts";
import { isImported, marksOf, NOTE, type Source, Translation } from "./translation.ts";

const namesCollection = z.object({
  backend: z.object({ config: z.object({ checkpoint_collection: z.string().regex(/^(?!system\.)\w[\w.-]{0,119}$/) }) }),
});

/** That of a deleted agent, whose time of creation is lost. No stored agent has it. */
const UNKNOWN_INCARNATION = -1;

interface Parts {
  store: Store;
  journal: Journal;
  attachments: Attachments;
  removals: Pick<Removals, "timeOf">;
  settings: CaipeSettings;
}

function unreadable(cause: unknown): never {
  if (cause instanceof StoreUnavailableError) throw cause;
  const message = "This conversation's earlier history cannot be read. An admin can clear the conversation.";
  throw new EngineError(503, message, { code: "harness_session_degraded", cause });
}

export class DynamicAgents implements Predecessor {
  readonly #documents: Collection<ConversationDocument>;
  readonly noteKey = NOTE;
  readonly #usual: Checkpoints;
  readonly #others: LRUCache<string, Checkpoints>;

  constructor(private readonly parts: Parts) {
    const { store, settings } = parts;
    this.#documents = store.collection(RESOURCES.conversation.collection);
    this.#usual = new Checkpoints(store, settings.CHECKPOINT_COLLECTION, settings.CHECKPOINT_WRITES_COLLECTION);
    this.#others = new LRUCache({ max: 100, memoMethod: (name) => new Checkpoints(store, name, `${name}_writes`) });
  }

  async backlog(conversation: Conversation, visit: Visit, agent?: Agent): Promise<Backlog | undefined> {
    const marks = marksOf(conversation);
    for (const checkpoints of this.#placesOf(conversation, [agent, visit.override])) {
      const latest = await checkpoints.latest(visit.conversationId);
      const mark = marks[checkpoints.name];
      if (!latest || (mark?.complete && mark.checkpoint === latest)) continue;
      return {
        undocumentedOwner: mark ? NOBODY : await this.#undocumentedOwner(checkpoints, visit, latest),
        bringIn: async (owner) => {
          const isSameHistory = mark && (await checkpoints.has(visit.conversationId, mark.checkpoint));
          const counts = isSameHistory ? mark.counts : {};
          const source = { collection: checkpoints.name, checkpoint: latest, counts, agentName: agent?.name ?? "" };
          const isOfAnother = agent && (await this.#wasHeldWithAnother(agent, visit.conversationId, latest));
          const first = { owner, epoch: 0, ...(isOfAnother && { agent: UNKNOWN_INCARNATION }) };
          await this.#append(conversation, first, visit.conversationId, source);
        },
      };
    }
    return undefined;
  }

  async withdrawInterrupt(conversation: Conversation, conversationId: string): Promise<void> {
    if (!isImported(conversation.interrupt)) return;
    for (const name of Object.keys(marksOf(conversation))) await this.#named(name).withdrawQuestions(conversationId);
  }

  async erase(conversation: Conversation, conversationId: string, agent?: Agent): ReturnType<Predecessor["erase"]> {
    const total = { checkpoints: 0, writes: 0 };
    for (const place of this.#placesOf(conversation, [agent])) {
      const { checkpoints, writes } = await place.erase(conversationId);
      total.checkpoints += checkpoints;
      total.writes += writes;
    }
    return total;
  }

  #named(name: string): Checkpoints {
    return name === this.#usual.name ? this.#usual : this.#others.memo(name);
  }

  /** The usual collection always counts, or naming another would be a way to claim a conversation that is in it. */
  #placesOf(conversation: Conversation, configs: readonly (Partial<Agent> | undefined)[]): Checkpoints[] {
    const named = configs.flatMap((config) => {
      const name = config?.backend && namesCollection.safeParse(config).data?.backend.config.checkpoint_collection;
      return name ?? [];
    });
    const names = new Set([this.#usual.name, ...named, ...Object.keys(marksOf(conversation))]);
    return [...names].map((name) => this.#named(name));
  }

  /** Workflow steps and autonomous tasks have no `conversations` document, so the checkpoints say whose they are. */
  async #undocumentedOwner(
    checkpoints: Checkpoints,
    { caller, conversationId, autonomous }: Visit,
    latest: string,
  ): Promise<string> {
    if (checkpoints === this.#usual && !autonomous) return NOBODY;
    const author = await checkpoints.author(conversationId);
    if (checkpoints !== this.#usual && (!author || author !== caller.email)) {
      // Until a request names this collection the id looks unused, and anyone could have claimed it.
      const vouched = author && (await this.#documents.get(conversationId))?.owner_id?.toLowerCase() === author;
      if (!vouched) throw new EngineError(403, "Access denied", { code: "conversation#write" });
    }
    if (!author) return NOBODY;
    // Whoever has a removed user's address now is someone else.
    const isReleased = (await this.parts.removals.timeOf(author)) > (timeOf(latest) ?? 0);
    return isReleased ? NOBODY : ownerByEmail(author);
  }

  /** Checkpoints name no agent. But one that was created after the last of them has only taken the id that they were for. */
  async #wasHeldWithAnother(agent: Agent, conversationId: string, latest: string): Promise<boolean> {
    if (!postdates(agent, timeOf(latest))) return false;
    const document = await this.#documents.get(conversationId);
    // Its owner may take a conversation to an agent that it never named.
    return !document || agentsNamedBy(document).includes(agent._id);
  }

  async #append(
    conversation: Conversation,
    first: Binding,
    threadId: string,
    source: Omit<Source, "keep">,
  ): Promise<void> {
    const { journal, attachments } = this.parts;
    const { key, head, binding } = conversation;
    const holder = { conversation: key, epoch: binding?.epoch ?? 0 };
    const files: KeptFile[] = [];
    const translation = new Translation(conversation, {
      ...source,
      keep(file, bytes) {
        const attachment = { ...file, key: attachments.keyOf(holder, bytes) };
        files.push({ attachment, bytes });
        return attachment.key;
      },
    });
    const thread = await this.#named(source.collection).read(threadId).catch(unreadable);
    const entries = translation.of(thread ?? { messages: [], delegates: [] });
    await attachments.save(holder, files);
    const bound: Fact[] = binding ? [] : [{ kind: "bound", binding: first }];
    for (const [index, facts] of entries.entries()) {
      const content = { facts: stringifyJson(index === 0 ? [...bound, ...facts] : facts) };
      if (!(await journal.append({ key, number: head + index }, content))) return;
    }
  }
}
