// What a user, an agent or a team has spent, with every replica's charges up to the moment of asking.
import { createBatcher } from "../../store/batcher.ts";
import { usdOf } from "./amounts.ts";
import { type Additions, additionsOf, partOf, type Sheet, sheetId } from "./books.ts";
import { type Ledger, PAGE_GRACE_MILLISECONDS } from "./ledger.ts";
import { type Marks, markSeen } from "./pages.ts";

const READING_MILLISECONDS = PAGE_GRACE_MILLISECONDS * 0.75;

export interface Question {
  /** See `holderName`. */
  holder: string;
  period: string;
}

/** Sheets in memory, kept up to date from the pages. It must not outlast a page's grace, or it could miss one. */
class Reading {
  readonly #beganAt = performance.now();
  readonly #seen: Marks = {};
  readonly #additions: Additions = new Map();
  /** `added` is how many of the sheet's additions it has been given. */
  readonly #sheets = new Map<string, { sheet: Sheet; added: number }>();

  constructor(private readonly ledger: Ledger) {}

  get isOver(): boolean {
    return performance.now() - this.#beganAt > READING_MILLISECONDS;
  }

  async catchUp(): Promise<this> {
    const pages = await this.ledger.pages.after(this.#seen);
    // Another catch-up may have ended meanwhile.
    const fresh = pages.filter(({ writer, number }) => number > (this.#seen[writer] ?? 0));
    markSeen(this.#seen, fresh);
    additionsOf(fresh, this.#additions, ["holders"]);
    return this;
  }

  async spent({ holder, period }: Question): Promise<number> {
    const id = sheetId("holders", period, partOf(holder));
    const open = this.#sheets.get(id) ?? { sheet: await this.ledger.sheet(id), added: 0 };
    const additions = this.#additions.get(id) ?? [];
    open.sheet.add(additions.slice(open.added));
    open.added = additions.length;
    this.#sheets.set(id, open);
    return usdOf(open.sheet.lines.get(holder));
  }
}

export class Balances {
  #reading: Reading | undefined;

  constructor(private readonly ledger: Ledger) {}

  /** In dollars, one for each question. Those who ask together share one query, for the pages that are new. */
  readonly spent: (questions: readonly Question[]) => Promise<number[]> = createBatcher(async (asked) => {
    const reading = await this.#caughtUp();
    const answers: number[][] = [];
    // One after the other, so that each sheet is read and parsed once.
    for (const questions of asked) {
      const answer: number[] = [];
      for (const question of questions) answer.push(await reading.spent(question));
      answers.push(answer);
    }
    return answers;
  });

  async #caughtUp(): Promise<Reading> {
    const kept = this.#reading?.isOver === false ? await this.#reading.catchUp() : undefined;
    if (kept && !kept.isOver) return kept;
    const fresh = await new Reading(this.ledger).catchUp();
    this.#reading = fresh;
    return fresh;
  }
}
