import { type Deferred, deferred } from "../common/deferred.ts";
import { stringifyJson } from "../common/exact-json.ts";
import type { DeltaType, NewEvent, RunEvent } from "../domain/events.ts";
import type { Fact } from "../domain/facts.ts";
import type { Namespace } from "../domain/messages.ts";
import { type Entry, entryId, type Position } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { type FollowUp, type Owing, outboxFields } from "./outbox.ts";
import { type PackedDeltas, type PackedEvent, packEvents } from "./packed-events.ts";

/** How many events clients may be sent before they are stored. After a crash, recovery skips this many numbers. */
export const MAX_UNSTORED_EVENTS = 1000;
/** Stored events that stay in memory. A reader further behind is fed from the store. */
const KEPT_EVENTS = 2000;
/** An entry is closed at this many characters, which keeps it far below the size limit of a document. */
const ENTRY_CHARACTERS = 500_000;
/** Added to each delta's size, which bounds how many events one entry holds, and so how long it takes to unpack. */
const DELTA_CHARACTERS = 100;

/** Another replica has written to the conversation, so this one may do nothing more for the run. */
export class LeaseLost extends Error {}

/** The next entry, while it fills. */
interface PendingEntry {
  facts: string[];
  events: PackedEvent[];
  size: number;
  last: number;
  /** The first of its events that must be stored before it is sent. */
  heldFrom?: number;
  fields?: Partial<Entry>;
  work: FollowUp[];
  /** It is to be written as soon as the write before it ends. */
  wanted?: boolean;
  stored: Deferred<Owing>;
}

/** The writing end of a run: numbers its events, stores them with its facts, and says which may be sent. */
export class RunWriter {
  /** Why nothing more can be stored. */
  failure: Error | undefined;
  /** The run has ended or parked, and all of it is stored. */
  closed = false;
  parked = false;
  /** The last entry stored. */
  head: Position;

  readonly #listeners = new Set<() => void>();
  #recent: RunEvent[] = [];
  #sequence: number;
  #storedSequence: number;
  /** Entries that are no longer filling, oldest first. The first is being written. */
  readonly #queue: PendingEntry[] = [];
  #pending: PendingEntry | undefined;
  #announcing = false;
  /** Until the first flush nothing is written: that entry takes the lease, and must hold all that opens the run. */
  #begun = false;

  constructor(
    private readonly journal: Pick<Journal, "append">,
    head: Position,
    lastSequence: number,
    private readonly onFailure: (error: Error) => void,
  ) {
    this.head = head;
    this.#sequence = lastSequence;
    this.#storedSequence = lastSequence;
  }

  /** The sequence of the last event that may be sent. */
  get sendable(): number {
    const held = this.#queue.find((pending) => pending.heldFrom)?.heldFrom ?? this.#pending?.heldFrom;
    return Math.min(held ? held - 1 : this.#sequence, this.#storedSequence + MAX_UNSTORED_EVENTS);
  }

  /** What may be sent after `cursor`, or undefined if that is no longer in memory. */
  eventsAfter(cursor: number): RunEvent[] | undefined {
    const forgotten = this.#sequence - this.#recent.length;
    if (cursor < forgotten) return undefined;
    return this.#recent.slice(cursor - forgotten, Math.max(this.sendable - forgotten, 0));
  }

  /** Calls `listener` whenever more may be sent, or the writer closes or fails. Returns a function that stops it. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** The per-token path. A delta is sent at once, and stored with whatever is stored next. */
  addDelta(type: DeltaType, namespace: Namespace, text: string): void {
    const pending = this.#withRoom();
    let group = pending.events.at(-1) as PackedDeltas | undefined;
    if (group?.[0] !== type || group[2] !== namespace) {
      group = [type, Date.now(), namespace, []];
      pending.events.push(group);
    }
    group[3].push(text);
    pending.size += text.length + DELTA_CHARACTERS;
    pending.last = ++this.#sequence;
    this.#recent.push({ sequence: pending.last, type, data: { text, namespace }, at: group[1] });
    if (pending.last % (MAX_UNSTORED_EVENTS / 2) === 0) void this.flush();
    this.#announce();
  }

  /** Adds facts and events that are stored together. Such events are sent only once `flush` has stored them. */
  add(facts: readonly Fact[], events: readonly NewEvent[] = []): void {
    const pending = this.#withRoom();
    for (const fact of facts) {
      const text = stringifyJson(fact);
      pending.facts.push(text);
      pending.size += text.length;
    }
    const at = Date.now();
    for (const event of events) {
      pending.last = ++this.#sequence;
      pending.heldFrom ??= pending.last;
      pending.events.push([event.type, at, event.data]);
      this.#recent.push({ ...event, sequence: pending.last, at });
    }
  }

  /**
   * Stores all that was added, with `fields` on its entry and `work` in that entry's outbox. Resolves to the entry, for
   * `Outbox.finish`. Rejects with `failure`; a caller need not await it.
   */
  flush(fields?: Partial<Entry>, work: readonly FollowUp[] = []): Promise<Owing> {
    this.#begun = true;
    if (fields) this.#filling().fields = fields;
    if (work.length > 0) this.#filling().work.push(...work);
    const pending = this.#pending ?? this.#queue.at(-1);
    if (!pending) return Promise.resolve({ _id: entryId(this.head.key, this.head.number) });
    // One write is in flight at a time, and what is added meanwhile shares the next.
    pending.wanted = true;
    if (this.failure) pending.stored.reject(this.failure);
    else if (this.#queue.length === 0) this.#seal();
    return pending.stored.promise;
  }

  /** Gives up on storing anything more, and tells the readers. */
  fail(error: Error): void {
    if (this.failure || this.closed) return;
    this.failure = error;
    for (const pending of [...this.#queue, this.#pending]) pending?.stored.reject(error);
    this.onFailure(error);
    this.#announce();
  }

  #withRoom(): PendingEntry {
    if (this.#begun && this.#pending && this.#pending.size > ENTRY_CHARACTERS) this.#seal();
    return this.#filling();
  }

  #filling(): PendingEntry {
    this.#pending ??= { facts: [], events: [], work: [], size: 0, last: this.#sequence, stored: deferred() };
    return this.#pending;
  }

  #seal(): void {
    if (!this.#pending || this.failure) return;
    const idle = this.#queue.push(this.#pending) === 1;
    this.#pending = undefined;
    if (idle) void this.#write();
  }

  async #write(): Promise<void> {
    try {
      for (let pending = this.#queue[0]; pending; pending = this.#queue[0]) {
        const owed = outboxFields(pending.work);
        const won = await this.journal.append(this.head, {
          facts: pending.facts.length > 0 ? `[${pending.facts.join(",")}]` : undefined,
          events: packEvents(pending.events),
          last: pending.last,
          ...pending.fields,
          ...owed,
        });
        if (!won) throw new LeaseLost("Another replica has taken over this conversation");
        this.#stored(pending, owed.outbox);
      }
    } catch (error) {
      this.fail(error as Error);
    }
  }

  #stored(pending: PendingEntry, outbox: string | undefined): void {
    this.#queue.shift();
    this.head = { key: this.head.key, number: this.head.number + 1 };
    this.#storedSequence = pending.last;
    this.parked = pending.fields?.parked ?? false;
    this.closed = this.parked || pending.fields?.ended !== undefined;
    const surplus = this.#recent.length - (this.#sequence - pending.last) - KEPT_EVENTS;
    if (surplus > KEPT_EVENTS) this.#recent = this.#recent.slice(surplus);
    pending.stored.resolve({ _id: entryId(this.head.key, this.head.number), outbox });
    this.#announce();
    if (this.#queue.length > 0 || !this.#pending?.wanted) return;
    this.#queue.push(this.#pending);
    this.#pending = undefined;
  }

  /** Once per tick, so that tokens which arrived together leave together. */
  #announce(): void {
    if (this.#announcing) return;
    this.#announcing = true;
    process.nextTick(this.#callListeners);
  }

  readonly #callListeners = (): void => {
    this.#announcing = false;
    for (const listener of this.#listeners) listener();
  };
}
