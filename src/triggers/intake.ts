// Decides what becomes of a tick, a delivery or a Run now, and stores it. Once it is stored it cannot be lost.
import { randomUUID } from "node:crypto";
import { TemplateError } from "../agents/jinja/syntax.ts";
import { type EventValues, renderField } from "../agents/triggers/templates.ts";
import { CallerLines } from "../common/caller-lines.ts";
import { EngineError } from "../common/errors.ts";
import { digest } from "../common/hash.ts";
import type { Agent } from "../domain/agent.ts";
import { RunFailure } from "../domain/policy.ts";
import type { Trigger } from "../domain/triggers.ts";
import { conversationKey } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import { piiScreen } from "../models/policies/pii.ts";
import { isOccupied } from "../runtime/crashes.ts";
import type { Settings } from "../settings/settings.ts";
import { ATTEMPT_MILLISECONDS, type Dispatcher } from "./dispatcher.ts";
import { type EventOrigin, newEvent, type TriggerEvent, type TriggerEvents } from "./events.ts";
import type { TriggerNotices } from "./notices.ts";
import type { TriggerRecord } from "./registry.ts";

/** A trigger, with all that is known of it. */
export interface Target {
  agent: Agent;
  trigger: Trigger;
  record: TriggerRecord;
}

export interface Occurrence extends EventOrigin {
  /** What a repeat would have too. Without it, nothing is a repeat. */
  key?: unknown[];
  payload?: Pick<EventValues, "body" | "headers">;
  /** The marks that the request carried. */
  chain?: string[];
  /** Why it is to be ignored, whatever `when` says. */
  ignoredBecause?: string;
}

export interface Taken {
  event: TriggerEvent;
  isRepeat: boolean;
  /** Settles once this replica has made its first attempt to start the turn. It never rejects. */
  attempted?: Promise<void>;
}

type Verdict = Pick<TriggerEvent, "status" | "note" | "message" | "conversation_id" | "shares_conversation">;

const LONGEST_CHAIN = 8;
const MAX_WAITING = 1000;
const MINUTE = 60_000;

const LOOP_NOTE = "This trigger's own turn led to this request. It was stopped, or it could go on for ever.";
const LONG_CHAIN_NOTE = `${LONGEST_CHAIN} triggered turns in a row led to this request, which is the most that may.`;

const markOf = ({ incarnation }: TriggerRecord): string => digest([incarnation, "mark"], "base64url").slice(0, 12);

function loopNote(record: TriggerRecord, chain: string[]): string | undefined {
  if (chain.includes(markOf(record))) return LOOP_NOTE;
  return chain.length >= LONGEST_CHAIN ? LONG_CHAIN_NOTE : undefined;
}

function flood(message: string): EngineError {
  return new EngineError(429, message, { code: "trigger_flooded", retryAfterSeconds: 30 });
}

/** What the trigger's templates make of an event. */
function render({ agent, trigger, record }: Target, _id: string, values: EventValues): Verdict {
  try {
    if (renderField(trigger, "when", values) === "") return { status: "ignored", note: "`when` does not hold." };
    const message = piiScreen(agent)(renderField(trigger, "message", values) as string);
    if (!message.trim()) return { status: "failed", note: "message: It is blank for this event." };
    const name = renderField(trigger, "conversation", values)?.trim();
    return {
      status: "waiting",
      message,
      conversation_id: `trigger-${digest([record.incarnation, name ? ["named", name] : _id]).slice(0, 32)}`,
      ...(name && { shares_conversation: true }),
      ...(name === "" && { note: "`conversation` is blank for this event, so it has one of its own." }),
    };
  } catch (error) {
    if (!(error instanceof TemplateError || error instanceof RunFailure)) throw error;
    return { status: "failed", note: `${error.message}.` };
  }
}

export interface IntakeParts {
  events: TriggerEvents;
  dispatcher: Pick<Dispatcher, "attempt">;
  notices: TriggerNotices;
  journal: Journal;
  settings: Pick<Settings, "HARNESS_ENGINE_TRIGGER_EVENTS_PER_MINUTE">;
}

export class Intake {
  /** A trigger's events are taken one at a time, so that a burst is counted exactly and keeps its order. */
  readonly #lines = new CallerLines();

  constructor(private readonly parts: IntakeParts) {}

  take(target: Target, occurrence: Occurrence): Promise<Taken> {
    return this.#lines
      .run(target.record._id, () => this.#take(target, occurrence))
      .catch((error: { code?: string }) => {
        throw error.code === "too_many_requests" ? flood("Too many of this trigger's events are arriving") : error;
      });
  }

  async #take(target: Target, occurrence: Occurrence): Promise<Taken> {
    const { events, dispatcher, notices } = this.parts;
    const { record } = target;
    const { key, source, chain = [] } = occurrence;
    const fresh = newEvent(record, key ?? [randomUUID()], occurrence);
    const { _id, created_at } = fresh;
    const earlier = key && (await events.get(_id));
    if (earlier) return { event: earlier, isRepeat: true };

    const verdict = await this.#judge(target, occurrence, _id, created_at);
    const hasFailed = verdict.status === "failed";
    const event: TriggerEvent = {
      // A refused delivery does not use up its key, so it can be sent again once the template is mended.
      ...(hasFailed && source !== "schedule" ? newEvent(record, [randomUUID()], occurrence) : fresh),
      chain: [...chain.slice(0, LONGEST_CHAIN), markOf(record)],
      ...verdict,
      ...(verdict.status === "waiting" && { attempt_at: new Date(Date.now() + ATTEMPT_MILLISECONDS) }),
    };
    if (source !== "schedule" && !(await this.#hasRoom(record, event))) return { event, isRepeat: false };
    // The notice of a loop could be the loop's next request.
    if (hasFailed && !loopNote(record, chain)) await notices.tell("failed", event, event.note as string, _id);
    if (!(await events.add(event))) return { event: (await events.get(_id)) ?? event, isRepeat: true };
    return { event, isRepeat: false, attempted: event.status === "waiting" ? dispatcher.attempt(event) : undefined };
  }

  async #judge(target: Target, occurrence: Occurrence, _id: string, now: Date): Promise<Verdict> {
    const { trigger, record } = target;
    const { chain = [], payload, tick_at = now, ignoredBecause } = occurrence;
    if (ignoredBecause) return { status: "ignored", note: ignoredBecause };
    const verdict = render(target, _id, { ...payload, trigger: { id: trigger.id, time: tick_at.toISOString() } });
    if (verdict.status !== "waiting") return verdict;
    const loop = loopNote(record, chain);
    if (loop) return { status: "failed", note: loop };
    const unfinished = trigger.schedule && (await this.#unfinishedTurn(record));
    return unfinished ? { status: "skipped", note: unfinished } : verdict;
  }

  /** What the last turn of a schedule is doing, if it has not ended. */
  async #unfinishedTurn(record: TriggerRecord): Promise<string | undefined> {
    const { events, journal } = this.parts;
    const last = await events.lastTaken(record);
    if (!last) return undefined;
    if (last.status === "waiting") return "Its last turn had yet to start.";
    const conversation = await journal.load(conversationKey(record.agent_id, last.conversation_id as string));
    if (!(await isOccupied(journal, conversation))) return undefined;
    return conversation.interrupt ? "Its last turn was waiting for an answer." : "Its last turn was still running.";
  }

  /** Refuses a flood. Ignored events are counted apart, so that they crowd out no others: too many are only not stored. */
  async #hasRoom(record: TriggerRecord, { status }: TriggerEvent): Promise<boolean> {
    const { events, settings } = this.parts;
    const most = settings.HARNESS_ENGINE_TRIGGER_EVENTS_PER_MINUTE;
    const created_at = { $gt: new Date(Date.now() - MINUTE) };
    if (status === "ignored") return (await events.count(record, { created_at, status })) < most;
    const [recent, waiting] = await Promise.all([
      events.count(record, { created_at, status: { $ne: "ignored" } }),
      events.countWaiting(record),
    ]);
    if (recent >= most) throw flood(`This trigger takes ${most} events a minute`);
    if (waiting >= MAX_WAITING) throw flood(`${MAX_WAITING} of this trigger's events are waiting for their turn`);
    return true;
  }
}
