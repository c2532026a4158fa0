// Turns as other protocols know them. Their clients name a run, or a request that they sent, and never an interrupt.
import { digest } from "../../common/hash.ts";
import { meets } from "../../domain/approvers.ts";
import { placeAt, turnIdOf } from "../../domain/branches.ts";
import type { Caller } from "../../domain/caller.ts";
import type { RunEvent } from "../../domain/events.ts";
import type { TurnOptions } from "../../domain/turn.ts";
import type { InterruptView } from "../../domain/views.ts";
import { pendingInterrupt } from "../../journal/conversation.ts";
import { positionOf } from "../../journal/entry.ts";
import { headOf, type Journal } from "../../journal/journal.ts";
import { factsOf } from "../../journal/reading.ts";
import { type RunRecord, type RunRecords, runNotFound } from "../../journal/records.ts";
import { openingMessage } from "../../journal/turn-builder.ts";
import type { Answerers } from "../../runtime/answerers.ts";
import { sessionConflict } from "../../runtime/run-request.ts";
import type { Where } from "../../store/store.ts";
import type { Answer } from "../../tools/answers.ts";
import { ignoring } from "../ignoring.ts";
import { type Reading, readEvents } from "./read-events.ts";
import type { Runs, Target } from "./runs.ts";

/** A pause, and the run that it ended. */
export interface Pause {
  runId: string;
  asked: InterruptView;
}

export const targetOf = ({ agent_id, conversation_id }: RunRecord): Target => ({
  agentId: agent_id,
  conversationId: conversation_id,
});

const inConversation = ({ agentId, conversationId }: Target): Where<RunRecord> => ({
  conversation_id: conversationId,
  agent_id: agentId,
  throwaway: { $exists: false },
  owner_subject: { $exists: true },
});

export interface ClientTurnsParts {
  runs: Runs;
  records: RunRecords;
  journal: Journal;
  answerers: Pick<Answerers, "identify">;
}

/** As in `Runs`, a method that takes a `RunRecord` and no caller relies on the check by which that record was got. */
export class ClientTurns {
  constructor(private readonly parts: ClientTurnsParts) {}

  /** A run that the caller may read, if it is this agent's. */
  async require(caller: Caller, agentId: string, runId: string): Promise<RunRecord> {
    const record = await this.parts.runs.require(caller, runId);
    if (record.agent_id !== agentId || record.throwaway) throw runNotFound();
    return record;
  }

  /** The run that the caller's request of this id began in a conversation. */
  async begunBy({ subject }: Caller, target: Target, client_request_id: string): Promise<RunRecord | undefined> {
    const where = { ...inConversation(target), client_request_id };
    const found = await this.parts.records.find({ where, sort: { _id: -1 } });
    return found.find(({ owner_subject, started_by = owner_subject }) => started_by === subject);
  }

  /** The latest run of a conversation that the caller may read. */
  async latest(caller: Caller, { agentId, conversationId }: Target): Promise<RunRecord | undefined> {
    const { runs, records } = this.parts;
    const { latestRun } = await runs.conversation(caller, agentId, conversationId, "read");
    return latestRun && records.get(latestRun.id);
  }

  /** All the runs of this run's turn, oldest first. */
  async runsOf(record: RunRecord): Promise<RunRecord[]> {
    const { records } = this.parts;
    const where = { ...inConversation(targetOf(record)), turn_id: record.turn_id ?? record.run_id };
    return [await records.firstOfTurn(record), ...(await records.find({ where, sort: { _id: 1 } }))].filter(
      (run, index, all) => index === 0 || run._id !== all[0]?._id,
    );
  }

  /** The id by which a branch names this run's turn. */
  async turnId(record: RunRecord): Promise<string> {
    const { records, journal } = this.parts;
    const { _id } = await records.firstOfTurn(record);
    const [entry = {}] = await journal.find({ where: { _id }, fields: ["facts"] });
    const index = factsOf(entry).findLastIndex(openingMessage);
    // Its conversation has been cleared.
    if (index < 0) throw runNotFound();
    return turnIdOf(placeAt(positionOf(_id).number, index));
  }

  /** Whether this run's pause is still unanswered. */
  async isWaiting(record: RunRecord): Promise<boolean> {
    return pendingInterrupt(await this.parts.journal.load(positionOf(record._id).key), record) !== undefined;
  }

  /** Resolves once this run's pause is answered or abandoned, on any replica, or at `signal`. */
  async settled(record: RunRecord, signal: AbortSignal): Promise<void> {
    const { journal } = this.parts;
    while (!signal.aborted) {
      const conversation = await journal.load(positionOf(record._id).key);
      if (!pendingInterrupt(conversation, record)) return;
      await journal.next(headOf(conversation), signal);
    }
  }

  /** Answers the pause that `paused` ended with. The same answer again gives the run that it began the first time. */
  async answer(
    caller: Caller,
    paused: RunRecord,
    answer: Answer,
    turn: TurnOptions = {},
    clientRequestId = `answer-${digest([paused.run_id, answer], "base64url")}`,
  ): Promise<RunRecord> {
    const { runs, journal } = this.parts;
    const target = targetOf(paused);
    // Admission says who may answer. A named approver has no right to the conversation, so none is asked for here.
    const pending = pendingInterrupt(await journal.load(positionOf(paused._id).key), paused)?.id;
    const earlier = pending ? undefined : await this.begunBy(caller, target, clientRequestId);
    if (earlier) return earlier;
    // A late answer is refused with what was decided.
    const interruptId = pending ?? (await this.pauseOf(paused))?.asked.interrupt_id;
    if (!interruptId) throw sessionConflict("This is not waiting for an answer");
    const command = { kind: "resume", interruptId, answer } as const;
    return (await runs.admit({ caller, ...target, command, turn, clientRequestId })).record;
  }

  /** False if the pause names approvers, and the caller is not among them. */
  async mayAnswer(caller: Caller, { owner_subject }: RunRecord, asked: InterruptView): Promise<boolean> {
    const rule = asked.interrupt_type === "tool_approval" && asked.approvers;
    return !rule || meets(rule, await this.parts.answerers.identify(caller), { subject: owner_subject });
  }

  /** Ends a turn as cancelled, whether its latest run is at work or paused. False if it had ended already. */
  async cancel(caller: Caller, latest: RunRecord): Promise<boolean> {
    const { runs } = this.parts;
    let last = latest;
    if (await this.isWaiting(latest)) {
      const command = { kind: "continue", runId: latest.run_id, withdraws: true } as const;
      last = (await runs.admit({ caller, ...targetOf(latest), command, turn: {} })).record;
    } else if ((await runs.progress(latest)).ended) return false;
    const { status } = await runs.cancel(caller, last.run_id);
    return status === "paused" ? this.cancel(caller, last) : status === "cancelled";
  }

  read(record: RunRecord, add: (event: RunEvent) => unknown, reading?: Reading): Promise<void> {
    return readEvents(this.parts.runs, record, add, reading);
  }

  /** What a run paused on. Undefined if it did not, or if its events have expired. */
  async pauseOf(record: RunRecord): Promise<Pause | undefined> {
    const { lastSequence, ended } = await this.parts.runs.progress(record);
    if (ended?.status !== "paused") return undefined;
    let pause: Pause | undefined;
    const keep = ({ type, data }: RunEvent): void => {
      if (type === "interrupt.requested") pause = { runId: record.run_id, asked: data };
    };
    await this.read(record, keep, { after: lastSequence - 2 }).catch(unlessExpired);
    return pause;
  }

  /** The pause that this run follows. */
  async pauseBefore(record: RunRecord): Promise<Pause | undefined> {
    const previous = record.turn_id && (await this.runsOf(record)).findLast(({ _id }) => _id < record._id);
    return previous ? this.pauseOf(previous) : undefined;
  }

  /** The latest run of each of the caller's turns with an agent, newest first. */
  async list(
    { subject }: Caller,
    agentId: string,
    filter: Where<RunRecord>,
    page: { skip: number; limit: number },
  ): Promise<{ latest: RunRecord[]; total: number }> {
    const { records } = this.parts;
    const absent = { $exists: false };
    const where = { ...filter, owner_subject: subject, agent_id: agentId, throwaway: absent, continued_by: absent };
    const [latest, total] = await Promise.all([
      records.find({ where, sort: { created_at: -1 }, ...page }),
      records.count(where),
    ]);
    return { latest, total };
  }
}

/** Swallows only the error that a run's events are no longer kept. */
export const unlessExpired = ignoring("replay_unavailable");
