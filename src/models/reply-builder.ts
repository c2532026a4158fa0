import { randomUUID } from "node:crypto";
import { isJsonObject, parseJson } from "../common/exact-json.ts";
import { jsonShapeFault } from "../common/json-shape.ts";
import type { AssistantMessage, JsonObject, ToolCall } from "../domain/messages.ts";
import type { DeltaSink, ModelChoice, ModelReply, ModelRequest, Usage } from "../domain/model.ts";
import { ProviderError } from "./provider-error.ts";
import { wireToolName } from "./wire-names.ts";

/** A tool call whose arguments are still arriving. */
export interface OpenCall {
  id: string;
  name: string;
  json: string;
  /** Among the calls of its reply. */
  position: number;
}

/** `truncated` is at the output limit or by a content filter. `window_full` is at the end of the context window. */
type Ending = "complete" | "truncated" | "window_full";

export function parseArguments(json: string): JsonObject | undefined {
  if (jsonShapeFault(json)) return undefined;
  try {
    // Some servers write `null` for a call without arguments.
    const value = parseJson(json) ?? {};
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Gathers one reply from a provider's stream, and passes its deltas on. */
export class ReplyBuilder {
  usage: Usage = {};
  /** Reasoning in the provider's own form, to be sent back with this message. */
  readonly signedBlocks: unknown[] = [];
  /** When output last arrived, by `performance.now()`. */
  grewAt = performance.now();
  readonly #calls: OpenCall[] = [];
  #text = "";
  #characters = 0;
  #ending: Ending | undefined;

  constructor(
    private readonly request: Pick<ModelRequest, "model" | "tools" | "onOutput">,
    private readonly sink: DeltaSink,
    private readonly maxCharacters: number,
  ) {}

  get isEmpty(): boolean {
    return this.#characters === 0;
  }

  get model(): ModelChoice {
    return this.request.model;
  }

  get textLength(): number {
    return this.#text.length;
  }

  text(delta: string): void {
    if (!delta) return;
    this.count(delta);
    this.#text += delta;
    this.sink.text(delta);
  }

  reasoning(delta: string): void {
    if (!delta) return;
    this.count(delta);
    this.sink.reasoning(delta);
  }

  openCall(id: string | null | undefined, name: string): OpenCall {
    const call = { id: id || `call_${randomUUID().replaceAll("-", "")}`, name, json: "", position: this.#calls.length };
    this.count(call.id + name);
    this.#calls.push(call);
    return call;
  }

  callArguments(call: OpenCall, delta: string): void {
    this.count(delta);
    call.json += delta;
  }

  /** Charges output that is kept against the limit on a reply's size. */
  count(output: string): void {
    if (typeof output !== "string") throw new ProviderError("unreadable", "The provider sent output that is not text");
    if (output) this.grewAt = performance.now();
    this.#characters += output.length;
    this.request.onOutput?.(Buffer.byteLength(output));
    if (this.#characters > this.maxCharacters) {
      throw new ProviderError("reply_too_long", "The reply is longer than HARNESS_ENGINE_MAX_REPLY_CHARACTERS");
    }
  }

  /** The provider said that the reply is over. The first word on how it ended counts. */
  finish(ending: Ending): void {
    this.#ending ??= ending;
  }

  build(): ModelReply {
    if (!this.#ending) throw new ProviderError("no_answer", "The stream ended before the reply did").taken();
    // With no text sent, the call can be made again on a shorter history.
    if (this.#ending === "window_full" && !this.#text) {
      throw new ProviderError("context_overflow", "The context window filled up before the model had answered").taken();
    }
    const { model } = this;
    const message: AssistantMessage = { role: "assistant", text: this.#text };
    if (this.#calls.length > 0) message.calls = this.#calls.map((call) => this.#closeCall(call));
    if (this.signedBlocks.length > 0) message.reasoning = { provider: model.provider, blocks: this.signedBlocks };
    const reply: ModelReply = { message, usage: this.usage, model };
    if (this.#ending !== "complete") reply.truncated = true;
    return reply;
  }

  #closeCall({ id, name: wireName, json }: OpenCall): ToolCall {
    const name = this.request.tools.find((tool) => wireToolName(tool.name) === wireName)?.name ?? wireName;
    // Providers send nothing for a call without arguments, but so does a reply that was cut off just there.
    const whole = json.trim() || (this.#ending === "complete" ? "{}" : "{");
    const args = parseArguments(whole);
    return args ? { id, name, args } : { id, name, args: {}, malformedArgs: whole };
  }
}
