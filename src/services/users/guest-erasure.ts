// The part of erasing a user that takes their words and their name out of other people's conversations. What an agent
// said or did in answer is the owner's history, and stays.

import type { Attachments } from "../../attachments/attachments.ts";
import { isJsonObject, parseJson, stringifyJson } from "../../common/exact-json.ts";
import { digest } from "../../common/hash.ts";
import type { Fact } from "../../domain/facts.ts";
import type { Attachment, JsonObject } from "../../domain/messages.ts";
import type { Turn } from "../../domain/turn.ts";
import type { Entry } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import { mapPackedEvents } from "../../journal/packed-events.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { Notifications } from "../../notifications/notifications.ts";
import { AnswerScrubber, ERASED_TEXT } from "./answer-erasure.ts";

const names = (actor: unknown, subject: string): boolean => isJsonObject(actor) && actor.subject === subject;

/** Goes through one conversation's entries, oldest first. */
class Scrubber {
  readonly #ownFiles = new Set<string>();
  readonly #othersFiles = new Set<string>();
  /** Earlier releases did not mark a message's author, so its copy in a checkpoint is known only by its text. */
  readonly #unmarkedTexts = new Set<string>();

  constructor(
    private readonly subject: string,
    private readonly alias: string,
  ) {}

  /** Files with equal content share a key, so one that someone else sent too stays. */
  get files(): string[] {
    return [...this.#ownFiles].filter((key) => !this.#othersFiles.has(key));
  }

  changes(entry: Entry & Partial<RunRecord>): Partial<Entry> {
    const { facts, events, handover, ended } = entry;
    const changes: Partial<Entry> = {};
    if (handover?.includes(JSON.stringify(this.subject))) changes.handover = undefined;
    if (ended && names(ended.cancelled_by, this.subject)) changes.ended = { ...ended, cancelled_by: undefined };
    if (!facts) return changes;
    const isTheirRun = entry.owner_subject === this.subject;
    const scrubbed = stringifyJson((parseJson(facts) as Fact[]).map((fact) => this.#fact(fact, isTheirRun)));
    if (scrubbed === facts) return changes;
    return { ...changes, facts: scrubbed, events: events && mapPackedEvents(events, (data) => this.#scrub(data)) };
  }

  #fact(fact: Fact, isTheirRun: boolean): unknown {
    if (isTheirRun && fact.kind === "message" && fact.message.role === "user" && !fact.message.synthetic) {
      const { message } = fact;
      if (!message.author) this.#unmarkedTexts.add(digest([message.text + (message.note ?? "")]));
      return this.#scrub({ ...fact, message: { ...message, author: this.subject } });
    }
    return this.#scrub(fact, fact.kind === "checkpoint");
  }

  /** A checkpoint or a pause holds copies of messages, decisions and turns, so these are looked for at any depth. */
  #scrub(value: unknown, isCheckpoint = false): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#scrub(item, isCheckpoint));
    if (!isJsonObject(value)) return value;
    if (typeof value.role === "string" && Array.isArray(value.attachments ?? []))
      return this.#message(value, isCheckpoint);
    if (names(value.caller, this.subject)) return this.#turn(value);
    if (value.sender === this.subject && Array.isArray(value.chain)) return { ...value, sender: this.alias };
    const parts = Object.entries(value).map(([key, part]) => [key, this.#scrub(part, isCheckpoint)]);
    if (!names(value.by, this.subject)) return Object.fromEntries(parts);
    const words = "text" in value && { text: ERASED_TEXT, attachments: [] };
    return {
      ...Object.fromEntries(parts),
      by: { subject: this.alias },
      reason: undefined,
      digest: undefined,
      ...words,
    };
  }

  #message(message: JsonObject, isCheckpoint: boolean): JsonObject {
    const { role, text, author, steers } = message;
    const isCopy = isCheckpoint && role === "user" && this.#unmarkedTexts.has(digest([text]));
    const isTheirs = author === this.subject || isCopy;
    const files = (message.attachments ?? []) as Attachment[];
    const isTheirFile = (file: Attachment): boolean => (file.author ? file.author === this.subject : isTheirs);
    for (const file of files) if (file.key) (isTheirFile(file) ? this.#ownFiles : this.#othersFiles).add(file.key);
    if (isTheirs) return { role, text: ERASED_TEXT, steers };
    return files.some(isTheirFile) ? { ...message, attachments: files.filter((file) => !isTheirFile(file)) } : message;
  }

  /** Its caller is now one with no account, so a turn that still waits makes no further call. */
  #turn({ id, snapshot }: JsonObject): JsonObject {
    const caller: Turn["caller"] = {
      subject: this.alias,
      kind: "user",
      viaGateway: false,
      via: "session",
      groups: [],
      profile: {},
    };
    return { id, snapshot, caller };
  }
}

export class GuestErasure {
  constructor(
    private readonly parts: {
      journal: Pick<Journal, "entries" | "rewrite">;
      attachments: Pick<Attachments, "remove">;
      notifications: Pick<Notifications, "forget">;
    },
  ) {}

  /** `alias` takes the user's place on their decisions. */
  async erase(key: string, subject: string, alias: string): Promise<void> {
    const { journal, attachments } = this.parts;
    // The files go first, since the messages that name them are all that would lead a second attempt to them.
    const survey = new Scrubber(subject, alias);
    for await (const entry of journal.entries(key)) survey.changes(entry);
    await attachments.remove(key, survey.files);
    await this.parts.notifications.forget({ key });
    const answers = new AnswerScrubber(subject);
    await journal.rewrite(key, (entry) => answers.changes(entry));
    const scrubber = new Scrubber(subject, alias);
    await journal.rewrite(key, (entry) => scrubber.changes(entry));
  }
}
