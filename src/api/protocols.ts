// What the protocols of other clients share.
import type { FastifyRequest } from "fastify";
import type { Log } from "../common/log.ts";
import { askedCalls } from "../domain/interrupt.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { InterruptView } from "../domain/views.ts";
import type { RunRecord } from "../journal/records.ts";
import type { UsableAgents } from "../services/agents/usable.ts";
import type { ClientTurns } from "../services/runs/client-turns.ts";
import type { Runs } from "../services/runs/runs.ts";
import type { StatelessChats } from "../services/runs/stateless-chats.ts";
import type { Settings } from "../settings/settings.ts";
import { formFields } from "../tools/builtin/form-fields.ts";

export interface ProtocolParts {
  runs: Runs;
  turns: ClientTurns;
  chats: StatelessChats;
  usable: UsableAgents;
  settings: Settings;
  log: Log;
}

/** Where clients reach this engine. */
export function originOf({ protocol, host }: FastifyRequest, settings: Settings): string {
  return settings.HARNESS_ENGINE_PUBLIC_URL ?? `${protocol}://${host}`;
}

/** Leaves out the calls' arguments: the model wrote them, and chat pages would render them as Markdown. */
export function describePause(asked: InterruptView): string {
  if (asked.interrupt_type === "form_input") return "I need you to fill in a form.";
  const names = askedCalls(asked).map(({ tool_name }) => tool_name);
  const need = asked.interrupt_type === "tool_approval" ? "your approval" : "the app that began this turn";
  return `I need ${need} to run ${names.join(", ")}.`;
}

/** For a client that cannot ask its user itself. */
export function pauseNotice(asked: InterruptView, { agent_id, conversation_id }: RunRecord, origin: string): string {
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
