import { z } from "zod";
import type { Access } from "../../access/access.ts";
import { actOnRun } from "../../access/audit/acts.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { comesWithDeployment, incarnationOf, isSuccessor, type Link } from "../../domain/incarnation.ts";
import { positionOf } from "../../journal/entry.ts";
import { headOf, type Journal } from "../../journal/journal.ts";
import { logItemSchema, readProgramLog } from "../../journal/program-log.ts";
import { type RunRecord, type RunRecords, runNotFound } from "../../journal/records.ts";
import { runViewSchema } from "../../journal/views.ts";
import { type AgentReader, agentIfAny, requireAgent } from "../../store/agent-reader.ts";
import type { Runs } from "./runs.ts";

export const programLogSchema = z.object({
  items: z.array(logItemSchema).describe("In order. A model's replies are only for one who may also read the run."),
  cursor: z.int().describe("Pass it as `after` for what follows."),
  has_more: z.boolean().describe("More is stored already. While a run is live, more may come in any case."),
});
export type ProgramLog = z.output<typeof programLogSchema>;

/** It names neither the user nor the conversation, which an agent's editors have no right to. */
export const failedRunSchema = runViewSchema.pick({
  run_id: true,
  agent_version: true,
  error_code: true,
  created_at: true,
});
export type FailedRun = z.output<typeof failedRunSchema>;

export const MAX_FAILED_RUNS = 50;

export interface ProgramLogParts {
  access: Pick<Access, "allows" | "require" | "audit">;
  agents: AgentReader;
  journal: Journal;
  records: Pick<RunRecords, "get" | "find" | "firstOfTurn">;
  runs: Pick<Runs, "requireReadable">;
}

/** A program's log is for those who may edit its agent, whoever ran it. Its users see only what it prints. */
export class ProgramLogs {
  constructor(private readonly parts: ProgramLogParts) {}

  /** The latest runs of an agent that failed, whoever ran them, so that its editors can find their logs. */
  async failures(caller: Caller, agentId: string): Promise<FailedRun[]> {
    const { access, agents, records } = this.parts;
    const agent = await requireAgent(agents, agentId);
    await access.require(caller, "write", "agent", agent);
    // Older runs were of a deleted agent that had this id.
    const since = new Date(comesWithDeployment(agent) ? 0 : incarnationOf(agent));
    const found = await records.find({
      where: {
        agent_id: agentId,
        status: "failed",
        owner_subject: { $gt: "" },
        created_at: { $gte: since },
        evaluation_id: { $exists: false },
      },
      sort: { created_at: -1 },
      limit: MAX_FAILED_RUNS,
    });
    return found.map(({ run_id, agent_version, error_code = null, created_at }) => ({
      run_id,
      agent_version,
      error_code,
      created_at: created_at.toISOString(),
    }));
  }

  /** Of the whole turn that the run belongs to. */
  async read(caller: Caller, runId: string, after: number): Promise<ProgramLog> {
    const { access, journal, records } = this.parts;
    const record = await records.get(runId);
    if (!record) throw runNotFound();
    const [editsAgent, readsRun] = await Promise.all([
      this.#mayEdit(caller, record.agent_id, { writtenAt: record.created_at }),
      this.#mayRead(caller, record),
    ]);
    if (!editsAgent && !readsRun) throw runNotFound();

    const { key, number: first } = positionOf((await records.firstOfTurn(record))._id);
    const edits = new Map<string, Promise<boolean>>();
    const { items, cursor, hasMore } = await readProgramLog(
      journal,
      { first, after, head: headOf(await journal.load(key)) },
      {
        showsReplies: editsAgent && readsRun,
        // A subagent's program has editors of its own.
        showsLog: ({ agentId, incarnation }) => {
          const mayEdit = edits.get(agentId) ?? this.#mayEdit(caller, agentId, { incarnation });
          edits.set(agentId, mayEdit);
          return mayEdit;
        },
      },
    );
    if (!editsAgent && items.length === 0 && after === 0) {
      throw new EngineError(403, "A program's log is for those who may edit its agent", { code: "agent#write" });
    }
    await access.audit.recordAccess(caller, actOnRun("log.read", record));
    return { items, cursor, has_more: hasMore };
  }

  async #mayEdit(caller: Caller, agentId: string, link: Link): Promise<boolean> {
    const agent = await agentIfAny(this.parts.agents, agentId);
    if (!agent || isSuccessor(agent, link)) return false;
    const [allowed = false] = await this.parts.access.allows(caller, "write", "agent", [agent]);
    return allowed;
  }

  #mayRead(caller: Caller, { run_id }: RunRecord): Promise<boolean> {
    return this.parts.runs.requireReadable(caller, run_id).then(
      () => true,
      (error: unknown) => (error instanceof EngineError && error.status === 404 ? false : Promise.reject(error)),
    );
  }
}
