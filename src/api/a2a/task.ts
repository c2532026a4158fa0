// A turn as a task of A2A's, whole or as updates. What each of its runs says is one artifact.
import { isTerminal, type RunEvent } from "../../domain/events.ts";
import type { InterruptView } from "../../domain/views.ts";
import type { RunRecord } from "../../journal/records.ts";
import { describePause, formSchema } from "../pauses.ts";
import { dataFrame, TEXT, textFrames } from "../streams/frames.ts";
import { Speech } from "../streams/speech.ts";

export const STATES = {
  running: "TASK_STATE_WORKING",
  paused: "TASK_STATE_INPUT_REQUIRED",
  completed: "TASK_STATE_COMPLETED",
  failed: "TASK_STATE_FAILED",
  cancelled: "TASK_STATE_CANCELED",
} as const;

type State = keyof typeof STATES;
type Part = { text: string } | { data: unknown; mediaType: string };

const dataPart = (data: unknown): Part => ({ data, mediaType: "application/json" });

function question(asked: InterruptView): Part[] {
  if (asked.interrupt_type !== "form_input") {
    const how = asked.interrupt_type === "tool_approval" ? ' Answer "approve", or say why not.' : "";
    return [{ text: describePause(asked) + how }, dataPart(asked)];
  }
  return [{ text: String(asked.prompt) }, dataPart({ ...asked, values_schema: formSchema(asked.fields) })];
}

export class Task {
  state: State = "running";
  readonly #ids: { taskId: string; contextId: string };
  readonly #artifacts = new Map<string, Part>();
  #speech = new Speech();
  #runId = "";
  #told: Part[] | undefined;
  #changedAt: number;
  /** Set while it is streamed. */
  #frame: ((result: object) => string) | undefined;
  #appending: ((text: string) => string) | undefined;

  constructor(record: RunRecord) {
    this.#ids = { taskId: record.turn_id ?? record.run_id, contextId: record.conversation_id };
    this.#changedAt = Number(record.created_at);
  }

  /** Comes before each run's events. */
  beginRun({ run_id, created_at }: RunRecord): string {
    this.#runId = run_id;
    this.#speech = new Speech();
    this.#appending = undefined;
    return this.set("running", Number(created_at));
  }

  /** From now on `add` gives frames. Gives the first, which is the task as it stands. */
  beginStream(id: unknown): string {
    this.#frame = (result) => dataFrame({ jsonrpc: "2.0", id, result });
    return this.#frame({ task: this.whole() });
  }

  readonly add = (event: RunEvent): string => {
    const { type, data, at } = event;
    if (type === "run.completed" && data.output !== undefined) {
      this.#artifacts.set(this.#runId, dataPart(data.output));
      return this.#artifactFrame(dataPart(data.output), { lastChunk: true }) + this.set("completed", at);
    }
    const text = this.#speech.readJoined(event);
    if (text) return this.#write(text);
    if (type === "tool.started") return this.set("running", at, [{ text: `Calling ${data.tool_name}` }]);
    if (type === "interrupt.requested") return this.set("paused", at, question(data));
    if (type === "run.failed") return this.set("failed", at, [{ text: data.message }, dataPart({ code: data.code })]);
    return isTerminal(event) && type !== "run.paused"
      ? this.set(type === "run.completed" ? "completed" : "cancelled", at)
      : "";
  };

  set(state: State, at: number, told?: Part[]): string {
    [this.state, this.#changedAt, this.#told] = [state, at, told];
    return this.#frame?.({ statusUpdate: { ...this.#ids, status: this.#status() } }) ?? "";
  }

  whole(withArtifacts = true): object {
    const artifacts = [...this.#artifacts].map(([artifactId, part]) => ({ artifactId, parts: [part] }));
    const { taskId: id, contextId } = this.#ids;
    return { id, contextId, status: this.#status(), artifacts: withArtifacts ? artifacts : undefined };
  }

  #status(): object {
    const [parts, at] = [this.#told, this.#changedAt];
    const message = parts && {
      ...this.#ids,
      messageId: `${this.#runId}-${this.state}-${at}`,
      role: "ROLE_AGENT",
      parts,
    };
    return { state: STATES[this.state], message, timestamp: new Date(at).toISOString() };
  }

  #artifactFrame(part: Part, more?: object): string {
    const artifact = { artifactId: this.#runId, parts: [part] };
    return this.#frame?.({ artifactUpdate: { ...this.#ids, artifact, ...more } }) ?? "";
  }

  #write(text: string): string {
    const part = this.#artifacts.get(this.#runId);
    if (!part || !("text" in part)) {
      this.#artifacts.set(this.#runId, { text });
      return this.#artifactFrame({ text });
    }
    part.text += text;
    if (!this.#frame) return "";
    this.#appending ??= textFrames(this.#artifactFrame({ text: TEXT }, { append: true }));
    return this.#appending(text);
  }
}
