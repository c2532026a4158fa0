import { describeApprovers } from "../domain/approver-names.ts";
import { askedCalls } from "../domain/interrupt.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { InterruptView } from "../domain/views.ts";
import type { RunRecord } from "../journal/records.ts";
import { formFields } from "../tools/builtin/form-fields.ts";

/** Leaves out the calls' arguments: the model wrote them, and chat pages would render them as Markdown. */
export function describePause(asked: InterruptView): string {
  if (asked.interrupt_type === "form_input") return "I need you to fill in a form.";
  const names = askedCalls(asked)
    .map(({ tool_name }) => tool_name)
    .join(", ");
  if (asked.interrupt_type === "client_tools") return `I need the app that began this turn to run ${names}.`;
  if (!asked.approvers) return `I need your approval to run ${names}.`;
  return `To run ${names}, I need the approval of ${describeApprovers(asked.approvers)}.`;
}

type Terms = Pick<Extract<InterruptView, { interrupt_type: "tool_approval" }>, "approvers" | "expires_at">;

/** Whom an approval waits for, and until when. Undefined if anyone in the conversation may answer, at any time. */
export function approvalTerms(asked: InterruptView): Terms | undefined {
  if (asked.interrupt_type !== "tool_approval") return undefined;
  const { approvers, expires_at } = asked;
  return approvers || expires_at ? { approvers, expires_at } : undefined;
}

/** For a client that cannot ask its user itself. */
export function pauseNotice(asked: InterruptView, record: RunRecord, origin: string): string {
  const { agent_id, conversation_id, run_id } = record;
  if (asked.interrupt_type === "form_input" && asked.connect) {
    const { server, url } = asked.connect;
    return `I need your account at ${server.host}. Connect it at ${new URL(url, origin)} and I will go on there.`;
  }
  if (approvalTerms(asked)?.approvers) {
    return `${describePause(asked)} It is answered at ${origin}/console/approvals/${run_id}. A new message here withdraws it.`;
  }
  const command = `harness-engine chat ${agent_id} --conversation ${conversation_id}`;
  return `${describePause(asked)} Answer at ${origin}/console/approvals, or with \`${command}\`. A new message here declines it.`;
}

/** The JSON Schema of a form's values. */
export function formSchema(fields: unknown): JsonObject {
  const all = formFields(fields);
  const properties = all.map(({ name, label, description, type, choices }) => {
    const text = { type: "string", enum: choices };
    const value = type === "multiselect" ? { type: "array", items: text } : type === "text" ? text : { type };
    return [name, { title: label, description, ...value }];
  });
  const required = all.filter((field) => field.required).map(({ name }) => name);
  return { type: "object", properties: Object.fromEntries(properties), required };
}
