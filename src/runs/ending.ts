// How a run's outcome is stored. The closing entry holds the outcome and releases the lease, in one write.
import { EngineError } from "../common/errors.ts";
import { type Conversation, liveRunOf } from "../conversations/conversation.ts";
import { entryRange, positionOf, type RunEnd } from "../conversations/entry.ts";
import { type Fact, said, type TranscriptFact } from "../conversations/facts.ts";
import { viewInterrupt } from "../conversations/interrupt.ts";
import { headOf } from "../conversations/journal.ts";
import { resultFact, UNKNOWN_OUTCOME } from "../conversations/transcript.ts";
import { addUsage, type Usage } from "../models/model.ts";
import { completedEvent } from "../tools/broker.ts";
import { HARNESS_FAILED, type NewEvent, unpackEvents } from "./events.ts";
import { sealHandover } from "./handover.ts";
import { PARKED } from "./records.ts";
import type { Outcome, Run } from "./run.ts";
import { MAX_UNSTORED_EVENTS, RunLog } from "./run-log.ts";
import type { RunServices } from "./services.ts";

type Ending = Exclude<Outcome, { status: "parked" }>;

function failureData(error: unknown): { code: string; message: string } {
  if (error instanceof EngineError && error.code) return { code: error.code, message: error.message };
  return { code: "provider_error", message: HARNESS_FAILED };
}

function closingEvents(ending: Ending): NewEvent[] {
  if (ending.status === "failed") return [{ type: "run.failed", data: failureData(ending.error) }];
  if (ending.status !== "paused") return [{ type: `run.${ending.status}`, data: {} }];
  return [
    { type: "interrupt.requested", data: viewInterrupt(ending.interrupt) },
    { type: "run.paused", data: { interrupt_id: ending.interrupt.id } },
  ];
}

async function close(log: RunLog, ending: Ending, facts: Fact[], usage: Usage): Promise<RunEnd> {
  const code = ending.status === "failed" ? failureData(ending.error).code : undefined;
  const ended = { status: ending.status, error_code: code, usage };
  log.add(facts, closingEvents(ending));
  await log.flush({ ended });
  return ended;
}

/** What agents that are still at work had written when the run stopped. */
function unfinishedText({ unfinished, transcript }: Run): TranscriptFact[] {
  return [...unfinished]
    .filter(({ namespace, text }) => text && transcript.messages(namespace).length > 0)
    .map(({ namespace, text }) => said(namespace, { role: "assistant", text, cutShort: true }));
}

/** Stores the end of a run that this replica holds. */
export function endRun(run: Run, ending: Ending): Promise<RunEnd> {
  const facts: Fact[] =
    ending.status === "paused"
      ? [{ kind: "paused", interrupt: ending.interrupt }]
      : [...unfinishedText(run), ...run.transcript.closingFacts()];
  return close(run.log, ending, facts, run.spent.usage);
}

/** Leaves a run for another replica. A tool that was cut off is closed as unknown; a subagent will be re-entered. */
export async function parkRun(run: Run): Promise<void> {
  const { journal, records, settings } = run.services;
  const handover = await sealHandover(run, settings.HARNESS_ENGINE_SECRET);
  run.log.add(unfinishedText(run));
  for (const open of run.transcript.openCalls().filter(({ started, delegation }) => started && !delegation)) {
    run.log.add([resultFact(open, UNKNOWN_OUTCOME)], [completedEvent(open, UNKNOWN_OUTCOME)]);
  }
  await run.log.flush({ parked: true, handover });
  await records.update({ _id: run.plan.record._id, holder: journal.replica }, { holder: PARKED });
}

/** `parked` is the conversation as it stood while its run waited. */
export function forgetHandover({ journal }: RunServices, parked: Conversation): Promise<void> {
  return journal.strip(parked.key, parked.head, parked.head, ["handover"]);
}

/** What a run's stored model calls used, for when the replica that kept count is not there to say. */
async function storedUsage({ journal }: RunServices, recordId: string): Promise<Usage> {
  const { key, number } = positionOf(recordId);
  const entries = await journal.find({ where: { _id: entryRange(key, number) }, fields: ["events"] });
  return entries
    .flatMap(({ events }) => (events ? unpackEvents(events, 0) : []))
    .reduce((total, { type, data }) => (type === "usage.updated" ? addUsage(total, data.usage) : total), {});
}

/**
 * Ends the live run of a conversation from outside: one that is parked, or whose owner is gone. Rejects with
 * `LeaseLost` if the conversation has moved on.
 */
export async function endAbsentRun(services: RunServices, conversation: Conversation, ending: Ending): Promise<void> {
  const live = liveRunOf(conversation);
  if (!live) return;
  // A lost owner may have sent events that it never stored, and no sequence may stand for two events.
  const lastSequence = live.lastSequence + (live.parked ? 0 : MAX_UNSTORED_EVENTS);
  const log = new RunLog(services.journal, headOf(conversation), lastSequence, () => {});
  const ended = await close(
    log,
    ending,
    conversation.transcript.closingFacts(),
    await storedUsage(services, live.recordId),
  );
  if (live.parked) await forgetHandover(services, conversation);
  await services.records.settle(live.recordId, ended, log.sendable, log.head.number);
}
