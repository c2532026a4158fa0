// Sums the ledger over some days, from the smallest books that can answer.
import { type Amounts, addAmounts } from "./ledger/amounts.ts";
import { type Book, EVERY_PART, holderName, type LineName, partOf, sheetId, splitName } from "./ledger/books.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { periodsCovering } from "./periods.ts";

export interface Tabulation {
  by: "user" | "team" | "agent" | "model" | "day";
  from: string;
  to: string;
  /** Only this user's calls and all calls of these agents, by `userKey` and `agentKey`. Left out, all calls. */
  only?: { user: string; agents: ReadonlySet<string> };
}

/** Parts of a book, and which row each of their lines counts for, if any. */
interface Source {
  parts: string[];
  rowOf(name: string, period: string): string | undefined;
}

const USER = holderName("user", "");

const pairs = (agentParts: string[], userParts: string[]): string[] =>
  agentParts.flatMap((agent) => userParts.map((user) => agent + user));

function sourcesOf({ by, only }: Tabulation): Partial<Record<Book, Source>> {
  const rows =
    (counts: (line: LineName) => boolean): Source["rowOf"] =>
    (name, period) => {
      const line = splitName(name);
      if (!counts(line)) return undefined;
      return by === "day" ? period : by === "model" ? `${line.provider}/${line.model}` : line[by];
    };
  if (!only) {
    const userOf = (name: string): string | undefined => (name.startsWith(USER) ? name.slice(USER.length) : undefined);
    if (by === "user") return { holders: { parts: EVERY_PART, rowOf: userOf } };
    return { agents: { parts: EVERY_PART, rowOf: rows(() => true) } };
  }
  const { user, agents } = only;
  const own = pairs(EVERY_PART, [partOf(user)]);
  const agentParts = [...new Set([...agents].map(partOf))];
  if (by === "user") {
    const parts = [...new Set([...own, ...pairs(agentParts, EVERY_PART)])];
    return { details: { parts, rowOf: rows((line) => line.user === user || agents.has(line.agent)) } };
  }
  return {
    agents: { parts: agentParts, rowOf: rows((line) => agents.has(line.agent)) },
    details: { parts: own, rowOf: rows((line) => line.user === user && !agents.has(line.agent)) },
  };
}

/** By `userKey`, slug, `agentKey`, model or day. */
export async function tabulate(ledger: Pick<Ledger, "read">, tabulation: Tabulation): Promise<Map<string, Amounts>> {
  const periods = periodsCovering(tabulation.from, tabulation.to, { wholeMonths: tabulation.by !== "day" });
  const sources = new Map(
    Object.entries(sourcesOf(tabulation)).flatMap(([book, source]) =>
      periods.flatMap((period) => source.parts.map((part) => [sheetId(book as Book, period, part), source] as const)),
    ),
  );
  const sums = new Map<string, Amounts>();
  for await (const { id, period, lines } of ledger.read([...sources.keys()])) {
    const { rowOf } = sources.get(id) as Source;
    for (const [name, amounts] of lines) {
      const row = rowOf(name, period);
      if (row !== undefined) sums.set(row, addAmounts(sums.get(row) ?? [], amounts));
    }
  }
  return sums;
}
