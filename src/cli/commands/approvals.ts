import { parseArgs } from "node:util";
import type { Approval, ApprovalDetails, Client } from "../../client/index.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { describeApprovers } from "../../domain/approver-names.ts";
import { askedCalls, describeDecision } from "../../domain/interrupt.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine approvals COMMAND [--json]

  list                          List the calls and forms that wait for you
  show RUN                      Print who asked for what, and the calls in full
  approve RUN [--reason TEXT]   Approve the calls that the run paused on
  reject RUN [--reason TEXT]    Reject them. The agent is told why

${CONNECTION_HELP}`;

const OPTIONS = { reason: { type: "string" }, json: { type: "boolean" } } as const;

const requesterOf = ({ context: { requester } }: Approval): string =>
  requester.email ?? requester.name ?? requester.subject;

function rowOf(approval: Approval): string[] {
  const { run, interrupt } = approval;
  const calls = askedCalls(interrupt).map(({ tool_name }) => tool_name);
  const expiry = interrupt.interrupt_type === "tool_approval" && interrupt.expires_at;
  const form = interrupt.interrupt_type === "form_input" && interrupt.connect ? "a connection" : "a form";
  return [run.run_id, run.agent_id, requesterOf(approval), calls.join(", ") || form, expiry || "-"];
}

function show(approval: ApprovalDetails): void {
  const { run, interrupt, context, decisions } = approval;
  const line = (label: string, text: string | null | undefined): void => {
    if (text) print(`${label}: ${text.replaceAll("\n", "\n  ")}\n`);
  };
  line("Agent", run.agent_id);
  line("Requester", requesterOf(approval));
  line("Trigger", context.trigger?.id);
  line("Set off by", context.trigger?.sender);
  line("Message", context.message);
  line("Subagent's task", context.task);
  line("The agent said", context.said);
  if (interrupt.interrupt_type === "form_input") line("Form", String(interrupt.prompt));
  for (const call of askedCalls(interrupt)) line("Call", `${call.tool_name} ${stringifyJson(call.tool_args, null, 2)}`);
  if (interrupt.interrupt_type === "tool_approval") {
    line("Approvers", interrupt.approvers && describeApprovers(interrupt.approvers));
    line("Expires", interrupt.expires_at);
  }
  line("Outcome", decisions && (decisions.map(describeDecision).join(", ") || "withdrawn"));
}

async function decide(client: Client, { run, interrupt }: Approval, decision: "approve" | "reject", reason?: string) {
  if (interrupt.interrupt_type === "form_input") throw new UsageError("That is a form. Answer it with `chat --fill`.");
  if (interrupt.interrupt_type === "client_tools") {
    throw new UsageError("That waits for the app that began the turn. Go on without it with `chat --reject`.");
  }
  const { agent_id, conversation_id } = run;
  const resume_data = { type: "tool_approval", decision, reason } as const;
  return client.runs.resume({ agent_id, conversation_id, interrupt_id: interrupt.interrupt_id, resume_data });
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [name, runId, ...rest] = positionals;
  const isDecision = name === "approve" || name === "reject";
  const fits = name === "list" ? !runId : (isDecision || name === "show") && runId && rest.length === 0;
  if (!fits || (values.reason && !isDecision)) throw new UsageError(USAGE);
  const client = connect(environment);
  if (!runId) {
    const waiting = await gather(client.approvals);
    if (values.json) printJson(waiting);
    else printTable(["RUN", "AGENT", "REQUESTER", "CALLS", "EXPIRES"], waiting.map(rowOf));
    return 0;
  }
  const approval = await client.runs.approval(runId);
  const next = isDecision ? await decide(client, approval, name, values.reason) : undefined;
  if (values.json) printJson(next ?? approval);
  else if (next)
    print(`${name === "approve" ? "approved" : "rejected"} ${runId}. The turn goes on in ${next.run_id}\n`);
  else show(approval);
  return 0;
}
