import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { CallerLines } from "../../common/caller-lines.ts";
import type { Caller } from "../../domain/caller.ts";
import type { RunEnd } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import type { RunRecord, RunRecords } from "../../journal/records.ts";
import { readTurnTimeline } from "../../journal/turn-timeline.ts";
import { viewRun } from "../../journal/views.ts";
import type { AgentLabels } from "../agents/labels.ts";
import type { ConversationDocuments } from "../conversations/documents.ts";
import { type Paging, windowOf } from "../paging.ts";
import type { RunList, RunSummary, RunTimeline, TurnTimeline } from "./list-schemas.ts";
import type { Runs } from "./runs.ts";
import { readTimeline } from "./timeline.ts";

export const ABSENT = { $exists: false };
/** The record does not say yet how the run ended. Either condition would do, but each store indexes only one. */
export const UNSETTLED = { status: ABSENT, holder: { $gt: "" } };
/** An expired record has no owner. The condition on the time lets SQLite use its partial index. */
const ANYONES = { owner_subject: { $gt: "" }, created_at: { $gt: new Date(0) } };
export const NEWEST_FIRST = { created_at: -1 } as const;

export interface RunFilter extends Partial<Pick<RunRecord, "agent_id" | "conversation_id" | "harness_id">> {
  /** `paused` leaves out the runs that have been answered. */
  status?: RunEnd["status"] | "running";
  /** Everyone's runs, for an admin. */
  all?: boolean;
  /** With `all`: only this user's. */
  owner_subject?: string;
}

export interface RunListsParts {
  access: Pick<Access, "requireAdmin" | "audit">;
  runs: Pick<Runs, "require" | "requireReadable" | "follow" | "progress">;
  accounts: Pick<Accounts, "user">;
  journal: Journal;
  records: RunRecords;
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
      await this.parts.access.audit.recordAccess(caller, { action: "run.list" });
    }
    const owner = all ? owner_subject : caller.subject;
    const where = {
      ...Object.fromEntries(Object.entries(filter).filter(([, value]) => value)),
      ...(owner ? { owner_subject: owner } : ANYONES),
      ...(filter.status === "running" && UNSETTLED),
      // An evaluation has thousands of runs. They are listed while they run, and under its id as their conversation's.
      ...(filter.status !== "running" && !filter.conversation_id && { evaluation_id: ABSENT }),
      ...(filter.status === "paused" && { superseded: ABSENT }),
    };
    const { skip, limit } = windowOf({ page, page_size });
    const found = await this.parts.records.find({ where, sort: NEWEST_FIRST, skip, limit: limit + 1 });
    const items = await this.summarize(caller, found.slice(0, limit));
    return { items, page, page_size, has_more: found.length > limit };
  }

  async timeline(caller: Caller, runId: string): Promise<RunTimeline> {
    const record = await this.parts.runs.require(caller, runId);
    // The status is read before the steps. Otherwise a run could end in between, and show as ended with steps missing.
    const [run] = await this.summarize(caller, [record]);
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
      runs: await this.summarize(
        caller,
        found.filter((run) => run !== undefined),
      ),
      ...timeline,
    };
  }

  /** It checks no permission. */
  async summarize(caller: Caller, records: RunRecord[]): Promise<RunSummary[]> {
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
