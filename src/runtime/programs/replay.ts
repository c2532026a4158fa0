// Decides which record answers a request, for one start of a program. It does no I/O.
import type { Fingerprint } from "./fingerprint.ts";
import type { CallRecord, ExchangeRecord, ModelRecord, ReadRecord } from "./record.ts";

const isWrite = (record: ExchangeRecord): boolean => record.wire === "call" && !record.readOnly;

export class Replay {
  /** Records that the program has yet to ask for, oldest first. */
  readonly #ahead: Set<ExchangeRecord>;
  /** By key, the calls that it has asked for and has no answer to. A retry joins one of these. */
  readonly #unanswered = new Map<string, CallRecord>();
  /** The keys of writes whose record another request has taken, by its shape. */
  readonly #standIns = new Set<string>();
  /** All that the program has been told, for as long as writes are ahead. */
  readonly #told: string[] = [];
  #writesAhead: number;
  #isExact = false;
  /** When the program last asked for something that was in the record. */
  progressedAt = Date.now();

  constructor(earlier: readonly ExchangeRecord[]) {
    this.#ahead = new Set(earlier);
    this.#writesAhead = earlier.filter(isWrite).length;
  }

  /** How many recorded writes the program has not come to again. */
  get writesAhead(): number {
    return this.#writesAhead;
  }

  /** An id that the program was given, in its input or in an answer, is not a random one. */
  tell(text: () => string): void {
    if (this.#writesAhead > 0) this.#told.push(text());
  }

  /** The program has read something that is not what it read before, so any difference in a write may be meant. */
  demandExactWrites(): void {
    this.#isExact = true;
  }

  /** Prompts hold the time, so a call whose place in the order is certain need not equal its record. */
  takeModel({ key, shape }: Fingerprint, tools: string): ModelRecord | undefined {
    const records = this.#aheadOn<ModelRecord>("model");
    const [next] = records;
    return this.#take(
      records.find((record) => record.key === key) ??
        records.find((record) => shape !== undefined && record.shape === shape) ??
        (next?.tools === tools && !next.overlapped ? next : undefined),
    );
  }

  takeRead({ key }: Fingerprint): ReadRecord | undefined {
    return this.#take(this.#aheadOn<ReadRecord>("read").find((record) => record.key === key));
  }

  /** The call that this request retries, or makes again. */
  takeCall(request: Fingerprint & { varying?: string[] }): CallRecord | undefined {
    const retried = this.#unanswered.get(request.key);
    if (retried) return retried;
    const records = this.#aheadOn<CallRecord>("call");
    const record = this.#take(
      records.find(({ key }) => key === request.key) ?? records.find((each) => this.#differsByChance(each, request)),
    );
    if (record && record.key !== request.key) this.#standIns.add(record.key);
    if (record) this.await(request.key, record);
    return record;
  }

  /** Whether this request was made before, and its record has gone to another. To send it would be to send it twice. */
  wasMistaken({ key }: Fingerprint): boolean {
    return this.#standIns.has(key);
  }

  /** The program waits for the answer to this call. */
  await(key: string, record: CallRecord): void {
    this.#unanswered.set(key, record);
  }

  /** The program has the outcome, so the same request is a new one from now on. */
  answered(key: string, record: CallRecord): void {
    if (this.#unanswered.get(key) === record) this.#unanswered.delete(key);
  }

  /** The program hung up before it had this reply, and will probably ask again. */
  giveBack(record: ModelRecord): void {
    this.#ahead.add(record);
  }

  #aheadOn<Found extends ExchangeRecord>(wire: Found["wire"]): Found[] {
    return [...this.#ahead].filter((record) => record.wire === wire) as Found[];
  }

  #take<Found extends ExchangeRecord>(record: Found | undefined): Found | undefined {
    if (!record) return undefined;
    this.#ahead.delete(record);
    this.progressedAt = Date.now();
    if (isWrite(record)) this.#writesAhead--;
    return record;
  }

  #differsByChance(record: CallRecord, { shape, varying }: Fingerprint & { varying?: string[] }): boolean {
    if (this.#isExact || !varying || record.shape !== shape) return false;
    const isRandom = (value: string): boolean => !this.#told.some((text) => text.includes(value));
    const fits = (before: string, at: number): boolean => {
      const now = varying[at] as string;
      return before === now || (isRandom(before) && isRandom(now));
    };
    return record.varying?.every(fits) ?? false;
  }
}
