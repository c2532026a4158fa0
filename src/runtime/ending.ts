// How a run's outcome is stored. The closing entry holds the outcome and releases the lease, in one write.

import { EngineError } from "../common/errors.ts";
import { HARNESS_FAILED, type NewEvent } from "../domain/events.ts";
import { type Fact, said, type TranscriptFact } from "../domain/facts.ts";
import { viewInterrupt } from "../domain/interrupt.ts";
import { addUsage, type Usage } from "../domain/model.ts";
import { resultFact, UNKNOWN_OUTCOME } from "../domain/transcript.ts";
import { type Conversation, liveRunOf } from "../journal/conversation.ts";
import { type Entry, entryRange, positionOf, type RunEnd } from "../journal/entry.ts";
import { headOf, type Journal } from "../journal/journal.ts";
import type { FollowUp, Outbox } from "../journal/outbox.ts";
import { eventsOf } from "../journal/packed-events.ts";
import { PARKED, type RunRecords } from "../journal/records.ts";
import { MAX_UNSTORED_EVENTS, RunWriter } from "../journal/run-writer.ts";
import { waitingFields } from "./answerers.ts";
import { completedEvent } from "./broker.ts";
import { isCrash } from "./crashes.ts";
import type { Handovers } from "./handover.ts";
import { noticesOf, originOf } from "./owed-notices.ts";
import type { Ending, Run } from "./run.ts";

function failureData(error: unknown): { code: string; message: string } {
  if (error instanceof EngineError && error.code) return { code: error.code, message: error.message };
  return { code: "provider_error", message: HARNESS_FAILED };
}

function closingEvents(ending: Ending): NewEvent[] {
  if (ending.status === "failed") return [{ type: "run.failed", data: failureData(ending.error) }];
  if (ending.status === "cancelled") return [{ type: "run.cancelled", data: {} }];
  if (ending.status === "completed")
    return [{ type: "run.completed", data: ending.output === undefined ? {} : { output: ending.output } }];
  return [
    { type: "interrupt.requested", data: viewInterrupt(ending.interrupt) },
    { type: "run.paused", data: { interrupt_id: ending.interrupt.id } },
  ];
}

/** What agents that are still at work had written when the run stopped. */
function unfinishedText({ unfinished, transcript }: Run): TranscriptFact[] {
  return [...unfinished]
    .filter(({ namespace, text }) => text && transcript.messages(namespace).length > 0)
    .map(({ namespace, text }) => said(namespace, { role: "assistant", text, cutShort: true }));
}

export interface EndingParts {
  outbox: Pick<Outbox, "finish">;
  journal: Journal;
  records: RunRecords;
  handovers: Handovers;
}

export class Endings {
  constructor(private readonly parts: EndingParts) {}

  /** Stores the end of a run that this replica holds. */
  async end(run: Run, ending: Ending): Promise<void> {
    const { record, caller } = run.plan;
    const facts: Fact[] = await run.settleCalls();
    if (ending.status === "paused") facts.push({ kind: "paused", interrupt: ending.interrupt });
    else facts.push(...unfinishedText(run), ...run.transcript.closingFacts());
    if (ending.status !== "completed")
      facts.push({ kind: "spent", milliseconds: Date.now() - record.created_at.getTime() });
    else if (ending.output !== undefined) facts.push({ kind: "answered", output: ending.output });
    // Someone else may answer, and the turn's tools will still need its caller's token.
    const keepsToken = ending.status === "paused" && ending.interrupt.turn.needsCallerToken;
    const fields = keepsToken ? { handover: await this.parts.handovers.seal({ caller, spent: { usage: {} } }) } : {};
    await this.#close(run.writer, record._id, ending, {
      facts,
      usage: run.usage,
      fields,
      work: noticesOf(run, ending),
      canBeAnswered: !record.throwaway,
    });
  }

  /** Leaves a run for another replica. A tool that was cut off is closed as unknown; a subagent will be re-entered. */
  async park(run: Run): Promise<void> {
    const { journal, records, handovers } = this.parts;
    run.writer.add([...(await run.settleCalls()), ...unfinishedText(run)]);
    const handover = await handovers.seal({ caller: run.plan.caller, spent: { usage: run.usage } });
    for (const open of run.transcript.openCalls().filter(({ started, delegation }) => started && !delegation)) {
      run.writer.add([resultFact(open, UNKNOWN_OUTCOME)], [completedEvent(open, UNKNOWN_OUTCOME)]);
    }
    await run.writer.flush({ parked: true, handover });
    await records.update({ _id: run.plan.record._id, holder: journal.replica }, { holder: PARKED });
  }

  /**
   * Ends the live run of a conversation from outside: one that is parked, or whose owner is gone. Rejects with
   * `LeaseLost` if the conversation has moved on.
   */
  async endAbsent(conversation: Conversation, ending: Ending): Promise<void> {
    const live = liveRunOf(conversation);
    if (!live) return;
    // A lost owner may have sent events that it never stored, and no sequence may stand for two events.
    const lastSequence = live.lastSequence + (live.parked ? 0 : MAX_UNSTORED_EVENTS);
    const writer = new RunWriter(this.parts.journal, headOf(conversation), lastSequence, () => {});
    const { usage, milliseconds } = await this.#storedSpending(live.recordId);
    const facts: Fact[] = [...conversation.transcript.closingFacts(), { kind: "spent", milliseconds }];
    const { recordId } = live;
    const records = await this.parts.records.find({ where: { _id: recordId }, fields: ["agent_id", "evaluation_id"] });
    const agents = records.map(({ agent_id }) => ({ id: agent_id, incarnation: conversation.binding?.agent }));
    const { caller } = await this.parts.records.turnOf(recordId);
    const work: FollowUp[] = records[0]?.evaluation_id
      ? []
      : [{ kind: "notify", recordId, agents, ...originOf(caller) }];
    await this.#close(writer, recordId, ending, { facts, usage, fields: {}, work });
    if (live.parked) await this.parts.handovers.forget(conversation);
  }

  async #close(
    writer: RunWriter,
    recordId: string,
    ending: Ending,
    last: { facts: Fact[]; usage: Usage; fields: Partial<Entry>; work: FollowUp[]; canBeAnswered?: boolean },
  ): Promise<void> {
    const ended: RunEnd = {
      status: ending.status,
      error_code: ending.status === "failed" ? failureData(ending.error).code : undefined,
      usage: last.usage,
      cancelled_by: ending.status === "cancelled" ? ending.by : undefined,
      ...(ending.status === "completed" && ending.output !== undefined && { has_output: true }),
      ...(ending.status === "paused" && last.canBeAnswered && waitingFields(ending.interrupt)),
    };
    if (isCrash(ended.error_code) && (await this.parts.records.turnOf(recordId)).continuationsLeft)
      ended.continues = true;
    writer.add(last.facts, closingEvents(ending));
    // Nobody is told of a crash that the turn will go on from.
    const otherwise = last.work.find((one) => one.kind === "notify");
    const work: FollowUp[] = ended.continues ? [{ kind: "continue_turn", record: recordId, otherwise }] : last.work;
    const closing = await writer.flush({ ...last.fields, ended }, work);
    await this.parts.records.settle(recordId, ended, writer.sendable, writer.head.number);
    if (ended.continues) return;
    // The run has ended whatever becomes of this. What fails here is done later.
    await this.parts.outbox.finish(closing).catch(() => {});
  }

  /** What a run's stored events say that it used, for when the replica that kept count is not there to say. */
  async #storedSpending(recordId: string): Promise<{ usage: Usage; milliseconds: number }> {
    const { key, number } = positionOf(recordId);
    const entries = await this.parts.journal.find({
      where: { _id: entryRange(key, number) },
      sort: { _id: 1 },
      fields: ["events"],
    });
    const events = entries.flatMap(eventsOf);
    const usage = events.reduce(
      (total, { type, data }) => (type === "usage.updated" ? addUsage(total, data.usage) : total),
      {},
    );
    return { usage, milliseconds: Math.max((events.at(-1)?.at ?? 0) - (events[0]?.at ?? 0), 0) };
  }
}
