import { stringifyJson } from "../../common/exact-json.ts";
import { printsItsAnswer, REPLY_TRUNCATED, type RunEvent } from "../../domain/events.ts";
import { addUsage, type Usage } from "../../domain/model.ts";

/** What the top-level agent says in a run, for protocols that do not show subagents. */
export class Speech {
  readonly usage: Usage = {};
  /** The provider ended the last reply early. */
  isTruncated = false;
  /** The run's warnings. Undefined if it has none. */
  warnings: { message: string; code?: string }[] | undefined;
  #isPrinted = false;
  /** A client parses all the text of a typed answer, so it gets nothing but the checked value. */
  #isTyped = false;
  #hasSpoken = false;
  #startsParagraph = false;

  /** Takes each event, and gives the text that it adds. */
  read({ type, data }: RunEvent): string {
    if (type === "content.delta") return this.#isTyped || data.namespace.length > 0 ? "" : data.text;
    if (type === "run.started") {
      this.#isPrinted = printsItsAnswer(data);
      this.#isTyped = data.typed ?? false;
    } else if (type === "usage.updated") addUsage(this.usage, data.usage);
    else if (type === "tool.started") this.isTruncated = false;
    else if (type === "warning") {
      this.warnings = [...(this.warnings ?? []), { message: data.message, code: data.code }];
      if (data.code === REPLY_TRUNCATED) this.isTruncated = data.namespace.length === 0;
    }
    return type === "run.completed" && this.#isTyped ? stringifyJson(data.output) : "";
  }

  endsMessage({ type, data }: RunEvent): boolean {
    return type === "usage.updated" ? !this.#isPrinted && data.namespace.length === 0 : type === "interrupt.requested";
  }

  /** As `read`, for a protocol whose answer is one text. A blank line sets each message apart. */
  readJoined(event: RunEvent, text = this.read(event)): string {
    if (this.endsMessage(event)) this.#startsParagraph = this.#hasSpoken;
    if (!text) return "";
    const gap = this.#startsParagraph ? "\n\n" : "";
    this.#startsParagraph = false;
    this.#hasSpoken = true;
    return gap + text;
  }
}

export function reasoningOf({ type, data }: RunEvent): string {
  return type === "reasoning.delta" && data.namespace.length === 0 ? data.text : "";
}
