// One turn as people read it. Facts say what happened; events, while they are kept, add reasoning and warnings.

import { ALREADY_RAN, alreadyRanWarning } from "../domain/already-ran.ts";
import { EventFold } from "../domain/event-fold.ts";
import type { RunEvent } from "../domain/events.ts";
import type { Fact, Verdict } from "../domain/facts.ts";
import type { Message, Namespace, ToolCall, ToolResult, UserMessage } from "../domain/messages.ts";
import { addUsage } from "../domain/model.ts";
import { outcomeOf } from "../domain/transcript.ts";
import { steeringEvent, viewMessage } from "../domain/user-message.ts";
import type { TurnView } from "../domain/views.ts";
import type { RunEnd } from "./entry.ts";

/** The message with which this fact begins a turn, if it does. */
export function openingMessage(fact: Fact | undefined): UserMessage | undefined {
  if (fact?.kind !== "message" || fact.namespace?.length) return undefined;
  return fact.message.role === "user" && !fact.message.synthetic ? fact.message : undefined;
}

/** What these events say is taken from facts instead, since those outlast the events. */
function repeatsFact({ type, data }: RunEvent): boolean {
  return type === "warning" ? data.code === ALREADY_RAN : type.startsWith("tool.") || type.startsWith("steering.");
}

export class TurnBuilder {
  readonly #turn: TurnView;
  readonly #fold = new EventFold();
  /** Text that was streamed, and whose message is not stored yet, by the call that its agent works for. */
  readonly #unfinished = new Map<string | undefined, { namespace: Namespace; text: string }>();

  constructor(id: string, opening: Fact | undefined, createdAt: Date | undefined) {
    this.#turn = {
      id,
      created_at: createdAt?.toISOString() ?? null,
      message: viewMessage(openingMessage(opening)),
      already_ran: openingMessage(opening)?.alreadyRan,
      parts: this.#fold.parts,
      run_id: null,
      status: "completed",
    };
  }

  beginRun(runId: string): void {
    // A run that crashed left no message for its last text, and the next one writes it anew.
    this.#unfinished.clear();
    Object.assign(this.#turn, { run_id: runId, status: "running", error: undefined });
  }

  endRun({ status, error_code, usage }: RunEnd): void {
    const turn = this.#turn;
    turn.status = status;
    if (error_code) turn.error ??= { code: error_code, message: "The run failed." };
    if (usage) turn.usage = addUsage(turn.usage ?? {}, usage);
  }

  addEvent(event: RunEvent): void {
    if (event.type === "content.delta") {
      const { namespace, text } = event.data;
      const before = this.#unfinished.get(namespace.at(-1))?.text ?? "";
      this.#unfinished.set(namespace.at(-1), { namespace, text: before + text });
    } else if (event.type === "run.failed") this.#turn.error = event.data;
    else if (!repeatsFact(event)) this.#fold.add(event);
  }

  addFact(fact: Fact): void {
    if (fact.kind === "message") this.#addMessage(fact.message, fact.namespace ?? []);
    else if (fact.kind === "steered") this.#fold.add(steeringEvent(fact));
    else if (fact.kind === "heard") this.#fold.add({ type: "steering.read", data: {} });
    else if (fact.kind === "called") this.#addCall(fact.within ?? fact.namespace ?? [], fact.call);
    else if (fact.kind === "detailed") this.#fold.addDetail(fact.callId, fact.detail);
    else if (fact.kind === "returned") this.#addResult(fact.callId, fact.result);
    else if (fact.kind === "answered") this.#turn.output = fact.output;
    // A client's result is nobody's decision, nor is the reply to a server's form.
    else if (fact.kind === "decided" && !fact.verdict.result && !fact.isReply)
      this.#addVerdict(fact.callId, fact.verdict);
  }

  finish(): TurnView {
    for (const { namespace, text } of this.#unfinished.values()) this.#fold.write(namespace, "text", text);
    return { ...this.#turn, model: this.#fold.model };
  }

  #addMessage(message: Message, namespace: Namespace): void {
    if (message.role === "tool") this.#addResult(message.callId, message);
    else if (message.role === "assistant") {
      // A program may have printed more by the time that a piece is stored.
      const rest = message.printed && this.#unfinished.get(namespace.at(-1))?.text.slice(message.text.length);
      if (rest) this.#unfinished.set(namespace.at(-1), { namespace, text: rest });
      else this.#unfinished.delete(namespace.at(-1));
      this.#fold.write(namespace, "text", message.text);
      for (const call of message.calls ?? []) this.#addCall(namespace, call);
    } else if (message.synthetic && message.alreadyRan) {
      this.#fold.write([], "warning", alreadyRanWarning(message.alreadyRan));
    }
  }

  #addCall(namespace: Namespace, { id, name, args }: ToolCall): void {
    this.#fold.addCall(namespace, { kind: "tool", id, name, args });
  }

  #addResult(callId: string, result: ToolResult): void {
    const { outcome: before, result: earlier } = this.#fold.call(callId) ?? {};
    // A program that is started again after a crash runs its own tool again, and so gives a second result.
    const outcome = (earlier ? undefined : before) ?? outcomeOf(result);
    const shown = { text: result.text, is_error: result.isError ?? false };
    this.#fold.updateCall(callId, { result: shown, ...((outcome ?? before) && { outcome }) });
  }

  #addVerdict(callId: string, verdict: Verdict): void {
    const { outcome, by, at, reason } = verdict;
    const args = verdict.outcome === "approved" ? verdict.args : undefined;
    const call = this.#fold.call(callId);
    const edit = args && { args, original_args: call?.original_args ?? call?.args };
    const decided = by && at ? { by, at, reason } : undefined;
    this.#fold.updateCall(callId, { decision: outcome, decided, ...edit, ...(outcome !== "approved" && { outcome }) });
  }
}
