import type { Approval, Client } from "../../client/index.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { describeApprovers } from "../../domain/approver-names.ts";
import { askedCalls, describeDecision } from "../../domain/interrupt.ts";
import { requesterName } from "../../domain/run-words.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine approvals COMMAND [--json]

  list                          List the calls and forms that wait for you
  show RUN                      Print who asked for what, and the calls in full
  approve RUN [--reason TEXT]   Approve the calls that the run paused on
  reject RUN [--reason TEXT]    Reject them. The agent is told why

${CONNECTION_HELP}`;

const OPTIONS = { reason: { type: "string" }, json: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

function rowOf(approval: Approval): string[] {
  const { run, interrupt } = approval;
  const calls = askedCalls(interrupt).map(({ tool_name }) => tool_name);
  const expiry = interrupt.interrupt_type !== "client_tools" && interrupt.expires_at;
  const form = interrupt.interrupt_type === "form_input" && interrupt.connect ? "a connection" : "a form";
  return [run.run_id, run.agent_id, requesterName(approval.context.requester), calls.join(", ") || form, expiry || "-"];
}

async function list(client: Client, { json }: Options): Promise<void> {
  const waiting = await gather(client.approvals);
  if (json) printJson(waiting);
  else printTable(["RUN", "AGENT", "REQUESTER", "CALLS", "EXPIRES"], waiting.map(rowOf));
}

async function show(client: Client, { json }: Options, runId: string): Promise<void> {
  const approval = await client.runs.approval(runId);
  if (json) return printJson(approval);
  const { run, interrupt, context, decisions } = approval;
  const line = (label: string, text: string | null | undefined): void => {
    if (text) print(`${label}: ${text.replaceAll("\n", "\n  ")}\n`);
  };
  line("Agent", run.agent_id);
  line("Requester", requesterName(approval.context.requester));
  line("Trigger", context.trigger?.id);
  line("Set off by", context.trigger?.sender);
  line("Message", context.message);
  line("Subagent's task", context.task);
  line("The agent said", context.said);
  if (interrupt.interrupt_type === "form_input") line("Form", String(interrupt.prompt));
  for (const call of askedCalls(interrupt)) line("Call", `${call.tool_name} ${stringifyJson(call.tool_args, null, 2)}`);
  if (interrupt.interrupt_type === "tool_approval") {
    line("Approvers", interrupt.approvers && describeApprovers(interrupt.approvers));
  }
  if (interrupt.interrupt_type !== "client_tools") line("Expires", interrupt.expires_at);
  line("Outcome", decisions && (decisions.map(describeDecision).join(", ") || "withdrawn"));
}

async function decide(
  decision: "approve" | "reject",
  client: Client,
  { json, reason }: Options,
  runId: string,
): Promise<void> {
  const { run, interrupt } = await client.runs.approval(runId);
  if (interrupt.interrupt_type === "form_input") throw new UsageError("That is a form. Answer it with `chat --fill`.");
  if (interrupt.interrupt_type === "client_tools") {
    throw new UsageError("That waits for the app that began the turn. Go on without it with `chat --reject`.");
  }
  const { agent_id, conversation_id } = run;
  const resume_data = { type: "tool_approval", decision, reason } as const;
  const next = await client.runs.resume({
    agent_id,
    conversation_id,
    interrupt_id: interrupt.interrupt_id,
    resume_data,
  });
  if (json) printJson(next);
  else print(`${decision === "approve" ? "approved" : "rejected"} ${runId}. The turn goes on in ${next.run_id}\n`);
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: 0, run: list },
  show: { operands: 1, run: show },
  approve: { operands: 1, options: ["reason"], run: decide.bind(null, "approve") },
  reject: { operands: 1, options: ["reason"], run: decide.bind(null, "reject") },
});
