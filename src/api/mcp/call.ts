// One call of an agent as an MCP tool.
import { randomUUID } from "node:crypto";
import type { CallToolResult, InputRequiredResult, ServerContext } from "@modelcontextprotocol/server";
import type { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { EventFold } from "../../domain/event-fold.ts";
import type { RunEvent } from "../../domain/events.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { ProtocolParts } from "../protocols.ts";
import { answerFrom, elicitationsOf, resultOf, type toolArguments } from "./agent-tool.ts";

const TEXT_PROGRESS_MILLISECONDS = 500;
/** Clients give up on a call after a minute without progress. */
const QUIET_PROGRESS_MILLISECONDS = 15_000;

export interface Call {
  caller: Caller;
  agentId: string;
  args: z.output<typeof toolArguments>;
  request: ServerContext["mcpReq"];
  origin: string;
  /** The client can show its user a form. */
  elicits: boolean;
  /** By this an older client's cancellation finds the run. */
  clientRequestId: string | undefined;
  /** Asked once the connection has closed. */
  wasCancelled(): boolean;
}

/** The run whose outcome answers the call, and whether its pause has been put to the user already. */
async function runFor({ runs, turns }: ProtocolParts, call: Call): Promise<{ record: RunRecord; wasAsked?: true }> {
  const { caller, agentId, args, request, clientRequestId } = call;
  const pausedRunId = request.requestState<string>();
  if (pausedRunId) {
    const paused = await turns.require(caller, agentId, pausedRunId);
    const pause = await turns.pauseOf(paused);
    const answer = pause && answerFrom(pause.asked, request.inputResponses);
    return answer ? { record: await turns.answer(caller, paused, answer) } : { record: paused, wasAsked: true };
  }
  const target = { agentId, conversationId: args.conversation_id ?? randomUUID() };
  if (args.message?.trim()) {
    const command = { kind: "start", message: { role: "user", text: args.message } } as const;
    return runs.admit({ caller, ...target, command, turn: {}, clientRequestId, onConflict: "queue" });
  }
  const latest = await turns.latest(caller, target);
  if (!latest) throw new EngineError(422, "This conversation has no turn yet. Give a `message`.");
  const record = await runs.require(caller, latest.run_id);
  // MCP takes a lost connection for a cancellation, so a caller may take back their own.
  const wasOwnCancel = (await runs.progress(record)).ended?.cancelled_by?.subject === caller.subject;
  return wasOwnCancel ? runs.continue(caller, record.run_id) : { record };
}

/** Tells the client which tools run, and what the agent has written since it was last told. */
function progressOf({ _meta, notify }: Call["request"]): { add(event: RunEvent): void; stop(): void } | undefined {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let [progress, text] = [0, ""];
  let holding: NodeJS.Timeout | undefined;
  const timer = setInterval(() => report("Working"), QUIET_PROGRESS_MILLISECONDS);
  function report(message: string): void {
    timer.refresh();
    const params = { progressToken, progress: ++progress, message };
    // It fails only if the client has gone.
    notify({ method: "notifications/progress", params }).catch(() => {});
  }
  /** Sends the text that is held, and holds what follows it for a while. */
  function sendText(): void {
    clearTimeout(holding);
    holding = text ? setTimeout(sendText, TEXT_PROGRESS_MILLISECONDS) : undefined;
    if (text) report(text);
    text = "";
  }
  return {
    add({ type, data }) {
      if (type === "tool.started") {
        sendText();
        report(`Calling ${data.tool_name}`);
      } else if (type === "content.delta" && data.namespace.length === 0) {
        text += data.text;
        if (!holding) sendText();
      }
    },
    stop() {
      clearInterval(timer);
      clearTimeout(holding);
    },
  };
}

export async function callAgent(parts: ProtocolParts, call: Call): Promise<CallToolResult | InputRequiredResult> {
  const { runs, turns } = parts;
  const { signal } = call.request;
  const { record, wasAsked } = await runFor(parts, call);
  const fold = new EventFold();
  const progress = progressOf(call.request);
  function add(event: RunEvent): void {
    fold.add(event);
    progress?.add(event);
  }
  await turns.read(record, add, { signal }).finally(progress?.stop);
  if (signal.aborted && call.wasCancelled()) await runs.cancel(call.caller, record.run_id);

  const { interrupt } = fold.outcome;
  const asksUser = interrupt && call.elicits && !wasAsked && (await turns.mayAnswer(call.caller, record, interrupt));
  const forms = asksUser ? elicitationsOf(interrupt) : [];
  if (forms.length === 0) return resultOf(record, fold, call.origin);
  const { inputRequired } = await import("@modelcontextprotocol/server");
  const inputRequests = Object.fromEntries(forms.map((form, index) => [index, inputRequired.elicit(form)]));
  // It needs no signature: whoever sends it back is checked like any other caller who names a run.
  return inputRequired({ inputRequests, requestState: record.run_id });
}
