// The rows that a run owes the audit log. They go into the outbox of the entry that stores the decision or starts the
// call, so each is written once, whatever crashes.
import { type Act, type Agency, newRow } from "../access/audit/row.ts";
import type { AuditAction } from "../domain/audit.ts";
import type { TranscriptFact, Verdict } from "../domain/facts.ts";
import type { Interrupt } from "../domain/interrupt.ts";
import type { ToolCall } from "../domain/messages.ts";
import type { Scope } from "../domain/scope.ts";
import type { FollowUp } from "../journal/outbox.ts";
import type { RunPlan } from "./run.ts";

function owed({ record, owner }: RunPlan, by: Agency, acts: Act[]): FollowUp[] {
  const { agent_id, conversation_id, run_id } = record;
  const rows = acts.map((act) => newRow(by, { ...act, owner, agent_id, conversation_id, run_id }));
  return rows.length > 0 ? [{ kind: "audit", rows }] : [];
}

function actionOf(type: Interrupt["type"], verdict: Verdict): AuditAction {
  if (type === "client_tools") return "tool.call";
  if (type === "form_input") return verdict.outcome === "approved" ? "form.submit" : "form.dismiss";
  if (verdict.outcome === "approved") return verdict.args ? "approval.edit" : "approval.approve";
  return verdict.expired ? "approval.expire" : "approval.reject";
}

/**
 * `facts` answer `interrupt`. What someone has typed into a form is not quoted. A client's results are no
 * decisions: they say that it has made those calls.
 */
export function auditOfDecisions(
  plan: RunPlan,
  by: Agency,
  { type, calls, turn }: Interrupt,
  facts: readonly TranscriptFact[],
): FollowUp[] {
  const verdicts = new Map(facts.flatMap((fact) => (fact.kind === "decided" ? [[fact.callId, fact.verdict]] : [])));
  const answered = type === "client_tools" ? calls.filter(({ id }) => verdicts.get(id)?.result) : calls;
  const acts = answered.map(({ id, name, args }): Act => {
    const verdict = verdicts.get(id) as Verdict;
    const edited_arguments = verdict.outcome === "approved" ? verdict.args : undefined;
    return {
      action: actionOf(type, verdict),
      target: name,
      details: { tool_call_id: id, requester: turn.caller?.subject, client: verdict.result && true },
      reason: verdict.reason,
      ...(type !== "form_input" && { arguments: args, edited_arguments }),
    };
  });
  return owed(plan, by, acts);
}

/** `calls` are about to start, with the arguments that their tools will get. */
export function auditOfCalls(plan: RunPlan, { caller, agent, parent }: Scope, calls: readonly ToolCall[]): FollowUp[] {
  const subagent = parent && agent._id;
  const acts = calls.map(
    ({ id, name, args }): Act => ({
      action: "tool.call",
      target: name,
      details: { tool_call_id: id, subagent },
      arguments: args,
    }),
  );
  return owed(plan, caller, acts);
}
