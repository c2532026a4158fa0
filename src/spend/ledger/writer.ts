// Writes this replica's charges, many calls to a page. A call that is under way is posted as an estimate, which its end
// takes back. So a crash needs no recovery: the estimates of the calls that it cut off simply stand.
import { randomBytes } from "node:crypto";
import { type Deferred, deferred } from "../../common/deferred.ts";
import type { Log } from "../../common/log.ts";
import { withPatience } from "../../store/patience.ts";
import { type Amounts, addAmounts } from "./amounts.ts";
import type { Page, Pages, Posting } from "./pages.ts";

/** While calls overlap, pages are at least this far apart, so that a busy replica writes few. */
const GAP_MILLISECONDS = 10;
/** A call's estimate is first posted within this time, and renewed this often as its reply grows. */
const FIRST_ESTIMATE_MILLISECONDS = 50;
const NEXT_ESTIMATE_MILLISECONDS = 5000;
const RETRY_MILLISECONDS = 1000;
const MAX_POSTINGS = 2000;

export interface Charge {
  readonly account: Omit<Posting, "amounts">;
  /** What the call has used so far. */
  amounts(): Amounts;
  /** What the pages so far hold of it. */
  posted: Amounts;
}

export class LedgerWriter {
  /** How many pages it has written. */
  written = 0;
  readonly #name = randomBytes(9).toString("base64url");
  readonly #open = new Set<Charge>();
  /** The charges that the next page brings up to date, and the promise that they are stored. */
  readonly #due = new Set<Charge>();
  #stored: Deferred<void> | undefined;
  /** A page whose write has not succeeded. It may have been stored, so it is sent again unchanged. */
  #unconfirmed: Page | undefined;
  #writing: Promise<void> | undefined;
  #timer: { at: number; cancel(): void } | undefined;
  #wroteAt = Number.NEGATIVE_INFINITY;
  #renewedAt = 0;
  #isClosed = false;

  constructor(
    private readonly pages: Pick<Pages, "write">,
    private readonly patienceSeconds: number,
    private readonly log: Log,
  ) {}

  begin(account: Charge["account"], estimate: () => Amounts): Charge {
    const charge = { account, amounts: estimate, posted: [] };
    this.#open.add(charge);
    this.#due.add(charge);
    this.#schedule();
    return charge;
  }

  /** Resolves once the charge is stored, or the store has failed. It is then kept, and stored when the store is back. */
  end(charge: Charge, amounts: Amounts): Promise<void> {
    charge.amounts = () => amounts;
    this.#open.delete(charge);
    this.#due.add(charge);
    if (this.#isClosed) return Promise.resolve();
    this.#stored ??= deferred();
    this.#schedule();
    return this.#stored.promise;
  }

  /** Makes a last attempt at what is not stored yet. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timer?.cancel();
    await this.#writing;
    for (const charge of this.#open) this.#due.add(charge);
    await this.#write(0);
  }

  #delay(): number | undefined {
    if (this.#unconfirmed) return RETRY_MILLISECONDS;
    // With no other call under way, waiting would add nothing to the page.
    if (this.#stored && this.#open.size === 0) return 0;
    if (this.#stored) return Math.max(this.#wroteAt + GAP_MILLISECONDS - performance.now(), 0);
    if (this.#due.size > 0) return FIRST_ESTIMATE_MILLISECONDS;
    return this.#open.size > 0 ? NEXT_ESTIMATE_MILLISECONDS : undefined;
  }

  #schedule(): void {
    const delay = this.#delay();
    if (this.#isClosed || this.#writing || delay === undefined) return;
    const at = performance.now() + delay;
    if (this.#timer && this.#timer.at <= at + 1) return;
    this.#timer?.cancel();
    const start = (): void => {
      this.#timer = undefined;
      this.#writing = this.#write(this.patienceSeconds).then(() => {
        this.#writing = undefined;
        this.#schedule();
      });
    };
    if (delay === 0) {
      const immediate = setImmediate(start);
      this.#timer = { at, cancel: () => clearImmediate(immediate) };
    } else {
      const timeout = setTimeout(start, delay);
      this.#timer = { at, cancel: () => clearTimeout(timeout) };
    }
  }

  async #write(patienceSeconds: number): Promise<void> {
    const stored = this.#stored;
    this.#stored = undefined;
    this.#wroteAt = performance.now();
    if (this.#wroteAt - this.#renewedAt >= NEXT_ESTIMATE_MILLISECONDS) {
      this.#renewedAt = this.#wroteAt;
      for (const charge of this.#open) this.#due.add(charge);
    }
    try {
      const earlier = this.#unconfirmed;
      if (earlier) await this.#store(earlier, patienceSeconds);
      for (let left = this.#due.size; left > 0; left -= MAX_POSTINGS) {
        const page = { writer: this.#name, number: this.written + 1, postings: this.#takePostings() };
        if (page.postings.length > 0) await this.#store(page, patienceSeconds);
      }
    } catch (error) {
      this.log.error({ err: error }, "Charges could not be stored in the ledger yet");
    }
    stored?.resolve();
  }

  async #store(page: Page, patienceSeconds: number): Promise<void> {
    this.#unconfirmed = page;
    await withPatience(patienceSeconds, () => this.pages.write(page));
    this.#unconfirmed = undefined;
    this.written++;
  }

  #takePostings(): Posting[] {
    const postings: Posting[] = [];
    for (const charge of this.#due) {
      if (postings.length === MAX_POSTINGS) break;
      this.#due.delete(charge);
      const current = charge.amounts();
      const amounts = addAmounts([...current], charge.posted, -1);
      charge.posted = current;
      if (amounts.some(Boolean)) postings.push({ ...charge.account, amounts });
    }
    return postings;
  }
}
