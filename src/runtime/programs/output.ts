// What a program prints and logs during one run, on its way to clients and to the journal.
import { said } from "../../domain/facts.ts";
import { incarnationOf } from "../../domain/incarnation.ts";
import type { Scope } from "../../domain/scope.ts";
import type { Run } from "../run.ts";

/** Of a longer log, this much of the start and of the end is kept. */
const LOG_END_CHARACTERS = 64 * 1024;
/** Output is recorded in pieces, since a fact for each token would be many times its size. */
const RECORD_AFTER_MS = 250;

export class Output {
  #printed = "";
  /** Of the start of the log, what is not recorded yet. */
  #logStart = "";
  #logEnd = "";
  #logged = 0;
  #timer: NodeJS.Timeout | undefined;
  readonly #unlisten: () => void;

  constructor(
    private readonly run: Run,
    private readonly scope: Scope,
  ) {
    this.#unlisten = run.beforeStop(() => this.close());
  }

  /** The last of the log. */
  logEnd(characters: number): string {
    return this.#logEnd.slice(-characters).toWellFormed().trim();
  }

  print(text: string): void {
    this.run.signal.throwIfAborted();
    this.#printed += text;
    this.run.writer.addDelta("content.delta", this.scope.namespace, text);
    this.#recordSoon();
  }

  log(text: string): void {
    this.run.signal.throwIfAborted();
    this.#logStart += text.slice(0, Math.max(LOG_END_CHARACTERS - this.#logged, 0));
    this.#logged += text.length;
    this.#logEnd = (this.#logEnd + text).slice(-LOG_END_CHARACTERS);
    this.#recordSoon();
  }

  record(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#printed) this.#recordPrinted(true);
    this.#recordLog(this.#logStart);
    this.#logStart = "";
  }

  /** Records the rest of the answer, as its end. */
  finish(): void {
    this.#recordPrinted(undefined);
  }

  /** Records whatever is left, once. */
  close(): void {
    this.#unlisten();
    if (this.run.stopped) return;
    this.record();
    const beyondStart = this.#logged - LOG_END_CHARACTERS;
    const omitted = beyondStart - LOG_END_CHARACTERS;
    if (omitted > 0) this.#recordLog(`\n[${omitted} characters are left out.]\n`);
    if (beyondStart > 0) this.#recordLog(this.#logEnd.slice(-beyondStart));
    this.#logged = 0;
  }

  #recordSoon(): void {
    this.#timer ??= setTimeout(() => this.record(), RECORD_AFTER_MS);
  }

  #recordPrinted(cutShort: true | undefined): void {
    this.run.record([said(this.scope.namespace, { role: "assistant", text: this.#printed, printed: true, cutShort })]);
    this.#printed = "";
  }

  #recordLog(text: string): void {
    const { agent } = this.scope;
    if (text) this.run.record([{ kind: "logged", agentId: agent._id, incarnation: incarnationOf(agent), text }]);
  }
}
