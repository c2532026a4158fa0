// A run as a response of OpenAI's Responses API, whole or as events. A pause ends a response, as it ends a run.
import { z } from "zod";
import { stringifyJson } from "../../../common/exact-json.ts";
import type { RunEvent } from "../../../domain/events.ts";
import { askedCalls } from "../../../domain/interrupt.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import type { InterruptView } from "../../../domain/views.ts";
import type { RunRecord } from "../../../journal/records.ts";
import { replies } from "../../../models/relay/responses/replies.ts";
import type { Pause } from "../../../services/runs/client-turns.ts";
import { approvalTerms, pauseNotice } from "../../pauses.ts";
import { partId } from "../../replies.ts";
import { frame } from "../../streams/frames.ts";
import { reasoningOf, Speech } from "../../streams/speech.ts";
import { warningsSchema } from "../chat-completion.ts";

export const responseSchema = z
  .looseObject({
    id: z.string(),
    object: z.literal("response"),
    created_at: z.number(),
    model: z.string().describe("The agent's id."),
    status: z.enum(["in_progress", "completed", "incomplete", "failed", "cancelled"]),
    output: z.array(z.looseObject({ type: z.string(), id: z.string() })),
    error: z.object({ code: z.string(), message: z.string() }).nullable(),
    warnings: warningsSchema,
  })
  .meta({ id: "OpenAiResponse" });

type Whole = z.output<typeof responseSchema>;
type Item = Whole["output"][number];

/** How text and reasoning differ. */
const KINDS = {
  text: {
    prefix: "msg",
    names: { part: "response.content_part", text: "response.output_text" },
    within: { content_index: 0, logprobs: [] },
    part: (text: string) => ({ type: "output_text", text, annotations: [], logprobs: [] }),
    item: (content: object[], status: string) => ({ type: "message", role: "assistant", status, content }),
  },
  reasoning: {
    prefix: "rs",
    names: { part: "response.reasoning_summary_part", text: "response.reasoning_summary_text" },
    within: { summary_index: 0 },
    part: (text: string) => ({ type: "summary_text", text }),
    item: (summary: object[]) => ({ type: "reasoning", summary }),
  },
};

type Kind = (typeof KINDS)[keyof typeof KINDS];

/** The item that is being written. */
interface OpenItem {
  kind: Kind;
  text: string;
  place: { item_id: string; output_index: number };
  /** A delta's frame, up to its text. */
  head: string;
}

export interface ResponseOptions {
  origin: string;
  /** The response repeats some of its fields. */
  request: JsonObject;
  /** What the run before this one paused on. */
  before: Pause | undefined;
  /** Events up to this number are left out. Without it, no events are written. */
  streamAfter?: number;
}

export class RunResponse {
  /** All the text of its messages. */
  text = "";
  readonly #speech = new Speech();
  readonly #output: Item[] = [];
  readonly #calls = new Map<string, { name: string; arguments: string; approval_request_id: string | null }>();
  #open: OpenItem | undefined;
  #ending: Partial<Whole> = { status: "in_progress" };
  #sequence = -1;

  constructor(
    private readonly record: RunRecord,
    private readonly options: ResponseOptions,
  ) {}

  /** Takes an event, and gives its frames. The same events give the same frames, so a stream can be resumed. */
  readonly add = (event: RunEvent): string => {
    const { type, data } = event;
    const [text, reasoning] = [this.#speech.read(event), reasoningOf(event)];
    const said = text ? this.#write(KINDS.text, text) : reasoning && this.#write(KINDS.reasoning, reasoning);
    switch (type) {
      case "run.started":
        return this.#tell("response.created") + this.#tell("response.in_progress");
      case "usage.updated":
        return this.#speech.endsMessage(event) ? this.#close() : "";
      case "tool.started":
        this.#noteCall(data);
        return "";
      case "tool.completed":
        return this.#showCall(data);
      case "interrupt.requested":
        return this.#close() + this.#ask(data);
      case "run.paused":
      case "run.completed": {
        const cutShort = { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } } as const;
        return said + this.#end(this.#speech.isTruncated ? cutShort : { status: "completed" });
      }
      case "run.cancelled":
        return this.#end({ status: "cancelled" });
      case "run.failed":
        return this.#end({ status: "failed", error: data });
      default:
        return said;
    }
  };

  whole(): Whole {
    const { run_id, created_at, agent_id } = this.record;
    const { request } = this.options;
    const open = this.#open;
    const known = {
      id: partId("resp", run_id),
      created_at: Math.floor(created_at.getTime() / 1000),
      model: agent_id,
      background: request.background ?? false,
      output: open ? [...this.#output, itemOf(open, "in_progress")] : this.#output,
      warnings: this.#speech.warnings,
      ...this.#ending,
    };
    const { usage } = this.#speech;
    return replies.envelope(
      known,
      this.#ending.status === "in_progress" ? {} : { input_tokens: 0, ...usage },
      request,
    ) as Whole;
  }

  /** Numbers the next event, and says whether it is to be sent. */
  #isDue(): boolean {
    return ++this.#sequence > (this.options.streamAfter ?? Infinity);
  }

  #frame(type: string, fields: object): string {
    if (!this.#isDue()) return "";
    return frame(0, type, { type, sequence_number: this.#sequence, ...fields });
  }

  #tell(type: string): string {
    return this.#frame(type, { response: this.whole() });
  }

  #nextId(prefix: string): string {
    return partId(prefix, this.record.run_id, this.#output.length);
  }

  #write(kind: Kind, text: string): string {
    const opening = this.#open?.kind === kind ? "" : this.#close() + this.#begin(kind);
    const open = this.#open as OpenItem;
    open.text += text;
    if (!this.#isDue()) return opening;
    return `${opening}${open.head}${JSON.stringify(text)},"sequence_number":${this.#sequence}}\n\n`;
  }

  #begin(kind: Kind): string {
    const place = { item_id: this.#nextId(kind.prefix), output_index: this.#output.length, ...kind.within };
    const type = `${kind.names.text}.delta`;
    const head = `event: ${type}\ndata: ${JSON.stringify({ type, ...place }).slice(0, -1)},"delta":`;
    this.#open = { kind, text: "", place, head };
    const item = { id: place.item_id, ...kind.item([], "in_progress") };
    return (
      this.#frame("response.output_item.added", { output_index: place.output_index, item }) +
      this.#frame(`${kind.names.part}.added`, { ...place, part: kind.part("") })
    );
  }

  #close(status = "completed"): string {
    const open = this.#open;
    if (!open) return "";
    const { kind, text, place } = open;
    const item = itemOf(open, status);
    this.#open = undefined;
    this.#output.push(item);
    if (kind === KINDS.text) this.text += text;
    return (
      this.#frame(`${kind.names.text}.done`, { ...place, text }) +
      this.#frame(`${kind.names.part}.done`, { ...place, part: kind.part(text) }) +
      this.#frame("response.output_item.done", { output_index: place.output_index, item })
    );
  }

  /** Adds an item that is complete. Some clients read a function call's arguments only from their own events. */
  #append(item: Item): string {
    const output_index = this.#output.push(item) - 1;
    const added = (shown: Item): string => this.#frame("response.output_item.added", { output_index, item: shown });
    const place = { item_id: item.id, output_index };
    const opening =
      item.type === "function_call"
        ? added({ ...item, arguments: "", status: "in_progress" }) +
          this.#frame("response.function_call_arguments.delta", { ...place, delta: item.arguments }) +
          this.#frame("response.function_call_arguments.done", { ...place, name: item.name, arguments: item.arguments })
        : added(item);
    return opening + this.#frame("response.output_item.done", { output_index, item });
  }

  /** The agent's own calls are shown, and those of a subagent that the client was asked to approve. */
  #noteCall(call: Extract<RunEvent, { type: "tool.started" }>["data"]): void {
    const { runId = "", asked } = this.options.before ?? {};
    const index = asked ? askedCalls(asked).findIndex(({ tool_call_id }) => tool_call_id === call.tool_call_id) : -1;
    if (call.client || (index < 0 && call.namespace.length > 0)) return;
    const approval_request_id = index < 0 ? null : partId("mcpr", runId, index);
    const shown = { name: call.tool_name, arguments: stringifyJson(call.arguments), approval_request_id };
    this.#calls.set(call.tool_call_id, shown);
  }

  #showCall({ tool_call_id, result, is_error }: Extract<RunEvent, { type: "tool.completed" }>["data"]): string {
    const call = this.#calls.get(tool_call_id);
    if (!call) return "";
    const closing = this.#close();
    const outcome = is_error
      ? { status: "failed", output: null, error: result }
      : { status: "completed", output: result, error: null };
    const item = { type: "mcp_call", id: this.#nextId("mcp"), server_label: this.record.agent_id, ...call, ...outcome };
    return closing + this.#append(item);
  }

  #ask(asked: InterruptView): string {
    const { run_id, agent_id } = this.record;
    if (asked.interrupt_type === "form_input") {
      return this.#write(KINDS.text, pauseNotice(asked, this.record, this.options.origin));
    }
    const items = askedCalls(asked).map(({ tool_name: name, tool_args }, index): Item => {
      const call = { name, arguments: stringifyJson(tool_args) };
      const id = (prefix: string): string => partId(prefix, run_id, index);
      return asked.interrupt_type === "tool_approval"
        ? { type: "mcp_approval_request", id: id("mcpr"), server_label: agent_id, ...call, ...approvalTerms(asked) }
        : { type: "function_call", id: id("fc"), call_id: id("call"), status: "completed", ...call };
    });
    return items.map((item) => this.#append(item)).join("");
  }

  /** The API has no event for a cancelled response. */
  #end(ending: Partial<Whole>): string {
    const closing = this.#close(ending.status === "completed" ? "completed" : "incomplete");
    this.#ending = ending;
    return closing + this.#tell(`response.${ending.status === "cancelled" ? "incomplete" : ending.status}`);
  }
}

function itemOf({ kind, text, place }: OpenItem, status: string): Item {
  return { id: place.item_id, ...kind.item([kind.part(text)], status) };
}
