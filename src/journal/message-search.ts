// Finds words in what was said. It reads the journal itself, so there is no index to keep up to date or to erase.
import { escapeRegExp } from "../common/escape-regexp.ts";
import { placeAt, turnIdOf } from "../domain/branches.ts";
import type { Fact } from "../domain/facts.ts";
import type { Message } from "../domain/messages.ts";
import { positionOf } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { entriesWith, factsOf } from "./reading.ts";
import { openingMessage } from "./turn-builder.ts";

const SNIPPET_BEFORE = 40;
const SNIPPET_AFTER = 120;

export interface MessageMatch {
  turn_id: string;
  role: "user" | "assistant";
  snippet: string;
}

/** What people see as a message: not a tool's result, a subagent's work or a note of the engine's. */
function shownMessage(fact: Fact): Exclude<Message, { role: "tool" }> | undefined {
  if (!("message" in fact) || ("namespace" in fact && fact.namespace?.length)) return undefined;
  const { message } = fact;
  return message.role === "tool" || (message.role === "user" && message.synthetic) ? undefined : message;
}

function snippetOf(text: string, { index, 0: found }: RegExpExecArray): string {
  const [start, end] = [Math.max(index - SNIPPET_BEFORE, 0), index + found.length + SNIPPET_AFTER];
  const words = text
    .slice(start, end)
    .replace(/\s+/g, " ")
    .replace(/^\p{Surrogate}|\p{Surrogate}$/gu, "");
  return `${start > 0 ? "…" : ""}${words}${end < text.length ? "…" : ""}`;
}

/** The id of the turn that holds the fact at `place` in the entry `number`. */
async function turnAt(journal: Journal, key: string, number: number, place: number): Promise<string | undefined> {
  for await (const entry of entriesWith(journal, { key, number }, "user")) {
    const at = positionOf(entry._id).number;
    const opening = factsOf(entry).findLastIndex(
      (fact, index) => openingMessage(fact) && (at < number || index <= place),
    );
    if (opening >= 0) return turnIdOf(placeAt(at, opening));
  }
  return undefined;
}

/** The latest message of a conversation that has `text`, whatever its letter case, on any branch. */
export async function findMessage(journal: Journal, key: string, text: string): Promise<MessageMatch | undefined> {
  const pattern = new RegExp(escapeRegExp(text), "iu");
  for await (const entry of entriesWith(journal, { key }, text)) {
    for (const [place, fact] of [...factsOf(entry).entries()].reverse()) {
      const message = shownMessage(fact);
      const found = message && pattern.exec(message.text);
      const turn_id = found && (await turnAt(journal, key, positionOf(entry._id).number, place));
      if (turn_id) return { turn_id, role: message.role, snippet: snippetOf(message.text, found) };
    }
  }
  return undefined;
}
