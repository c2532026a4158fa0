import { randomUUID } from "node:crypto";
import type { Access } from "../../access/access.ts";
import { CallerLines } from "../../common/caller-lines.ts";
import { EngineError } from "../../common/errors.ts";
import { digest } from "../../common/hash.ts";
import { placeAt, placeOf } from "../../domain/branches.ts";
import type { Caller } from "../../domain/caller.ts";
import { agentsNamedBy, type ConversationDocument, newConversation } from "../../domain/conversation-document.ts";
import { incarnationOf } from "../../domain/incarnation.ts";
import { liveRunOf } from "../../journal/conversation.ts";
import type { RunRecords } from "../../journal/records.ts";
import { callsSince, endOfTurn, requireTurn } from "../../journal/turn-places.ts";
import type { Watches } from "../../journal/watches.ts";
import type { Branching } from "../../runtime/branching.ts";
import type { Clearing } from "../../runtime/clearing.ts";
import { sessionConflict } from "../../runtime/run-request.ts";
import { requireSameAgent } from "../../runtime/same-agent.ts";
import { type AgentReader, requireAgent } from "../../store/agent-reader.ts";
import type { AgentLabels } from "../agents/labels.ts";
import type { Runs } from "../runs/runs.ts";
import { revisionConflict } from "../saving.ts";
import { Copy, type CopyingParts, type CopyPlan } from "./copying.ts";
import type { ConversationDocuments } from "./documents.ts";
import type { ConversationView, Forked, ForkRequest } from "./schemas.ts";
import { viewConversations } from "./views.ts";

export interface ForksParts extends CopyingParts {
  documents: ConversationDocuments;
  labels: AgentLabels;
  access: Access;
  agents: AgentReader;
  runs: Pick<Runs, "conversation">;
  records: Pick<RunRecords, "find">;
  branching: Branching;
  clearing: Pick<Clearing, "clear">;
  watches: Watches;
}

/** New conversations that begin as copies of others. */
export class Forks {
  readonly #lines = new CallerLines();

  constructor(private readonly parts: ForksParts) {}

  /** It takes the right to chat in the origin: a copy has all that the agent sees there, which is more than a reader does. */
  fork(caller: Caller, id: string, request: ForkRequest): Promise<Forked> {
    return this.#lines.run(caller.subject, () => this.#fork(caller, id, request));
  }

  async #fork(caller: Caller, id: string, { turn_id, idempotency_key: key }: ForkRequest): Promise<Forked> {
    const { access, documents, clearing } = this.parts;
    const original = await documents.require(caller, id, "write");
    const plan = await this.#plan(caller, original, turn_id);
    const requestKey = key && digest([{ subject: caller.subject }, key, id, turn_id], "base64url");
    const sameRequest = async (): Promise<ConversationDocument | undefined> =>
      requestKey
        ? (await documents.collection.find({ where: { harness_request_key: requestKey }, limit: 1 }))[0]
        : undefined;
    const titleAuthor = original.harness_title_author ?? plan.origin.binding?.owner;
    const title = await documents.screen(original, original.title ?? "");
    const fresh: ConversationDocument = {
      ...newConversation(plan.copyId, plan.agentId, caller),
      title: `${title.replace(/ \(fork\)$/, "")} (fork)`.trim(),
      harness_title_author: titleAuthor === caller.subject ? undefined : titleAuthor,
      client_type: original.client_type === "cli" ? "cli" : "webui",
      metadata: { forked_from: { conversation_id: id, turn_id } },
      harness_last_run: original.harness_last_run,
      harness_request_key: requestKey || undefined,
    };
    let created = false;
    if (!(await sameRequest())) {
      const discard = (): Promise<unknown> => clearing.clear(plan.agentId, plan.copyId, { forGood: true });
      await this.#copy(caller, plan).catch((error: unknown) => discard().finally(() => Promise.reject(error)));
      // The document comes last, so that nobody finds half a copy.
      created = await access.save(caller, "conversation", { after: fresh });
      if (!created) await discard();
    }
    const document = created ? fresh : await sameRequest();
    if (!document) throw revisionConflict();
    const [conversation] = await viewConversations(this.parts, caller, [document]);
    return { conversation: conversation as ConversationView, created, already_ran: plan.alreadyRan };
  }

  async #plan(caller: Caller, original: ConversationDocument, turnId: string | undefined): Promise<CopyPlan> {
    const { access, agents, runs, records, journal, branching } = this.parts;
    const [agentId = ""] = agentsNamedBy(original);
    await access.requireAgent(caller, agentId, "use");
    const agent = await requireAgent(agents, agentId);
    const origin = await runs.conversation(caller, agentId, original._id, "write");
    await requireSameAgent(records, agent, origin);
    if (origin.transcript.messages().length === 0) {
      throw new EngineError(409, "This conversation has no messages to fork", { code: "turn_not_found" });
    }
    if (origin.binding?.pin) branching.requireRewindable(origin.binding.pin.harness);
    if (turnId) await requireTurn(journal, origin, turnId);
    const latest = placeAt(origin.head + 1);
    const end = turnId ? await endOfTurn(journal, origin, placeOf(turnId)) : latest;
    if (end === latest && liveRunOf(origin))
      throw sessionConflict("This turn is still running. Fork it once it has ended");
    const alreadyRan = await callsSince(journal, origin, end);
    const binding = { ...origin.binding, owner: caller.subject, epoch: 0, agent: incarnationOf(agent) };
    return { agentId, originId: original._id, origin, end, alreadyRan, copyId: randomUUID(), binding };
  }

  async #copy(caller: Caller, plan: CopyPlan): Promise<void> {
    const { watches, journal } = this.parts;
    const { agentId, copyId, origin, binding } = plan;
    const watched = { agentId, conversationId: copyId, owner: caller.subject };
    // If this process dies before the document is stored, retention deletes the copy for having none.
    await watches.document(watched);
    await new Copy(this.parts, plan).make();
    if ((await journal.load(origin.key)).binding?.epoch !== origin.binding?.epoch) {
      throw sessionConflict("The conversation was cleared or deleted while it was being forked");
    }
    if (binding.ttlSeconds) await watches.idleness(watched, binding.ttlSeconds);
  }
}
