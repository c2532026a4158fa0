// Decides which record answers a request, for one start of a program. It does no I/O.
import type { Fingerprint } from "./fingerprint.ts";
import type { CallRecord, ExchangeRecord, ModelRecord, ReadRecord } from "./record.ts";

const isWrite = (record: ExchangeRecord): boolean => record.wire === "call" && !record.readOnly;

/** A call that the program waits for. A request and its retries share one from the moment that each arrives. */
export interface Asked {
  /** Absent until the first of them has been recorded. */
  record?: CallRecord;
}

export class Replay {
  /** Records that the program has yet to ask for, oldest first. */
  readonly #ahead: Set<ExchangeRecord>;
  /** By key, the calls that it has asked for and has no answer to. A retry joins one of these. */
  readonly #unanswered = new Map<string, Asked>();
  /** By key, the model's replies that the program hung up on. */
  readonly #undelivered = new Map<string, ModelRecord>();
  /** The keys of requests whose record has gone to another that does not equal it, and for model calls the shapes. */
  readonly #standIns = new Set<string>();
  /** All that the program has been told, for as long as writes are ahead. */
  readonly #told: string[] = [];
  #writesAhead: number;
  #isExact = false;
  /** The model call that was last answered from the record. */
  #lastModel: ModelRecord | undefined;
  #isOrderCertain = true;

  constructor(earlier: readonly ExchangeRecord[]) {
    this.#ahead = new Set(earlier);
    this.#writesAhead = earlier.filter(isWrite).length;
  }

  /** How many recorded writes the program has not come to again. */
  get writesAhead(): number {
    return this.#writesAhead;
  }

  /** How many records the program has not come to again. */
  get recordsAhead(): number {
    return this.#ahead.size;
  }

  /** An id that the program was given, in its input or in an answer, is not a random one. */
  tell(text: () => string): void {
    if (this.#writesAhead > 0) this.#told.push(text());
  }

  /** The program has read something that is not what it read before, so any difference in a write may be meant. */
  demandExactWrites(): void {
    this.#isExact = true;
  }

  takeModel({ key, shape }: Fingerprint): ModelRecord | undefined {
    const undelivered = this.#undelivered.get(key);
    if (this.#undelivered.delete(key)) return undelivered;
    const records = this.#aheadOn<ModelRecord>("model");
    const record = this.#take(
      records.find((record) => record.key === key) ??
        records.find((record) => shape !== undefined && record.shape === shape),
    );
    this.#lastModel = record ?? this.#lastModel;
    return record;
  }

  /** Prompts hold the time in any form, so a call whose place in the order is certain need not equal its record. */
  nextModel(tools: string): ModelRecord | undefined {
    const [next] = this.#isOrderCertain ? this.#aheadOn<ModelRecord>("model") : [];
    const last = this.#lastModel;
    // One that the program has passed over, or that answered a retry of the last, is for no later call.
    const isLeftOver = next && last && (next.id < last.id || next.key === last.key);
    return next?.tools === tools && !next.overlapped && !isLeftOver ? next : undefined;
  }

  takeNextModel(tools: string): ModelRecord | undefined {
    const record = this.#take(this.nextModel(tools));
    if (record) this.#standIns.add(record.key).add(record.shape ?? record.key);
    this.#lastModel = record ?? this.#lastModel;
    return record;
  }

  /** The program's model calls no longer come as they are in the record. */
  doubtOrder(): void {
    this.#isOrderCertain = false;
  }

  takeRead({ key }: Fingerprint): ReadRecord | undefined {
    return this.#take(this.#aheadOn<ReadRecord>("read").find((record) => record.key === key));
  }

  /** The call that this request retries, or makes again, or else a new one. */
  ask(request: Fingerprint & { varying?: string[] }): Asked {
    const asked = this.#unanswered.get(request.key) ?? { record: this.takeCall(request) };
    this.await(request.key, asked);
    return asked;
  }

  takeCall(request: Fingerprint & { varying?: string[] }): CallRecord | undefined {
    const records = this.#aheadOn<CallRecord>("call");
    const record = this.#take(
      records.find(({ key }) => key === request.key) ?? records.find((each) => this.#differsByChance(each, request)),
    );
    if (record && record.key !== request.key) this.#standIns.add(record.key);
    return record;
  }

  /** Whether this request was made before, and its record has gone to another. To send it would be to send it twice. */
  wasMistaken({ key, shape = key }: Fingerprint): boolean {
    return this.#standIns.has(key) || this.#standIns.has(shape);
  }

  /** The program waits for the answer to this call. */
  await(key: string, asked: Asked): void {
    this.#unanswered.set(key, asked);
  }

  /** The program has the outcome, so the same request is a new one from now on. */
  answered(key: string, asked: Asked): void {
    if (this.#unanswered.get(key) === asked) this.#unanswered.delete(key);
  }

  /** For a process that goes on to another turn, whose record has none of these. */
  forget(): void {
    this.#ahead.clear();
    this.#unanswered.clear();
    this.#undelivered.clear();
    this.#writesAhead = 0;
  }

  /** The program hung up before it had this reply, and will probably ask again. */
  giveBack(key: string, record: ModelRecord): void {
    this.#undelivered.set(key, record);
  }

  #aheadOn<Found extends ExchangeRecord>(wire: Found["wire"]): Found[] {
    return [...this.#ahead].filter((record) => record.wire === wire) as Found[];
  }

  #take<Found extends ExchangeRecord>(record: Found | undefined): Found | undefined {
    if (!record) return undefined;
    this.#ahead.delete(record);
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
