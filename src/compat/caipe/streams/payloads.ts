// What the two chat protocols and `invoke` say alike.
import { HARNESS_FAILED, type RunEvent } from "../../../domain/events.ts";

interface ChatFailure {
  error: string;
  code: string;
  detail?: string;
}

export const AGENT_FAILED = "Agent execution failed. Check server logs for details.";
const FAILS_THE_AGENT = [
  "provider_error",
  "prompt_template_invalid",
  "pii_blocked",
  "run_limit_exceeded",
  "tool_failed",
];
const SHOWN_CODE_POINTS = 2000;

/** A tool's result as chat clients are shown it. The model gets all of it. */
export function shorten(result: string): string {
  if (result.length <= SHOWN_CODE_POINTS) return result;
  const codePoints = [...result];
  const omitted = codePoints.length - SHOWN_CODE_POINTS;
  return omitted > 0 ? `${codePoints.slice(0, SHOWN_CODE_POINTS).join("")}...[${omitted} chars]` : result;
}

/** Chat clients expect one fixed message for an agent's failure, so the real message goes in `detail`. */
export function chatFailure({ code, message }: { code: string; message: string }): ChatFailure {
  if (message === HARNESS_FAILED) return { error: AGENT_FAILED, code };
  return FAILS_THE_AGENT.includes(code) ? { error: AGENT_FAILED, code, detail: message } : { error: message, code };
}

/** The top-level keys describe the first call. `tool_approvals` is sent only if there are several. */
export function interruptPayload(data: Extract<RunEvent, { type: "interrupt.requested" }>["data"]): object {
  if (data.interrupt_type === "form_input") return { prompt: data.prompt, fields: data.fields, agent: data.agent };
  if (data.interrupt_type === "client_tools") return { tool_calls: data.tool_calls, agent: data.agent };
  const { tool_name, tool_args, allowed_decisions, agent, tool_approvals } = data;
  return { tool_name, tool_args, allowed_decisions, agent, ...(tool_approvals.length > 1 && { tool_approvals }) };
}
