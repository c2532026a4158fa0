// The arguments that a user gave a call are copied wherever that call is shown, asked about again or delegated.

import { parseJson, stringifyJson } from "../../common/exact-json.ts";
import { mapObjects } from "../../common/map-json.ts";
import { mapValues } from "../../common/map-values.ts";
import { ERASED_ARGUMENTS, ERASED_TEXT } from "../../domain/erased.ts";
import type { Fact } from "../../domain/facts.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Entry } from "../../journal/entry.ts";
import { mapPackedEvents } from "../../journal/packed-events.ts";
import { FormCalls } from "./form-calls.ts";

const ARGUMENT_FIELDS = ["args", "arguments", "tool_args"];

/** Goes through one conversation's entries, oldest first. It leaves the user's name, by which a second attempt goes. */
export class EditScrubber {
  /** The ids of all the calls that they have edited. */
  readonly calls = new Set<string>();
  /** Those that nobody else has edited since. */
  readonly #current = new Set<unknown>();
  /** A form's values are stored like an edit, and `AnswerScrubber` removes them. */
  readonly #forms = new FormCalls();

  constructor(private readonly subject: string) {}

  changes({ facts, events }: Entry): Partial<Entry> {
    const scrubbed = facts && stringifyJson((parseJson(facts) as Fact[]).map((fact) => this.#fact(fact)));
    const packed = events && this.#current.size > 0 ? mapPackedEvents(events, (data) => this.#scrub(data)) : events;
    return {
      ...(scrubbed !== facts && { facts: scrubbed }),
      ...(events && packed && Buffer.compare(events, packed) !== 0 && { events: packed }),
    };
  }

  #fact(fact: Fact): unknown {
    this.#forms.note(fact);
    if (fact.kind === "decided") return this.#decision(fact);
    if (fact.kind === "paused") return this.#scrub(fact);
    if (fact.kind !== "message" || fact.message.role !== "user") return fact;
    const { message } = fact;
    // A subagent's task is an argument of the call that delegated to it.
    if (!message.synthetic && this.#current.has(fact.namespace?.at(-1)))
      return { ...fact, message: { ...message, text: ERASED_TEXT } };
    const { alreadyRan } = message;
    if (!alreadyRan) return fact;
    const calls = alreadyRan.calls.map((call) =>
      call.edited_by === this.subject || this.#current.has(call.id)
        ? { ...call, arguments: stringifyJson(ERASED_ARGUMENTS) }
        : call,
    );
    return { ...fact, message: { ...message, alreadyRan: { ...alreadyRan, calls } } };
  }

  #decision(fact: Extract<Fact, { kind: "decided" }>): Fact {
    const { callId, verdict } = fact;
    if (verdict.outcome !== "approved" || !verdict.args || this.#forms.areAnsweredBy(fact)) return fact;
    this.#current.delete(callId);
    if (verdict.by?.subject !== this.subject) return fact;
    this.#current.add(callId);
    this.calls.add(callId);
    return { ...fact, verdict: { ...verdict, args: ERASED_ARGUMENTS } };
  }

  /** Pauses and events each have their own shape for a call, so its id is looked for at any depth. */
  #scrub(value: unknown): unknown {
    return mapObjects(value, (object) => {
      // A request for approvals repeats the arguments of its first call, without that call's id.
      const first = Array.isArray(object.tool_approvals) ? (object.tool_approvals[0] as JsonObject) : undefined;
      if (!this.#current.has(object.tool_call_id ?? object.id ?? first?.tool_call_id)) return undefined;
      return mapValues(object, (part, name) => (ARGUMENT_FIELDS.includes(name) ? ERASED_ARGUMENTS : this.#scrub(part)));
    });
  }
}
