import type { Access, ConversationAction } from "../../access/access.ts";
import { actOnRun } from "../../access/audit/acts.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Conversation, liveRunOf } from "../../journal/conversation.ts";
import { positionOf } from "../../journal/entry.ts";
import { follow, type Reader } from "../../journal/follow.ts";
import type { Journal } from "../../journal/journal.ts";
import { isPartyTo, type Progress, type RunRecord, type RunRecords, runNotFound } from "../../journal/records.ts";
import type { RunWriter } from "../../journal/run-writer.ts";
import { type RunView, viewRun } from "../../journal/views.ts";
import type { Admission, Admitted } from "../../runtime/admission.ts";
import type { Answerers } from "../../runtime/answerers.ts";
import type { Entrance } from "../../runtime/entrance.ts";
import type { Inbox } from "../../runtime/inbox.ts";
import type { LiveRuns } from "../../runtime/live-runs.ts";
import type { RunRequest } from "../../runtime/run-request.ts";
import { ignoring } from "../ignoring.ts";
import { refuseWithDecision } from "./stale-answers.ts";

export interface RunsParts {
  access: Pick<Access, "isAdmin" | "audit" | "heldAccounts">;
  admission: Admission;
  answerers: Pick<Answerers, "isAwaited">;
  entrance: Entrance;
  inbox: Inbox;
  live: LiveRuns;
  journal: Journal;
  records: RunRecords;
}

/** A conversation with one agent. */
export interface Target {
  agentId: string;
  conversationId: string;
}

/**
 * Everything that can be done with runs, on whichever replica they are. A method that takes a caller checks their
 * permission. One that takes a `RunRecord` relies on the check by which that record was got.
 */
export class Runs {
  constructor(private readonly parts: RunsParts) {}

  /** Defined while this replica holds the run. */
  readonly #writerOf = (runId: string): RunWriter | undefined => this.parts.live.get(runId)?.run.writer;

  admit(request: RunRequest): Promise<Admitted> {
    const { admission, journal } = this.parts;
    return admission.admit(request).catch((error: unknown) => refuseWithDecision(journal, request, error));
  }

  /** Carries a failed or cancelled run on from its last stored step. It acts as its caller, so an admin may not. */
  async continue(caller: Caller, runId: string): Promise<Admitted> {
    const record = await this.parts.records.get(runId);
    if (!record || !(isPartyTo(record, caller.subject) || (await this.#holds(caller, record)))) throw runNotFound();
    const { agent_id: agentId, conversation_id: conversationId } = record;
    return this.admit({ caller, agentId, conversationId, turn: {}, command: { kind: "continue", runId } });
  }

  /** A run that the caller owns or started, or for an admin any run. Anyone else's is a 404. */
  async require(caller: Caller, runId: string, action: "read" | "cancel" = "read"): Promise<RunRecord> {
    const record = await this.parts.records.get(runId);
    if (!record || !(await this.#admits(caller, record, action))) throw runNotFound();
    return record;
  }

  /** As `require`, and also a run of a conversation that the caller may read. */
  async requireReadable(caller: Caller, runId: string): Promise<RunRecord> {
    const record = await this.parts.records.get(runId);
    if (!record) throw runNotFound();
    if (await this.#admits(caller, record, "read")) return record;
    const conversation = await this.conversation(caller, record.agent_id, record.conversation_id, "read").catch(
      ignoring("conversation#read"),
    );
    // A throwaway run names a conversation that it is no part of.
    if (conversation?.key !== positionOf(record._id).key) throw runNotFound();
    return record;
  }

  async view(record: RunRecord): Promise<RunView> {
    const progress = await this.progress(record);
    const view = viewRun(record, progress);
    if (record.has_override) view.config_override = await this.parts.records.overrideOf(record._id);
    return progress.ended?.has_output ? { ...view, output: await this.parts.records.outputOf(record._id) } : view;
  }

  follow(record: RunRecord, after: number, reader: Reader): Promise<void> {
    return follow(this.parts.journal, this.#writerOf, record, after, reader);
  }

  async progress(record: RunRecord): Promise<Progress> {
    const writer = this.#writerOf(record.run_id);
    return writer && !writer.closed && !writer.failure
      ? { lastSequence: writer.sendable }
      : this.parts.records.progress(record);
  }

  /** A conversation that the caller may do this to. */
  async conversation(
    caller: Caller,
    agentId: string,
    conversationId: string,
    action: ConversationAction,
  ): Promise<Conversation> {
    return (await this.parts.entrance.enter({ caller, agentId, conversationId }, action)).conversation;
  }

  /** Resolves once the run's conversation is free. A run that has ended stays as it is. */
  async cancel(caller: Caller, runId: string): Promise<RunView> {
    const record = await this.require(caller, runId, "cancel");
    if (!record.status) await this.parts.inbox.cancel(record._id, caller);
    return this.view(record);
  }

  /** Cancels a conversation's live run, if it has one. With `onlyOwn`, a run of another writer is left alone. */
  async cancelLive(
    caller: Caller,
    { agentId, conversationId }: Target,
    { onlyOwn }: { onlyOwn: boolean },
  ): Promise<{ runId?: string; cancelled: boolean }> {
    const { records, inbox } = this.parts;
    const live = liveRunOf(await this.conversation(caller, agentId, conversationId, "write"));
    if (!live) return { cancelled: false };
    if (onlyOwn) {
      const [record] = await records.find({ where: { _id: live.recordId } });
      if (!record || !(await this.#admits(caller, record, "cancel"))) return { cancelled: false };
    }
    return { runId: live.id, cancelled: await inbox.cancel(live.recordId, caller) };
  }

  /** A triggered turn belongs to those who may edit its agent. */
  async #holds(caller: Caller, { owner_subject }: RunRecord): Promise<boolean> {
    return (await this.parts.access.heldAccounts(caller, [owner_subject])).length > 0;
  }

  async #admits(caller: Caller, record: RunRecord, action: "read" | "cancel"): Promise<boolean> {
    const { access } = this.parts;
    if (isPartyTo(record, caller.subject)) return true;
    if (action === "read" && (await this.parts.answerers.isAwaited(caller, record))) return true;
    if (!(await access.isAdmin(caller))) return this.#holds(caller, record);
    await access.audit.recordAccess(caller, actOnRun(`run.${action}`, record));
    return true;
  }
}
