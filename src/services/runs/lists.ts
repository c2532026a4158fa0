import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { CallerLines } from "../../common/caller-lines.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Interrupt, viewInterrupt } from "../../domain/interrupt.ts";
import type { RunEnd } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import type { RunRecord, RunRecords } from "../../journal/records.ts";
import { readTurnTimeline } from "../../journal/turn-timeline.ts";
import { viewRun } from "../../journal/views.ts";
import type { AgentReader } from "../../store/agent-reader.ts";
import type { AgentLabels } from "../agents/labels.ts";
import type { ConversationDocuments } from "../conversations/documents.ts";
import { type Page, type Paging, pageOf, windowOf } from "../paging.ts";
import type { Approval, RunList, RunSummary, RunTimeline, TurnTimeline } from "./list-schemas.ts";
import { waitingOwners } from "./owners.ts";
import type { Runs } from "./runs.ts";
import { readTimeline } from "./timeline.ts";

const ABSENT = { $exists: false };
/** The record does not say yet how the run ended. Either condition would do, but each store indexes only one. */
const UNSETTLED = { status: ABSENT, holder: { $gt: "" } };
/** An expired record has no owner. The condition on the time lets SQLite use its partial index. */
const ANYONES = { owner_subject: { $gt: "" }, created_at: { $gt: new Date(0) } };
const NEWEST_FIRST = { created_at: -1 } as const;

export interface RunFilter extends Partial<Pick<RunRecord, "agent_id" | "conversation_id" | "harness_id">> {
  /** `paused` leaves out the runs that have been answered. */
  status?: RunEnd["status"] | "running";
  /** Everyone's runs, for an admin. */
  all?: boolean;
  /** With `all`: only this user's. */
  owner_subject?: string;
}

export interface RunListsParts {
  access: Pick<Access, "requireAdmin" | "audit" | "heldAccounts">;
  runs: Pick<Runs, "require" | "requireReadable" | "conversation" | "follow" | "progress">;
  accounts: Pick<Accounts, "user">;
  journal: Journal;
  records: RunRecords;
  agents: AgentReader;
  labels: AgentLabels;
  documents: ConversationDocuments;
}

/** A caller's own runs, or for an admin everyone's, with the names of their agents and conversations. */
export class RunLists {
  readonly #lines = new CallerLines();

  constructor(private readonly parts: RunListsParts) {}

  /** Newest first. */
  async list(caller: Caller, { page, page_size, all, owner_subject, ...filter }: RunFilter & Paging): Promise<RunList> {
    if (all) {
      await this.parts.access.requireAdmin(caller);
      await this.parts.access.audit.record(caller, { action: "list", type: "run" });
    }
    const owner = all ? owner_subject : caller.subject;
    const where = {
      ...Object.fromEntries(Object.entries(filter).filter(([, value]) => value)),
      ...(owner ? { owner_subject: owner } : ANYONES),
      ...(filter.status === "running" && UNSETTLED),
      ...(filter.status === "paused" && { superseded: ABSENT }),
    };
    const { skip, limit } = windowOf({ page, page_size });
    const found = await this.parts.records.find({ where, sort: NEWEST_FIRST, skip, limit: limit + 1 });
    const items = await this.#summarize(caller, found.slice(0, limit));
    return { items, page, page_size, has_more: found.length > limit };
  }

  async timeline(caller: Caller, runId: string): Promise<RunTimeline> {
    const record = await this.parts.runs.require(caller, runId);
    // The status is read before the steps. Otherwise a run could end in between, and show as ended with steps missing.
    const [run] = await this.#summarize(caller, [record]);
    return { run: run as RunSummary, ...(await readTimeline(this.parts.runs, record)) };
  }

  /** The whole turn that a run belongs to, for anyone who may read its conversation. */
  async turn(caller: Caller, runId: string): Promise<TurnTimeline> {
    const { runs, records, journal } = this.parts;
    const record = await runs.requireReadable(caller, runId);
    const { runIds, ...timeline } = await this.#lines.run(caller.subject, async () =>
      readTurnTimeline(journal, await records.firstOfTurn(record)),
    );
    const found = await Promise.all(runIds.map((id) => records.get(id)));
    return {
      runs: await this.#summarize(
        caller,
        found.filter((run) => run !== undefined),
      ),
      ...timeline,
    };
  }

  /**
   * The approvals and forms that wait for the caller, newest first. A run's record can be out of date, so each one on
   * the page is checked against the journal, and corrected if it no longer waits.
   */
  async approvals(caller: Caller, paging: Paging): Promise<Page<Approval>> {
    const { candidates, total } = await this.#paused(caller, paging);
    const found = await Promise.all(
      candidates.map(async (record) => {
        const interrupt = await this.#answerable(caller, record);
        if (!interrupt) await this.parts.records.link(record._id);
        return interrupt ? [{ record, interrupt: viewInterrupt(interrupt) }] : [];
      }),
    );
    const waiting = found.flat();
    const runs = await this.#summarize(
      caller,
      waiting.map(({ record }) => record),
    );
    const items = waiting.map(({ interrupt }, at) => ({ run: runs[at] as RunSummary, interrupt }));
    return pageOf(items, total - (candidates.length - items.length), paging);
  }

  async #paused(caller: Caller, paging: Paging): Promise<{ candidates: RunRecord[]; total: number }> {
    const { records, runs } = this.parts;
    const { skip, limit } = windowOf(paging);
    const owner_subject = { $in: await waitingOwners(this.parts, caller) };
    const open = { owner_subject, superseded: ABSENT, throwaway: ABSENT };
    // A client hears of a pause just before the run's record is updated, so unsettled runs are looked at too. They are
    // read first: in the other order, a record that is updated between the two queries would be missed by both.
    const unsettled = await records.find({ where: { ...open, ...UNSETTLED }, sort: NEWEST_FIRST });
    const progress = await Promise.all(unsettled.map((record) => runs.progress(record)));
    const justPaused = unsettled.filter((_, at) => progress[at]?.ended?.status === "paused");
    const where = { ...open, status: "paused", _id: { $nin: justPaused.map(({ _id }) => _id) } };
    const [paused, count] = await Promise.all([
      records.find({ where, sort: NEWEST_FIRST, limit: skip + limit }),
      records.count(where),
    ]);
    return { candidates: [...justPaused, ...paused].slice(skip, skip + limit), total: justPaused.length + count };
  }

  /** The interrupt of a run that paused, if the caller can still answer it. */
  async #answerable(caller: Caller, { _id, agent_id, conversation_id }: RunRecord): Promise<Interrupt | undefined> {
    // An agent that is invalid may be mended, and its interrupt then answered.
    const exists = await this.parts.agents.get(agent_id).catch((error: { code?: string }) => {
      if (error.code !== "agent_invalid") throw error;
      return true;
    });
    if (!exists) return undefined;
    const conversation = await this.parts.runs
      .conversation(caller, agent_id, conversation_id, "write")
      .catch((error: { code?: string }) => {
        if (error.code !== "conversation#write") throw error;
      });
    return conversation?.latestRun?.recordId === _id ? conversation.interrupt : undefined;
  }

  async #summarize(caller: Caller, records: RunRecord[]): Promise<RunSummary[]> {
    const { accounts, labels, documents, runs } = this.parts;
    const conversationIds = records.map(({ conversation_id }) => conversation_id);
    const subjects = new Set(records.map(({ owner_subject }) => owner_subject));
    const [owners, agents, titles] = await Promise.all([
      Promise.all([...subjects].map((subject) => accounts.user(subject))),
      labels.byId(records.map(({ agent_id }) => agent_id)),
      documents.titles(caller, conversationIds),
    ]);
    const names = new Map(owners.map((user) => [user?._id, user?.name ?? user?.email]));
    return Promise.all(
      records.map(async (record) => ({
        ...viewRun(record, await runs.progress(record)),
        owner_name: names.get(record.owner_subject) ?? null,
        agent_name: agents.get(record.agent_id)?.name ?? null,
        conversation_title: (record.throwaway ? undefined : titles.get(record.conversation_id)) ?? null,
      })),
    );
  }
}
