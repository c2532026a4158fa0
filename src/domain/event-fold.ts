// The one fold of a run's events. History, the timeline, invoke, the typed client and the console all read from it.
// It also runs in browsers, so it imports nothing that needs Node.js.

import { stringifyJson } from "../common/exact-json.ts";
import { type NewEvent, OUTPUT_MISMATCH, printsItsAnswer } from "./events.ts";
import type { Namespace } from "./messages.ts";
import type { ModelChoice } from "./model.ts";
import type { InterruptView, Part, TextPart, Timeline, ToolDetail, ToolPart, ToolSpan, TurnView } from "./views.ts";

/** Where a call's part is, and the call whose subagent made it. */
interface Place {
  list: Part[];
  index: number;
  parent: string | undefined;
}

export interface FoldedOutcome {
  status: TurnView["status"];
  interrupt?: InterruptView;
  error?: TurnView["error"];
  output?: unknown;
}

/** Where the agent's next part goes. Steering that the model has not read yet stays at the end. */
function nextPlace(list: readonly Part[]): number {
  return list.findLastIndex((part) => part.kind !== "steering" || part.read) + 1;
}

/**
 * A part that changes is replaced by a new object, and so are the calls that contain it. The others keep their
 * identity, so a page redraws only what changed. Lists are changed in place: an event costs the same in a long turn.
 */
export class EventFold {
  readonly parts: Part[];
  readonly steps: Timeline["steps"] = [];
  outcome: FoldedOutcome = { status: "running" };
  /** The model that last answered at the top level. */
  model: ModelChoice | undefined;
  readonly #places = new Map<string, Place>();
  readonly #spans = new Map<string, ToolSpan>();
  #isPrinted = false;
  /** The warning that the answer before it did not fit its schema. */
  #mismatch: Part | undefined;

  /** Carries on from `earlier`, which it does not change. */
  constructor(earlier: readonly Part[] = []) {
    this.parts = this.#copy(earlier, undefined);
  }

  /** `elapsed` is the run's age at this event, in milliseconds. Only `steps` needs it. */
  add({ type, data }: NewEvent, elapsed = 0): void {
    if (type === "content.delta") this.write(data.namespace, "text", data.text);
    else if (type === "reasoning.delta") this.write(data.namespace, "reasoning", data.text);
    else if (type === "warning") {
      this.write(data.namespace, "warning", data.message);
      if (data.code === OUTPUT_MISMATCH && data.namespace.length === 0)
        this.#mismatch = this.parts[nextPlace(this.parts) - 1];
    } else if (type === "setup.started") this.write(data.namespace, "setup", "Setting the program up.\n");
    else if (type === "setup.output") this.write(data.namespace, "setup", data.text);
    else if (type === "setup.ended") this.write(data.namespace, "setup", data.succeeded ? "Done.\n" : "Failed.\n");
    else if (type === "usage.updated") {
      this.steps.push({ kind: "model", ...data, start_ms: Math.max(elapsed - data.duration_ms, 0) });
      if (data.namespace.length === 0) this.model = data.model;
    } else if (type === "request.completed") {
      this.steps.push({ kind: "request", ...data, start_ms: Math.max(elapsed - data.duration_ms, 0) });
    } else if (type === "run.started") this.#isPrinted = printsItsAnswer(data);
    else if (type === "tool.started") {
      const call = { kind: "tool", id: data.tool_call_id, name: data.tool_name, args: data.arguments } as const;
      const span: ToolSpan = { ...call, namespace: data.namespace, start_ms: elapsed, duration_ms: null };
      this.steps.push(span);
      this.#spans.set(call.id, span);
      this.addCall(data.namespace, call);
    } else if (type === "tool.detailed") this.addDetail(data.tool_call_id, data.detail);
    else if (type === "tool.completed") {
      const { outcome } = data;
      const end = { result: { text: data.result, is_error: data.is_error }, ...(outcome && { outcome }) };
      const span = this.#spans.get(data.tool_call_id);
      if (span) Object.assign(span, end, { duration_ms: elapsed - span.start_ms });
      this.updateCall(data.tool_call_id, end);
    } else if (type === "model.retrying") {
      const { namespace, message, ...retry } = data;
      this.#showRetry(namespace, { kind: "retry", text: message, ...retry });
    } else if (type === "steering.received") this.parts.push({ kind: "steering", ...data, read: false });
    else if (type === "steering.read") this.#markRead();
    else if (type === "interrupt.requested") this.outcome = { status: "paused", interrupt: data };
    else if (type === "run.failed") this.outcome = { status: "failed", error: data };
    else if (type === "run.completed") this.outcome = { status: "completed", ...data };
    else if (type === "run.cancelled") this.outcome = { status: "cancelled" };
  }

  /** Text and reasoning join the part before them if that is of their kind. Each warning stands alone. */
  write(namespace: Namespace, kind: TextPart["kind"], text: string): void {
    const list = text && this.#listOf(namespace.at(-1));
    if (!list) return;
    const place = nextPlace(list);
    const last = list[place - 1];
    if (last?.kind === kind && kind !== "warning") list[place - 1] = { kind, text: last.text + text };
    else list.splice(place, 0, { kind, text });
  }

  /** A call that is already shown is left as it is: a resumed run announces its calls again. */
  addCall(namespace: Namespace, call: ToolPart): void {
    const parent = namespace.at(-1);
    const list = !this.#places.has(call.id) && this.#listOf(parent);
    if (!list) return;
    const index = nextPlace(list);
    list.splice(index, 0, call);
    this.#places.set(call.id, { list, index, parent });
  }

  /** The answer follows the last tool call, steering that was read, or answer that did not fit. A program's is all that it printed. */
  splitAnswer(parts: readonly Part[] = this.parts): { earlier: string; answer: string } {
    if (this.#isPrinted) return { earlier: "", answer: textOf(this.parts) };
    const isBreak = (part: Part): boolean =>
      part.kind === "tool" || (part.kind === "steering" && part.read) || part === this.#mismatch;
    const start = parts.findLastIndex(isBreak) + 1;
    return { earlier: textOf(parts.slice(0, start)), answer: textOf(parts.slice(start)) };
  }

  /** A typed answer is given as JSON. */
  answerText(): string {
    const { output } = this.outcome;
    return output === undefined ? this.splitAnswer().answer : stringifyJson(output);
  }

  call(id: string): ToolPart | undefined {
    const place = this.#places.get(id);
    return place?.list[place.index] as ToolPart | undefined;
  }

  updateCall(id: string, changes: Partial<ToolPart>): void {
    const place = this.#places.get(id);
    if (!place) return;
    place.list[place.index] = { ...(place.list[place.index] as ToolPart), ...changes };
    if (place.parent !== undefined) this.updateCall(place.parent, {});
  }

  addDetail(callId: string, detail: ToolDetail): void {
    const details = [...(this.call(callId)?.details ?? [])];
    const at = details.findIndex(({ id }) => id === detail.id);
    details[at < 0 ? details.length : at] = detail;
    this.updateCall(callId, { details });
  }

  /** A retry takes the place of the one just before it. */
  #showRetry(namespace: Namespace, retry: Part): void {
    const list = this.#listOf(namespace.at(-1));
    if (!list) return;
    const place = nextPlace(list);
    if (list[place - 1]?.kind === "retry") list[place - 1] = retry;
    else list.splice(place, 0, retry);
  }

  #markRead(): void {
    for (const [index, part] of this.parts.entries()) {
      if (part.kind === "steering" && !part.read) this.parts[index] = { ...part, read: true };
    }
  }

  /** The list that is about to change. Undefined for a subagent whose call was made before the events that were seen. */
  #listOf(callId: string | undefined): Part[] | undefined {
    if (callId === undefined) return this.parts;
    this.updateCall(callId, { parts: this.call(callId)?.parts ?? [] });
    return this.call(callId)?.parts;
  }

  #copy(parts: readonly Part[], parent: string | undefined): Part[] {
    const list = [...parts];
    for (const [index, part] of parts.entries()) {
      if (part.kind !== "tool") continue;
      if (part.parts) list[index] = { ...part, parts: this.#copy(part.parts, part.id) };
      this.#places.set(part.id, { list, index, parent });
    }
    return list;
  }
}

export const textOf = (parts: readonly Part[]): string =>
  parts.map((part) => (part.kind === "text" ? part.text : "")).join("");

/** Each part, followed by those of the subagent that it ran. */
export function withSubagents(parts: readonly Part[]): Part[] {
  return parts.flatMap((part) => (part.kind === "tool" ? [part, ...withSubagents(part.parts ?? [])] : [part]));
}
