// An old thread as facts of the journal, continuing from whatever an earlier import brought in.

import { isDeepStrictEqual } from "node:util";
import { type Fact, said, type TranscriptFact } from "../../domain/facts.ts";
import { FORM_TOOL, type GatedCall, type Interrupt } from "../../domain/interrupt.ts";
import type { Attachment, Namespace, UserMessage } from "../../domain/messages.ts";
import { NEVER_STARTED, type OpenCall, resultFact, Transcript, UNKNOWN_OUTCOME } from "../../domain/transcript.ts";
import type { Conversation } from "../../journal/conversation.ts";
import type { Question, Thread } from "./checkpoints.ts";
import { type Block, type OldMessage, textOf } from "./messages.ts";

export const NOTE = "dynamic agents";
const INTERRUPT_PREFIX = "imported-";
/** An entry is closed at this many characters, which keeps it far below the size limit of a document. */
const ENTRY_CHARACTERS = 500_000;

/** How far the import from one collection has got. It is stored in the same entry as the messages that it counts. */
export interface Mark {
  /** The latest checkpoint when it was read. */
  checkpoint: string;
  complete: boolean;
  /** By the call that delegated, or "": how many messages of the user and the model have been brought in. */
  counts: Record<string, number>;
}

export function marksOf({ transcript }: Conversation): Record<string, Mark> {
  return (transcript.note([], NOTE) ?? {}) as Record<string, Mark>;
}

export function isImported(interrupt: Interrupt | undefined): boolean {
  return interrupt?.id.startsWith(INTERRUPT_PREFIX) ?? false;
}

export interface Source {
  collection: string;
  checkpoint: string;
  /** Of the last import, unless the old service has cleared the conversation since. */
  counts: Mark["counts"];
  agentName: string;
  /** Stores a file that the old service kept inside its message, and gives its key. */
  keep(attachment: Attachment, bytes: Buffer): string;
}

export class Translation {
  readonly #entries: Fact[][] = [];
  readonly #transcript: Transcript;
  readonly #counts: Mark["counts"];
  /** Ours, by the old service's. They differ only where an id was used twice. */
  readonly #callIds = new Map<string | null | undefined, string>();
  #facts: Fact[] = [];
  #size = 0;
  #interrupt: Interrupt | undefined;
  /** The open calls are the old service's, so it has the say on them and on the interrupt. */
  #isOldTurn: boolean;

  constructor(
    private readonly conversation: Conversation,
    private readonly source: Source,
  ) {
    this.#transcript = new Transcript(conversation.transcript);
    this.#counts = { ...source.counts };
    this.#isOldTurn = !conversation.latestRun || isImported(conversation.interrupt);
  }

  /** The facts, entry by entry. An import that stops after any entry can be taken up from there. */
  of(thread: Thread): Fact[][] {
    this.#addThread(thread, []);
    this.#endEntry(true);
    return this.#entries;
  }

  #add(fact: TranscriptFact): void {
    this.#transcript.apply(fact);
    this.#facts.push(fact);
    this.#size += JSON.stringify(fact).length;
  }

  #endEntry(complete: boolean): void {
    const { collection, checkpoint } = this.source;
    const value = {
      ...marksOf(this.conversation),
      [collection]: { checkpoint, complete, counts: { ...this.#counts } },
    };
    this.#facts.push({ kind: "note", key: NOTE, value });
    if (this.#isOldTurn) this.#facts.push({ kind: "paused", interrupt: complete ? this.#interrupt : undefined });
    this.#entries.push(this.#facts);
    this.#facts = [];
    this.#size = 0;
  }

  #addThread({ messages, question, delegates }: Thread, namespace: Namespace): void {
    const thread = namespace.at(-1) ?? "";
    const known = this.#counts[thread] ?? 0;
    let count = 0;
    for (const message of messages) {
      if (message.kind !== "tool" && ++count > known) {
        this.#addMessage(message, namespace);
        this.#counts[thread] = count;
      } else if (message.kind === "tool" && count >= known && this.#isOldTurn) this.#addResult(message, namespace);
    }
    if (!this.#isOldTurn) return;

    const open = this.#transcript.openCalls(namespace);
    const calls = question ? gatedCalls(question, open) : [];
    if (question && calls.length > 0) {
      const form = calls.find(({ name }) => name === FORM_TOOL);
      this.#interrupt ??= {
        id: INTERRUPT_PREFIX + question.id,
        type: form ? "form_input" : "tool_approval",
        calls: form ? [form] : calls,
        agentName: this.source.agentName,
        namespace,
        turn: {},
      };
      return;
    }
    const waiting = new Set(delegates);
    for (const { call } of open) {
      const delegate = [...waiting].find(
        ({ messages: [prompt] }) => prompt && textOf(prompt) === call.args.description,
      );
      // Nothing was waiting for a decision, so the call may have run.
      this.#add({ kind: "started", callId: call.id, delegation: delegate && true });
      if (delegate && waiting.delete(delegate)) this.#addThread(delegate, [...namespace, call.id]);
    }
  }

  #addMessage(message: OldMessage, namespace: Namespace): void {
    // Providers refuse a history that the user does not begin, as one whose start has expired.
    if (message.kind === "ai" && this.#transcript.messages(namespace).length === 0) return;
    this.#closeCalls(namespace);
    this.#isOldTurn = true;
    if (this.#size > ENTRY_CHARACTERS) this.#endEntry(false);
    if (message.kind === "human") {
      this.#add(said(namespace, this.#userMessage(message)));
      return;
    }
    const calls = this.#transcript.withUniqueIds(message.tool_calls.map((call) => ({ ...call, id: call.id ?? "" })));
    for (const [index, { id }] of calls.entries()) this.#callIds.set(message.tool_calls[index]?.id, id);
    this.#add(
      said(namespace, { role: "assistant", text: textOf(message), calls: calls.length > 0 ? calls : undefined }),
    );
  }

  #addResult(message: OldMessage, namespace: Namespace): void {
    const id = this.#callIds.get(message.tool_call_id) ?? message.tool_call_id;
    const open = this.#transcript.openCalls(namespace).find(({ call }) => call.id === id);
    if (!open) return;
    this.#closeCalls([...namespace, open.call.id]);
    this.#add(resultFact(open, { text: textOf(message), isError: message.status === "error" || undefined }));
  }

  /** Of one agent and its subagents. The old service did not record whether a call without a result had started. */
  #closeCalls(namespace: Namespace): void {
    const innermostFirst = this.#transcript.openCalls().reverse();
    for (const open of innermostFirst.filter((open) => namespace.every((id, depth) => open.namespace[depth] === id))) {
      this.#add(resultFact(open, this.#isOldTurn || open.started ? UNKNOWN_OUTCOME : NEVER_STARTED));
    }
  }

  #userMessage(message: OldMessage): UserMessage {
    const attachments = message.content.flatMap((block) => this.#attachment(block) ?? []);
    return { role: "user", text: textOf(message), attachments: attachments.length > 0 ? attachments : undefined };
  }

  #attachment({ name, mime_type, url, base64, source }: Block): Attachment | undefined {
    const mimeType = mime_type ?? source?.media_type;
    if (!mimeType) return undefined;
    const file = { name: name ?? undefined, mimeType };
    if (source?.store_key) return { ...file, key: source.store_key };
    const inline = base64 ?? source?.data;
    if (inline === undefined) return url ? { ...file, uri: url } : undefined;
    return { ...file, key: this.source.keep(file, Buffer.from(inline, source?.type === "text" ? "utf8" : "base64")) };
  }
}

/** The old service did not store which calls it asked about, only their names and arguments. */
function gatedCalls({ calls }: Question, open: readonly OpenCall[]): GatedCall[] {
  return open.flatMap(({ call }) => {
    const asked = calls.find(({ name, args }) => name === call.name && isDeepStrictEqual(args, call.args));
    // The broker checks an edit against the tool's schema before it runs.
    return asked ? [{ ...call, allowed: asked.allowed, inputSchema: {} }] : [];
  });
}
