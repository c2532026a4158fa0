// Carries on a run that another replica parked as it shut down.

import type { Snapshots } from "../agents/snapshots.ts";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import { agentSchema } from "../domain/agent.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { RunRecord, RunRecords } from "../journal/records.ts";
import type { PreparedRun, PrepareRun } from "../runtime/agent-loop.ts";
import type { Endings } from "../runtime/ending.ts";
import type { Handovers } from "../runtime/handover.ts";
import type { LiveRuns } from "../runtime/live-runs.ts";
import type { TurnAgents } from "../runtime/turn-agents.ts";
import { newTurn } from "../runtime/turns.ts";
import type { Settings } from "../settings/settings.ts";
import { type AgentReader, requireAgent } from "../store/agent-reader.ts";
import { StoreUnavailableError } from "../store/store.ts";

export interface AdopterParts {
  records: RunRecords;
  agents: AgentReader;
  turnAgents: TurnAgents;
  snapshots: Snapshots;
  handovers: Handovers;
  prepareRun: PrepareRun;
  live: LiveRuns;
  endings: Endings;
  settings: Pick<Settings, "HARNESS_ENGINE_MAX_RUN_SECONDS">;
  log: Log;
}

export class Adopter {
  constructor(private readonly parts: AdopterParts) {}

  /** Resolves to false if the run has to stay parked. `replica` is this one's name. */
  async adopt(record: RunRecord, conversation: Conversation, replica: string): Promise<boolean> {
    const { records, handovers, live, endings } = this.parts;
    if (record.cancel_requested) {
      await endings.endAbsent(conversation, { status: "cancelled", by: record.cancelled_by });
      return true;
    }
    let prepared: PreparedRun | undefined;
    try {
      prepared = await this.#prepare(record, conversation);
    } catch (error) {
      if (this.#mayWorkElsewhere(record, error)) return false;
      this.parts.log.error({ err: error, run: record.run_id }, "A parked run cannot be carried on");
      await endings.endAbsent(conversation, { status: "failed", error });
      return true;
    }
    if (!prepared || !live.hasRoomFor(record)) return false;
    if (await live.launch(prepared.run, prepared.loop, {})) {
      await Promise.all([
        records.update({ _id: record._id, holder: { $exists: true } }, { holder: replica }),
        handovers.forget(conversation),
      ]);
    }
    return true;
  }

  /** Resolves to undefined if another replica has just taken the run. */
  async #prepare(record: RunRecord, conversation: Conversation): Promise<PreparedRun | undefined> {
    const { records, agents, turnAgents, snapshots, handovers, prepareRun } = this.parts;
    const [handover, storedTurn] = await Promise.all([handovers.read(conversation), records.turnOf(record._id)]);
    if (!handover) return undefined;
    const { caller, spent } = handover;
    const { rehearsal } = storedTurn;
    const stored = rehearsal ? agentSchema.parse(rehearsal.agent) : await requireAgent(agents, record.agent_id);
    // A run that was parked in format 1 names no snapshot, and begins on this one.
    if (!storedTurn.snapshot) await snapshots.keep(stored);
    const turn = { ...newTurn(record.run_id, caller, stored), ...storedTurn };
    const use = { caller, turn, pin: conversation.binding?.pin, begins: "adopt" } as const;
    const { agent, edited } = await turnAgents.topLevel(stored, use);
    const owner = conversation.binding?.owner ?? caller.subject;
    return prepareRun({
      record,
      agent,
      edited,
      caller,
      turn,
      conversation,
      owner,
      usage: spent.usage,
      begins: "adopt",
    });
  }

  /** What this replica lacks, such as the harness, another may have. The run waits for one until its time is up. */
  #mayWorkElsewhere({ created_at }: RunRecord, error: unknown): boolean {
    const isLocal = error instanceof StoreUnavailableError || (error instanceof EngineError && error.status === 503);
    return isLocal && Date.now() - created_at.getTime() < this.parts.settings.HARNESS_ENGINE_MAX_RUN_SECONDS * 1000;
  }
}
