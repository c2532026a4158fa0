// The AI SDK's UI message stream. A turn is one assistant message, which each of its runs adds to.
import type { UIMessageChunk } from "ai";
import type { RunEvent } from "../../domain/events.ts";
import { askedCalls, FORM_TOOL } from "../../domain/interrupt.ts";
import type { InterruptView } from "../../domain/views.ts";
import type { RunRecord } from "../../journal/records.ts";
import { approvalTerms } from "../pauses.ts";
import { partId } from "../replies.ts";
import { DONE, dataFrame, TEXT, textFrames } from "../streams/frames.ts";
import { reasoningOf, Speech } from "../streams/speech.ts";

/** The SDK sends approvals by itself only once every other call of their step has an output. */
const WAITING = "Waiting for an approval.";

const send = (...chunks: UIMessageChunk[]): string => chunks.map(dataFrame).join("");

/** What the client's message holds already. */
export interface Shown {
  /** The ids of its calls. */
  calls: Iterable<string>;
  /** Those of them that have no result of their own yet. */
  open: Iterable<string>;
  /** Confirms the answers that it has sent, so that it does not send them again. */
  receipts: UIMessageChunk[];
}

export class UiMessageEncoder {
  readonly #speech = new Speech();
  readonly #calls: Set<string>;
  readonly #open: Set<string>;
  /** The calls that were answered in an earlier run of this stream. `FORM_TOOL` stands for a form's. */
  readonly #answered = new Set<string>();
  #opening: string;
  #block: { kind: "text" | "reasoning"; id: string; frame(text: string): string } | undefined;
  #step: "none" | "open" | "ended" = "none";
  #blocks = 0;
  #runId = "";
  #isLast = true;

  constructor(record: RunRecord, shown: Shown = { calls: [], open: [], receipts: [] }) {
    this.#calls = new Set(shown.calls);
    this.#open = new Set(shown.open);
    this.#opening = send(
      { type: "start", messageId: partId("msg", record.turn_id ?? record.run_id) },
      ...shown.receipts,
    );
  }

  /** Comes before each run's events. Only the last run's pause is still open, and only its end is the message's. */
  beginRun({ run_id }: RunRecord, isLast: boolean): void {
    this.#runId = run_id;
    this.#isLast = isLast;
  }

  readonly encode = (event: RunEvent): string => {
    const { type, data } = event;
    const [text, reasoning] = [this.#speech.read(event), reasoningOf(event)];
    const said = text ? this.#write("text", text) : reasoning && this.#write("reasoning", reasoning);
    switch (type) {
      case "run.started": {
        const opening = this.#opening;
        this.#opening = "";
        return opening;
      }
      case "usage.updated":
        return this.#speech.endsMessage(event) ? this.#endMessage() : "";
      case "warning":
        return send({ type: "data-warning", data: { message: data.message, code: data.code }, transient: true });
      case "tool.started":
        // A pause gives these to the client, under other ids. A replay shows those that it has answered.
        if ((data.client || data.tool_name === FORM_TOOL) && !this.#replays(data.tool_call_id)) return "";
        return this.#showCall(data.tool_call_id, data.tool_name, data.arguments);
      case "tool.completed": {
        const { tool_call_id: toolCallId, result } = data;
        this.#open.delete(toolCallId);
        if (!this.#calls.has(toolCallId)) return "";
        if (data.is_error) return send({ type: "tool-output-error", toolCallId, errorText: result });
        return send({ type: "tool-output-available", toolCallId, output: result });
      }
      case "interrupt.requested":
        return this.#isLast ? this.#ask(data) : this.#notePast(data);
      case "run.paused":
        return this.#end({ type: "finish", finishReason: "tool-calls" });
      case "run.completed": {
        // A rejected call has no result among the events.
        const denied = [...this.#open].map((toolCallId) => send({ type: "tool-output-denied", toolCallId }));
        const finishReason = this.#speech.isTruncated ? "length" : "stop";
        return said + denied.join("") + this.#end({ type: "finish", finishReason });
      }
      case "run.cancelled":
        return this.#end({ type: "abort" });
      case "run.failed":
        return this.#end({ type: "error", errorText: data.message });
      default:
        return said;
    }
  };

  #replays(callId: string): boolean {
    return this.#answered.has(callId) || this.#answered.delete(FORM_TOOL);
  }

  #notePast(asked: InterruptView): string {
    if (asked.interrupt_type === "form_input") this.#answered.add(FORM_TOOL);
    for (const { tool_call_id } of askedCalls(asked)) this.#answered.add(tool_call_id);
    return "";
  }

  /** A step is a message of the model's and the calls in it. */
  #beginStep(): string {
    if (this.#step === "open") return "";
    const ending = this.#step === "ended" ? send({ type: "finish-step" }) : "";
    this.#step = "open";
    return ending + send({ type: "start-step" });
  }

  #endMessage(): string {
    const frames = this.#beginStep() + this.#close();
    this.#step = "ended";
    return frames;
  }

  #write(kind: "text" | "reasoning", text: string): string {
    if (this.#block?.kind === kind) return this.#block.frame(text);
    const id = String(this.#blocks++);
    const opening = this.#close() + this.#beginStep() + send({ type: `${kind}-start`, id });
    this.#block = { kind, id, frame: textFrames(send({ type: `${kind}-delta`, id, delta: TEXT })) };
    return opening + this.#block.frame(text);
  }

  #close(): string {
    const block = this.#block;
    this.#block = undefined;
    return block ? send({ type: `${block.kind}-end`, id: block.id }) : "";
  }

  /** `providerExecuted` keeps the SDK from running it, or waiting for the page to. */
  #showCall(toolCallId: string, toolName: string, input: unknown): string {
    this.#calls.add(toolCallId);
    this.#open.add(toolCallId);
    return this.#close() + send({ type: "tool-input-available", toolCallId, toolName, input, providerExecuted: true });
  }

  #ask(asked: InterruptView): string {
    const idOf = (prefix: string, index: number): string => partId(prefix, this.#runId, index);
    if (asked.interrupt_type === "form_input") {
      const input = { prompt: asked.prompt, fields: asked.fields };
      return send({ type: "tool-input-available", toolCallId: idOf("form", 0), toolName: FORM_TOOL, input });
    }
    const asking = askedCalls(asked).map(
      ({ tool_call_id: toolCallId, tool_name: toolName, tool_args: input }, index) => {
        if (asked.interrupt_type === "client_tools") {
          return send({ type: "tool-input-available", toolCallId: idOf("call", index), toolName, input });
        }
        const shown = this.#calls.has(toolCallId) ? "" : this.#showCall(toolCallId, toolName, input);
        this.#open.delete(toolCallId);
        return shown + send({ type: "tool-approval-request", approvalId: idOf("ask", index), toolCallId });
      },
    );
    const others = asked.interrupt_type === "tool_approval" ? [...this.#open] : [];
    const waiting = others.map((toolCallId) => send({ type: "tool-output-available", toolCallId, output: WAITING }));
    const terms = approvalTerms(asked);
    const told = terms ? send({ type: "data-approval", data: terms, transient: true }) : "";
    return [told, ...asking, ...waiting].join("");
  }

  #end(last: UIMessageChunk): string {
    if (!this.#isLast) return this.#close();
    return this.#close() + (this.#step === "none" ? "" : send({ type: "finish-step" })) + send(last) + DONE;
  }
}
