// A user's own messages, files and decisions, and their name wherever an entry has it.

import { isJsonObject, parseJson, stringifyJson } from "../../common/exact-json.ts";
import { mapObjects } from "../../common/map-json.ts";
import { mapValues } from "../../common/map-values.ts";
import { ERASED_TEXT } from "../../domain/erased.ts";
import type { Fact } from "../../domain/facts.ts";
import type { Attachment, JsonObject } from "../../domain/messages.ts";
import type { Turn } from "../../domain/turn.ts";
import type { Entry } from "../../journal/entry.ts";
import { mapPackedEvents } from "../../journal/packed-events.ts";
import type { RunRecord } from "../../journal/records.ts";

const names = (actor: unknown, subject: string): boolean => isJsonObject(actor) && actor.subject === subject;

/** Goes through one conversation's entries, oldest first. */
export class AuthorScrubber {
  readonly #ownFiles = new Set<string>();
  readonly #othersFiles = new Set<string>();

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
    // Earlier releases did not mark a message's author.
    if (isTheirRun && fact.kind === "message" && fact.message.role === "user" && !fact.message.synthetic)
      return this.#scrub({ ...fact, message: { ...fact.message, author: this.subject } });
    return this.#scrub(fact);
  }

  /** Pauses and events hold copies of messages, decisions and turns, so these are looked for at any depth. */
  #scrub(value: unknown): unknown {
    return mapObjects(value, (object) => this.#withoutUser(object));
  }

  #withoutUser(value: JsonObject): JsonObject | undefined {
    if (typeof value.role === "string" && Array.isArray(value.attachments ?? [])) return this.#message(value);
    if (value.copiedFrom === this.subject) return { ...value, copiedFrom: undefined };
    if (value.edited_by === this.subject) return { ...value, edited_by: this.alias };
    if (names(value.caller, this.subject)) return this.#turn(value);
    if (value.sender === this.subject && Array.isArray(value.chain)) return { ...value, sender: this.alias };
    if (!names(value.by, this.subject)) return undefined;
    const words = "text" in value && { text: ERASED_TEXT, attachments: [] };
    return {
      ...mapValues(value, (part) => this.#scrub(part)),
      by: { subject: this.alias },
      reason: undefined,
      digest: undefined,
      ...words,
    };
  }

  #message(message: JsonObject): JsonObject {
    const { role, author, steers, alreadyRan } = message;
    const isTheirs = author === this.subject;
    const files = (message.attachments ?? []) as Attachment[];
    const isTheirFile = (file: Attachment): boolean => (file.author ? file.author === this.subject : isTheirs);
    for (const file of files) if (file.key) (isTheirFile(file) ? this.#ownFiles : this.#othersFiles).add(file.key);
    if (isTheirs) return { role, text: ERASED_TEXT, steers };
    return {
      ...message,
      ...(files.some(isTheirFile) && { attachments: files.filter((file) => !isTheirFile(file)) }),
      ...(alreadyRan !== undefined && { alreadyRan: this.#scrub(alreadyRan) }),
    };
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
