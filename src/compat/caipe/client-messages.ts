import { z } from "zod";
import { chunksOf } from "../../common/chunks.ts";
import { EngineError } from "../../common/errors.ts";
import { digest } from "../../common/hash.ts";
import type { Caller } from "../../domain/caller.ts";
import { timestamp } from "../../domain/timestamp.ts";
import type { ConversationDocuments } from "../../services/conversations/documents.ts";
import { type Page, type Paging, pageOf, windowOf } from "../../services/paging.ts";
import { required, revisionConflict } from "../../services/saving.ts";
import { findInOrder } from "../../store/pages.ts";
import type { Collection, Store } from "../../store/store.ts";

export const clientMessageSchema = z.object({
  message_id: required("Message ID"),
  role: z.enum(["user", "assistant", "system"]),
  content: z.string(),
  metadata: z.looseObject({}).nullish(),
  stream_events: z.array(z.unknown()).nullish(),
});

/** CAIPE stores messages with more fields than these, and they are passed on. */
export const storedMessageSchema = clientMessageSchema.loose().extend({
  _id: z.string(),
  conversation_id: z.string(),
  sender_subject: z.string().optional(),
  created_at: timestamp,
  updated_at: timestamp.optional(),
});

type ClientMessage = z.output<typeof clientMessageSchema>;
type StoredMessage = z.input<typeof storedMessageSchema>;

export const MAX_MESSAGE_BYTES = 4_000_000;
export const MESSAGES_AT_ONCE = 4;

/** A page may have hundreds of megabytes, so its messages are read a few at a time, as they are asked for. */
export type MessagePage = Omit<Page<StoredMessage>, "items"> & { items: AsyncIterable<StoredMessage> };

/** The copy of a conversation that CAIPE's clients keep for themselves. No model ever reads it. */
export class ClientMessages {
  readonly #messages: Collection<StoredMessage>;

  constructor(
    store: Store,
    private readonly conversations: ConversationDocuments,
  ) {
    this.#messages = store.collection("messages");
  }

  /** Oldest first. */
  async list(caller: Caller, conversationId: string, paging: Paging): Promise<MessagePage> {
    await this.conversations.require(caller, conversationId, "read");
    const where = { conversation_id: conversationId };
    const sort = { created_at: 1, _id: 1 } as const;
    const [ids, total] = await Promise.all([
      this.#messages.find({ where, sort, ...windowOf(paging), fields: [] }),
      this.#messages.count(where, sort),
    ]);
    return { ...pageOf([], total, paging), items: this.#read(ids) };
  }

  async *#read(ids: StoredMessage[]): AsyncGenerator<StoredMessage> {
    for (const some of chunksOf(ids, MESSAGES_AT_ONCE)) yield* await findInOrder(this.#messages, some, {});
  }

  /** Adds the message, or replaces the caller's own that has the same `message_id`. */
  async put(
    caller: Caller,
    conversation_id: string,
    sent: ClientMessage,
  ): Promise<{ message: StoredMessage; created: boolean }> {
    const document = await this.conversations.require(caller, conversation_id, "write");
    const content = sent.role === "assistant" ? sent.content : await this.conversations.screen(document, sent.content);
    const where = { conversation_id, message_id: sent.message_id };
    const changes = { ...sent, content, sender_subject: caller.subject, updated_at: new Date() };
    const created_at = await this.#nextTime(conversation_id);
    const fresh = { _id: digest([where]), conversation_id, ...changes, created_at };
    const find = async (): Promise<StoredMessage | undefined> => (await this.#messages.find({ where, limit: 1 }))[0];
    const known = await find();
    const created = !known && (await this.#messages.insert(fresh));
    const stored = created ? fresh : (known ?? (await find()));
    if (!stored) throw revisionConflict();
    if ((stored.sender_subject ?? caller.subject) !== caller.subject) {
      throw new EngineError(403, "That message is someone else's", { code: "conversation#write" });
    }
    if (!created) await this.#messages.update({ _id: stored._id }, changes);
    await this.conversations.touch(conversation_id);
    return { message: { ...stored, ...changes }, created };
  }

  /** Part of deleting a conversation, which has checked permission already. */
  async erase(conversationId: string): Promise<void> {
    await this.#messages.delete({ conversation_id: conversationId });
  }

  /** Part of erasing a user. */
  async eraseSentBy(subject: string): Promise<void> {
    await this.#messages.delete({ sender_subject: subject });
  }

  /** Later than every earlier message's time, even if this replica's clock is behind the one that stored those. */
  async #nextTime(conversation_id: string): Promise<Date> {
    const sort = { created_at: -1, _id: -1 } as const;
    const [last] = await this.#messages.find({ where: { conversation_id }, sort, limit: 1, fields: ["created_at"] });
    return new Date(Math.max(Date.now(), Number(new Date(last?.created_at ?? 0)) + 1));
  }
}
