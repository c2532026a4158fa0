// Users rate the answers that they got. Those who may edit the agent see the ratings, and never whose they are.
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { agentKey } from "../../domain/spend.ts";
import { positionOf } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import { type Rating, ratingsIn } from "../../journal/ratings.ts";
import { type RunRecords, runNotFound } from "../../journal/records.ts";
import { piiRedactor } from "../../models/policies/pii.ts";
import { requireSameAgent } from "../../runtime/same-agent.ts";
import { type AgentReader, requireAgent } from "../../store/agent-reader.ts";
import type { Collection, Store } from "../../store/store.ts";
import type { AgentEditor } from "../agents/editor.ts";
import { type Page, type Paging, pageOf, windowOf } from "../paging.ts";
import type { NewRating, RatingView } from "./schemas.ts";

const MOST_OF_A_CONVERSATION = 1000;

export interface RatingParts {
  store: Store;
  editor: Pick<AgentEditor, "require">;
  agents: AgentReader;
  journal: Pick<Journal, "load">;
  records: RunRecords;
}

function viewOf({ run_id, agent_version, value, comment, shared, created_at }: Rating): RatingView {
  return { run_id, agent_version, value, comment, shared, created_at: created_at.toISOString() };
}

export class Ratings {
  readonly #ratings: Collection<Rating>;

  constructor(private readonly parts: RatingParts) {
    this.#ratings = ratingsIn(parts.store);
  }

  /** Replaces the caller's earlier rating of it. */
  async rate({ subject }: Caller, runId: string, { value, comment, shared }: NewRating): Promise<RatingView> {
    const { records, journal, agents } = this.parts;
    const record = await records.get(runId);
    if (record?.owner_subject !== subject) throw runNotFound();
    const { _id, run_id, conversation_id, agent_version } = record;
    const conversation = await journal.load(positionOf(_id).key);
    if (record.evaluation_id || record.epoch !== conversation.binding?.epoch) throw runNotFound();
    if (shared && conversation.binding.owner !== subject) {
      throw new EngineError(403, "Only a conversation's owner can share it with a rating", {
        code: "conversation#share",
      });
    }
    const agent = await requireAgent(agents, record.agent_id);
    await requireSameAgent(records, agent, conversation);
    const rating: Rating = {
      ...{ _id, run_id, subject, conversation_id, agent_version, value, shared },
      agent: agentKey(agent),
      comment: comment ? piiRedactor(agent)(comment) : undefined,
      created_at: new Date(),
    };
    await this.#ratings.put(rating);
    return viewOf(rating);
  }

  /** A rating outlasts its run's record, so it is not found by that. */
  async withdraw({ subject }: Caller, run_id: string): Promise<void> {
    if ((await this.#ratings.delete({ subject, run_id })) === 0)
      throw new EngineError(404, "You have not rated this run");
  }

  async own({ subject }: Caller, conversation_id: string): Promise<RatingView[]> {
    return (await this.#ratings.find({ where: { subject, conversation_id }, limit: MOST_OF_A_CONVERSATION })).map(
      viewOf,
    );
  }

  /** Newest first. */
  async list(caller: Caller, { agent_id, ...paging }: Paging & { agent_id: string }): Promise<Page<RatingView>> {
    const where = { agent: agentKey(await this.parts.editor.require(caller, agent_id)) };
    const found = this.#ratings.find({ where, sort: { created_at: -1 }, ...windowOf(paging) });
    const [items, total] = await Promise.all([found, this.#ratings.count(where)]);
    return pageOf(items.map(viewOf), total, paging);
  }
}
