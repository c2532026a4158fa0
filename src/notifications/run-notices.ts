// The notice that a run has ended. It is made from the journal, by the worker of the outbox.
import { stringifyJson } from "../common/exact-json.ts";
import { shortened } from "../common/shortened.ts";
import { EventFold, type FoldedOutcome } from "../domain/event-fold.ts";
import { isSuccessor } from "../domain/incarnation.ts";
import { askedCalls } from "../domain/interrupt.ts";
import type { ApprovalView, InterruptView } from "../domain/views.ts";
import { entryId, type Position, positionOf } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import type { OwedNotice } from "../journal/outbox.ts";
import { eventsOf } from "../journal/packed-events.ts";
import { readForward } from "../journal/reading.ts";
import type { RunRecords } from "../journal/records.ts";
import { viewRun } from "../journal/views.ts";
import { type AgentReader, agentIfAny } from "../store/agent-reader.ts";
import type { Notice } from "./formats.ts";
import type { Notifications } from "./notifications.ts";

const ARGUMENT_CHARACTERS = 500;

export interface RunNoticesParts {
  journal: Journal;
  records: Pick<RunRecords, "find">;
  agents: AgentReader;
  notifications: Pick<Notifications, "enqueue">;
}

type Wording = Pick<Notice, "title" | "lines" | "link">;

function questionWording(name: string, runId: string, interrupt: InterruptView): Wording {
  const path = `/approvals/${runId}`;
  if (interrupt.interrupt_type === "form_input") {
    return { title: `${name} needs input`, lines: [String(interrupt.prompt)], link: { label: "Answer", path } };
  }
  const calls = askedCalls(interrupt).map(
    ({ tool_name, tool_args }) => `${tool_name} ${shortened(stringifyJson(tool_args), ARGUMENT_CHARACTERS)}`,
  );
  return { title: `${name} needs an approval`, lines: calls, link: { label: "Review", path } };
}

function wording(name: string, runId: string, outcome: FoldedOutcome, text: string): Wording {
  const { status, interrupt, error, output } = outcome;
  if (interrupt) return questionWording(name, runId, interrupt);
  const link = { label: "Open the run", path: `/runs/${runId}` };
  if (error) return { title: `${name} failed`, lines: [`${error.message} (${error.code})`], link };
  if (status === "cancelled") return { title: `${name} was cancelled`, lines: [], link };
  return { title: `${name} has finished`, lines: [output === undefined ? text : stringifyJson(output)], link };
}

/** A pause as if it had asked about only these of its calls. */
function withOnly(calls: readonly string[], { status, interrupt }: FoldedOutcome): FoldedOutcome {
  if (interrupt?.interrupt_type !== "tool_approval") return { status };
  const tool_approvals = interrupt.tool_approvals.filter(({ tool_call_id }) => calls.includes(tool_call_id));
  const { tool_name, tool_args, allowed_decisions } = tool_approvals[0] as ApprovalView;
  return { status, interrupt: { ...interrupt, tool_name, tool_args, allowed_decisions, tool_approvals } };
}

export class RunNotices {
  constructor(private readonly parts: RunNoticesParts) {}

  /** `closing` is the entry that ended the run. */
  async enqueue({ recordId, agents, servers = [], headers, trigger }: OwedNotice, closing: Position): Promise<void> {
    const { journal, records, notifications } = this.parts;
    const [record] = await records.find({ where: { _id: recordId } });
    const told = await this.#stillAsking(agents);
    if (!record || told.length + servers.length === 0) return;
    const fold = new EventFold();
    let at = 0;
    for await (const entry of readForward(journal, positionOf(recordId).number, closing, ["events"])) {
      for (const event of eventsOf(entry)) {
        fold.add(event);
        at = event.at;
      }
    }
    // Its conversation has been cleared meanwhile.
    if (fold.outcome.status === "running") return;
    const { agent_id, conversation_id, run_id, turn_id } = viewRun(record, { lastSequence: 0 });
    const agent_name = (await agentIfAny(this.parts.agents, agent_id))?.name ?? agent_id;
    const { answer } = fold.splitAnswer();
    const noticeOf = (outcome: FoldedOutcome): Notice => {
      const { status, ...details } = outcome;
      const text = status === "completed" ? answer : undefined;
      return {
        key: run_id,
        headers,
        event: status,
        type: `run.${status}`,
        at: new Date(at),
        data: { agent_id, agent_name, conversation_id, run_id, turn_id, trigger, text, ...details },
        ...wording(agent_name, run_id, outcome, answer),
        run: { id: run_id, entry: entryId(closing.key, closing.number) },
      };
    };
    for (const id of told) await notifications.enqueue("agent", id, noticeOf(fold.outcome));
    for (const { id, incarnation, calls } of servers) {
      await notifications.enqueue("mcp_server", id, noticeOf(withOnly(calls, fold.outcome)), incarnation);
    }
  }

  /** Leaves out an agent that has only taken the id of the one that ran. */
  async #stillAsking(agents: OwedNotice["agents"]): Promise<string[]> {
    const found = await Promise.all(agents.map(({ id }) => agentIfAny(this.parts.agents, id)));
    return found.flatMap((agent, at) => (agent?.notify && !isSuccessor(agent, agents[at] ?? {}) ? [agent._id] : []));
  }
}
