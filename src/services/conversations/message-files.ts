import type { Attachments } from "../../attachments/attachments.ts";
import { CallerLines } from "../../common/caller-lines.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Fact } from "../../domain/facts.ts";
import type { Attachment } from "../../domain/messages.ts";
import { attachmentId } from "../../domain/user-message.ts";
import type { Position } from "../../journal/entry.ts";
import { headOf, type Journal } from "../../journal/journal.ts";
import { entriesWith, factsOf } from "../../journal/reading.ts";
import type { Runs } from "../runs/runs.ts";
import type { ConversationDocuments } from "./documents.ts";

function attachedIn(fact: Fact): Attachment[] {
  return ("message" in fact && fact.message.role === "user" && fact.message.attachments) || [];
}

export interface MessageFilesParts {
  documents: ConversationDocuments;
  runs: Pick<Runs, "conversation">;
  journal: Journal;
  attachments: Pick<Attachments, "read">;
}

/** The files that users attached to their messages, for anyone who may read the conversation. */
export class MessageFiles {
  readonly #lines = new CallerLines();

  constructor(private readonly parts: MessageFilesParts) {}

  /** With `agent_id`, it also reads a conversation that has no document. */
  async read(
    caller: Caller,
    id: string,
    query: { agent_id?: string; attachment_id: string },
  ): Promise<{ name?: string; bytes: Buffer }> {
    const { documents, runs, attachments } = this.parts;
    const agentId = query.agent_id ?? (await documents.agentOf(caller, id));
    const conversation = await runs.conversation(caller, agentId, id, "read");
    const file = await this.#lines.run(caller.subject, () => this.#find(headOf(conversation), query.attachment_id));
    const bytes = file?.key && (await attachments.read(file.key));
    if (!bytes) throw new EngineError(404, "Attachment not found");
    return { name: file.name, bytes };
  }

  /** The key is taken from a message, so that an id from another conversation opens nothing. */
  async #find(head: Position, id: string): Promise<Attachment | undefined> {
    for await (const entry of entriesWith(this.parts.journal, head, id)) {
      const file = factsOf(entry)
        .flatMap(attachedIn)
        .find((each) => attachmentId(each) === id);
      if (file) return file;
    }
    return undefined;
  }
}
