// What a turn's programs logged and what their models told them, for those who may edit their agents.
import { z } from "zod";
import type { Fact } from "../domain/facts.ts";
import type { Position } from "./entry.ts";
import { type Finder, factsOf, readForward } from "./reading.ts";
import { openingMessage } from "./turn-builder.ts";

/** A page ends after the entry that takes it past this size. */
const PAGE_CHARACTERS = 1_000_000;

export const logItemSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("log"), agent_id: z.string(), text: z.string() }),
  z.object({ kind: z.literal("reply"), model: z.string(), text: z.string() }),
]);
export type LogItem = z.output<typeof logItemSchema>;

type Logged = Extract<Fact, { kind: "logged" }>;

export interface LogFilter {
  showsLog(fact: Logged): Promise<boolean>;
  /** Those of the top-level program's model. */
  showsReplies: boolean;
}

async function itemOf(fact: Fact, filter: LogFilter): Promise<LogItem | undefined> {
  if (fact.kind === "logged") {
    return (await filter.showsLog(fact)) ? { kind: "log", agent_id: fact.agentId, text: fact.text } : undefined;
  }
  if (fact.kind !== "recorded" || fact.namespace || !filter.showsReplies) return undefined;
  const { reply } = fact.fields as { reply?: { text: string; model: { id: string } } };
  return reply?.text ? { kind: "reply", model: reply.model.id, text: reply.text } : undefined;
}

/**
 * Reads the turn that begins at the entry `first`, from the entry after `after` up to `head`. `cursor` is the last entry
 * that was read, and `hasMore` says that the page was full.
 */
export async function readProgramLog(
  journal: Finder,
  { first, after, head }: { first: number; after: number; head: Position },
  filter: LogFilter,
): Promise<{ items: LogItem[]; cursor: number; hasMore: boolean }> {
  const items: LogItem[] = [];
  // The entry that opens a turn has nothing of its program yet.
  let cursor = Math.max(first, after);
  let size = 0;
  for await (const entry of readForward(journal, cursor + 1, head, ["facts"])) {
    const facts = factsOf(entry);
    if (facts.some((fact) => openingMessage(fact) || fact.kind === "cleared")) break;
    if (size > PAGE_CHARACTERS) return { items, cursor, hasMore: true };
    for (const fact of facts) {
      const item = await itemOf(fact, filter);
      if (item) items.push(item);
      size += item?.text.length ?? 0;
    }
    cursor++;
  }
  return { items, cursor, hasMore: false };
}
