// The ledger's sums. Each posting is added to three books, for its day and for its month, so that a report or a budget
// reads few lines however many calls there were.

import { monthOf } from "../periods.ts";
import { type Amounts, addAmounts } from "./amounts.ts";
import type { Marks, Page, Posting } from "./pages.ts";

/**
 * What names a line of each book:
 * - `holders`: a user, an agent or a team. Here a subagent's calls also count for the agents above it and their teams.
 * - `agents`: an agent, its team at the time, and a model.
 * - `details`: the same and a user.
 */
const BOOKS = ["holders", "agents", "details"] as const;

export type Book = (typeof BOOKS)[number];

export interface LineName {
  agent: string;
  team: string;
  provider: string;
  model: string;
  user: string;
}

/** One part of one book for one period, as it is stored. */
export interface StoredSheet {
  _id: string;
  version: number;
  /** JSON: the `Marks` of the pages that it includes, which is what makes adding a page safe to repeat. */
  through: string;
  /** JSON: a list of pairs of a line's name and its amounts. */
  lines: string;
}

/** A book is split by a hash of its names, which keeps documents small and lets a user's report skip most of them. */
const PARTS = 8;
/** Users choose the names of models. Past this many lines in a sheet, new models are summed under one name. */
const MAX_NAMED_LINES = 20_000;
const OTHER_MODELS = "(other)";
const SEPARATOR = "\u001f";

export const EVERY_PART = Array.from({ length: PARTS }, (_, part) => String(part));

/** FNV-1a. It is part of the stored form. */
export function partOf(name: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return String((hash >>> 16) % PARTS);
}

/** A part of `details` is its agent's, then its user's. */
export const sheetId = (book: Book, period: string, part: string): string => `${book}/${period}/${part}`;

export const holderName = (kind: "user" | "agent" | "team", id: string): string => `${kind}:${id}`;

export function holdersOf({ user, agents }: Pick<Posting, "user" | "agents">): string[] {
  const ofAgents = agents.flatMap(({ key, team }) => [holderName("agent", key), team ? holderName("team", team) : []]);
  return [holderName("user", user), ...new Set(ofAgents.flat())];
}

const joinName = (parts: string[]): string => parts.map((part) => part.replaceAll(SEPARATOR, " ")).join(SEPARATOR);

/** For a line of `agents` or `details`. */
export function splitName(name: string): LineName {
  const [agent = "", team = "", provider = "", model = "", user = ""] = name.split(SEPARATOR);
  return { agent, team, provider, model, user };
}

/** Calls `visit` for each line that a posting adds to. */
function visitLines(posting: Posting, books: readonly Book[], visit: (sheet: string, name: string) => void): void {
  const { day, user, provider, model } = posting;
  const { key: agent = "", team = "" } = posting.agents[0] ?? {};
  const add = (book: Book, part: string, name: string): void => {
    visit(sheetId(book, day, part), name);
    visit(sheetId(book, monthOf(day), part), name);
  };
  for (const book of books) {
    if (book === "holders") for (const holder of holdersOf(posting)) add(book, partOf(holder), holder);
    else if (book === "agents") add(book, partOf(agent), joinName([agent, team, provider, model]));
    else add(book, partOf(agent) + partOf(user), joinName([agent, team, provider, model, user]));
  }
}

interface Addition {
  page: Page;
  name: string;
  amounts: Amounts;
}

/** By sheet, what some pages add to it, in their order. */
export type Additions = Map<string, Addition[]>;

export function additionsOf(
  pages: readonly Page[],
  additions: Additions = new Map(),
  books: readonly Book[] = BOOKS,
): Additions {
  for (const page of pages) {
    for (const posting of page.postings) {
      visitLines(posting, books, (sheet, name) => {
        const listed = additions.get(sheet) ?? [];
        if (listed.push({ page, name, amounts: posting.amounts }) === 1) additions.set(sheet, listed);
      });
    }
  }
  return additions;
}

export class Sheet {
  readonly lines: Map<string, Amounts>;
  readonly version: number;
  readonly #through: Marks;

  constructor(
    readonly id: string,
    stored?: StoredSheet,
  ) {
    this.lines = new Map(JSON.parse(stored?.lines ?? "[]"));
    this.version = stored?.version ?? 0;
    this.#through = JSON.parse(stored?.through ?? "{}");
  }

  get period(): string {
    return this.id.split("/")[1] as string;
  }

  /** Skips the pages that it already includes. Returns whether any was new. */
  add(additions: readonly Addition[] = []): boolean {
    const fresh = additions.filter(({ page }) => page.number > (this.#through[page.writer] ?? 0));
    for (const { page, name, amounts } of fresh) {
      const kept = this.#keptName(name);
      this.lines.set(kept, addAmounts(this.lines.get(kept) ?? [], amounts));
      this.#through[page.writer] = page.number;
    }
    return fresh.length > 0;
  }

  nextVersion(): Omit<StoredSheet, "_id"> {
    return {
      version: this.version + 1,
      through: JSON.stringify(this.#through),
      lines: JSON.stringify([...this.lines]),
    };
  }

  #keptName(name: string): string {
    if (this.lines.size < MAX_NAMED_LINES || this.lines.has(name) || this.id.startsWith("holders")) return name;
    return name.split(SEPARATOR).with(3, OTHER_MODELS).join(SEPARATOR);
  }
}
