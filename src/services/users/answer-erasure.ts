// What a user typed into a form, or gave as the reason for a rejection, is copied into that call and its result.

import { isJsonObject, parseJson, stringifyJson } from "../../common/exact-json.ts";
import { mapObjects } from "../../common/map-json.ts";
import { ERASED_TEXT } from "../../domain/erased.ts";
import type { Fact } from "../../domain/facts.ts";
import { REASON_LEAD } from "../../domain/interrupt.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Entry } from "../../journal/entry.ts";
import { mapPackedEvents } from "../../journal/packed-events.ts";
import { FormCalls } from "./form-calls.ts";

const withoutValues = (value: JsonObject): JsonObject =>
  mapObjects(value, (object) => {
    // These are the answers to a server's earlier forms, kept while it asks the next.
    if ("inputResponses" in object) return { ...object, inputResponses: undefined };
    return "field_name" in object ? { ...object, value: undefined } : undefined;
  }) as JsonObject;

/** Goes through one conversation's entries, oldest first. It leaves the user's name, by which a second attempt goes. */
export class AnswerScrubber {
  readonly #forms = new FormCalls();
  /** By the id of the call. */
  readonly #answers = new Map<unknown, "form" | "rejection">();

  constructor(private readonly subject: string) {}

  changes({ facts, events }: Entry): Partial<Entry> {
    if (!facts) return {};
    const parsed = parseJson(facts) as Fact[];
    for (const fact of parsed) this.#note(fact);
    if (this.#answers.size === 0) return {};
    // A call is announced with its arguments in an entry whose facts need not have them.
    const scrubbed = {
      facts: stringifyJson(this.#scrub(parsed)),
      events: events && mapPackedEvents(events, (data) => this.#scrub(data)),
    };
    const isSame = scrubbed.facts === facts && (!events || Buffer.compare(events, scrubbed.events ?? events) === 0);
    return isSame ? {} : scrubbed;
  }

  #note(fact: Fact): void {
    this.#forms.note(fact);
    if (fact.kind !== "decided" || fact.verdict.by?.subject !== this.subject) return;
    const { callId, verdict } = fact;
    if (verdict.outcome === "rejected") this.#answers.set(callId, "rejection");
    else if (verdict.outcome === "approved" && this.#forms.areAnsweredBy(fact)) this.#answers.set(callId, "form");
  }

  /** Facts and events each have their own shape for a call, so its id is looked for at any depth. */
  #scrub(value: unknown): unknown {
    return mapObjects(value, (object) => this.#withoutAnswer(object));
  }

  #withoutAnswer(value: JsonObject): JsonObject | undefined {
    const call = isJsonObject(value.call) ? value.call : value;
    const answer = this.#answers.get(value.callId ?? value.tool_call_id ?? call.id);
    if (!answer) return undefined;
    const cleaned = (text: string): string => (answer === "form" ? ERASED_TEXT : (text.split(REASON_LEAD)[0] ?? ""));
    const withResult = (holder: JsonObject): JsonObject => {
      const { text, result } = holder;
      if (typeof text === "string") return { ...holder, text: cleaned(text) };
      if (typeof result === "string") return { ...holder, result: cleaned(result) };
      return isJsonObject(result) ? { ...holder, result: withResult(result) } : holder;
    };
    return withResult(answer === "form" ? withoutValues(value) : value);
  }
}
