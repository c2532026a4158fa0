// Each tick, delivery and Run now, from the moment that it is accepted. These are both the queue and the history.
import { digest } from "../common/hash.ts";
import type { Collection, Store, Where } from "../store/store.ts";
import type { TriggerRecord } from "./registry.ts";

const EVENTS_COLLECTION = "harness_trigger_events";
export const EVENT_SOURCES = ["schedule", "webhook", "manual"] as const;
export const EVENT_STATUSES = ["waiting", "started", "skipped", "ignored", "failed"] as const;

export interface TriggerEvent {
  /** See `newEvent`. */
  _id: string;
  agent_id: string;
  trigger_id: string;
  /** The trigger's `incarnation`. */
  trigger: string;
  account: string;
  source: (typeof EVENT_SOURCES)[number];
  /** The subject of whoever sent it, where that is known. */
  sender?: string;
  /** See `CHAIN_HEADER`. */
  chain: string[];
  created_at: Date;
  /** The time that a schedule named. */
  tick_at?: Date;
  /** The first of the ticks that no replica was there for, if this is the latest of several. */
  missed_from?: Date;
  /** `skipped`: the trigger's last turn had not ended. `ignored`: `when` did not hold. */
  status: (typeof EVENT_STATUSES)[number];
  /** For people: why it has that status, or what else they should know. */
  note?: string;
  /** Only while it waits. After that the conversation has it. */
  message?: string;
  conversation_id?: string;
  /** Other events may have that conversation too. */
  shares_conversation?: boolean;
  /** While it waits: when any replica may try to start it. The replica that is trying has moved this on. */
  attempt_at?: Date;
  /** While it waits: why the last attempt did not start it. */
  obstacle?: string;
  /** The agent's `notify` has been told that it is taking long to start. */
  delayed?: boolean;
  run_id?: string;
}

export type EventOrigin = Pick<TriggerEvent, "source" | "sender" | "tick_at" | "missed_from">;

/** `key` is what a repeat of the event would have too, so the insert of a repeat meets a duplicate id. */
export function newEvent(
  { agent_id, trigger_id, incarnation, account }: TriggerRecord,
  key: unknown[],
  { source, sender, tick_at, missed_from }: EventOrigin,
): TriggerEvent {
  const _id = `event-${digest([incarnation, ...key]).slice(0, 32)}`;
  const origin = { agent_id, trigger_id, trigger: incarnation, account, source, sender, tick_at, missed_from };
  return { _id, ...origin, chain: [], created_at: new Date(), status: "waiting" };
}

const NEWEST_FIRST = { created_at: -1 } as const;
const WAITING = { $gt: new Date(0) };

export class TriggerEvents {
  readonly #events: Collection<TriggerEvent>;

  constructor(store: Store) {
    this.#events = store.collection(EVENTS_COLLECTION);
  }

  get(id: string): Promise<TriggerEvent | undefined> {
    return this.#events.get(id);
  }

  /** Resolves to false if it is a repeat. */
  add(event: TriggerEvent): Promise<boolean> {
    return this.#events.insert(event);
  }

  count({ incarnation }: TriggerRecord, where: Where<TriggerEvent> = {}): Promise<number> {
    return this.#events.count({ trigger: incarnation, ...where });
  }

  countWaiting(record: TriggerRecord): Promise<number> {
    return this.count(record, { status: "waiting" });
  }

  /** Newest first, without their messages. */
  list({ incarnation }: TriggerRecord, window: { skip: number; limit: number }): Promise<TriggerEvent[]> {
    return this.#events.find({ where: { trigger: incarnation }, sort: NEWEST_FIRST, without: ["message"], ...window });
  }

  /** The latest that has begun a turn, or is about to. */
  async lastTaken({ incarnation }: TriggerRecord): Promise<TriggerEvent | undefined> {
    const where = { trigger: incarnation, status: { $in: ["waiting", "started"] } };
    return (await this.#events.find({ where, sort: NEWEST_FIRST, without: ["message"], limit: 1 }))[0];
  }

  /** The id of the oldest that waits for the same conversation as `event`, which may be `event` itself. */
  async firstInLine({ trigger, conversation_id = "" }: TriggerEvent): Promise<string | undefined> {
    const where = { trigger, status: "waiting", conversation_id };
    return (await this.#events.find({ where, sort: { created_at: 1, _id: 1 }, fields: [], limit: 1 }))[0]?._id;
  }

  due(now: Date, limit: number): Promise<TriggerEvent[]> {
    return this.#events.find({ where: { attempt_at: { $lte: now } }, sort: { attempt_at: 1 }, limit });
  }

  /** Resolves to false if another replica has changed its time since it was read. */
  async postpone({ _id, attempt_at }: TriggerEvent, until: Date, obstacle?: string): Promise<boolean> {
    const changes = { attempt_at: until, ...(obstacle && { obstacle }) };
    return (await this.#events.update({ _id, attempt_at: attempt_at as Date }, changes)) === 1;
  }

  async markDelayed({ _id }: TriggerEvent): Promise<void> {
    await this.#events.update({ _id }, { delayed: true });
  }

  async wake(_id: string): Promise<void> {
    await this.#events.update({ _id, attempt_at: WAITING }, { attempt_at: new Date() });
  }

  /** A start is recorded even if another replica has meanwhile given the event up, since the turn does exist. */
  async settle({ _id }: TriggerEvent, outcome: Pick<TriggerEvent, "status" | "note" | "run_id">): Promise<void> {
    const where = outcome.run_id ? { _id } : { _id, status: "waiting" };
    await this.#events.update(where, { ...outcome, message: undefined, attempt_at: undefined, obstacle: undefined });
  }

  /** Puts `alias` in an erased user's place. */
  async replaceSender(sender: string, alias: string): Promise<void> {
    await this.#events.update({ sender }, { sender: alias });
  }

  /** One that still waits is kept, however old it is. */
  async deleteBefore(time: Date): Promise<void> {
    const where = { created_at: { $lt: time }, status: { $ne: "waiting" } };
    // Read first, so that an idle replica writes nothing.
    if ((await this.#events.count(where)) > 0) await this.#events.delete(where);
  }
}
