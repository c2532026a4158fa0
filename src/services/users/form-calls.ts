import type { Fact } from "../../domain/facts.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";

type Decision = Extract<Fact, { kind: "decided" }>;

/** Tells a form's values from edited arguments, which are stored alike. It must see a conversation's facts in order. */
export class FormCalls {
  readonly #ids = new Set<string>();

  note(fact: Fact): void {
    const asked = fact.kind === "message" && fact.message.role === "assistant" ? fact.message.calls : undefined;
    for (const { id, name } of fact.kind === "called" ? [fact.call] : (asked ?? []))
      if (name === FORM_TOOL) this.#ids.add(id);
  }

  areAnsweredBy({ callId, isReply }: Decision): boolean {
    return isReply || this.#ids.has(callId);
  }
}
