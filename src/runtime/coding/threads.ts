// Follows a coding harness's model calls. The main thread's text is the answer, and a subagent's calls are shown under
// the call that started it. Whenever a thread waits for the model, the workspace is saved, and only then are the results
// that it reports recorded: so a call that has a result has also left its changes in a snapshot.
import { once } from "node:events";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { Namespace, ToolCall } from "../../domain/messages.ts";
import { offsetOf } from "../../domain/thread.ts";
import type { Asker, CodingProgram } from "../../harnesses/coding/descriptor.ts";
import type { ModelExchange } from "../../models/relay/host.ts";
import type { Arrival, Following } from "../programs/follower.ts";
import type { ModelRecord } from "../programs/record.ts";
import type { Serving } from "../programs/serving.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { noteUnanswered, type Progress, type Unanswered, unansweredIn } from "./notes.ts";

const TOLD_ARGUMENT_CHARACTERS = 300;
/** How long a program that has been told to stop may take to hang up. */
const HANG_UP_MS = 5000;

/** A call as people are shown it. */
export interface Shown {
  callId: string;
  namespace: Namespace;
}

export interface ThreadParts {
  program: CodingProgram;
  sessionId: string;
  checkpoints: Checkpoints;
  /** Ends the program's work on its message. */
  cancel(): Promise<void>;
}

/** For one message to the program, and its work on that. */
export class Threads {
  /** The main thread's latest reply. */
  answer = "";
  /** Set while the main thread's latest model call has failed. */
  fault: { error: unknown } | undefined;
  /** The work was stopped, so that the program can be given a message that steers it. */
  isInterrupted = false;
  /** The main thread's latest call. */
  latestCall: Shown | undefined;
  /** By the provider's id. */
  readonly shown = new Map<string, Shown>();
  /** How much of what the program is about to say over the protocol has been shown, by an earlier process. */
  repeats = 0;

  /** The main thread's text is the last thing shown. A reply that follows, as after a subagent's work, is set apart. */
  #endsInText = false;
  readonly #messages: number;
  /** What the turn had shown before this message. */
  readonly #printed: string;
  /** By the provider's id. */
  readonly #unanswered = new Map<string, Unanswered>();
  /** What an earlier process left unanswered. It counts until a snapshot has the message that says so. */
  #inherited: Unanswered[];
  /** Calls that have started a subagent which has not been heard from. */
  readonly #delegations: (Shown & { task: string })[] = [];
  readonly #subagents = new Map<string, Namespace | undefined>();

  /** `message` is what the program is sent. `stored` answers its main thread's first request. */
  constructor(
    private readonly parts: ThreadParts,
    { run, scope }: Serving,
    private message: string | undefined,
    private stored: ModelRecord | undefined,
  ) {
    const messages = run.transcript.messages(scope.namespace);
    this.#messages = offsetOf(messages) + messages.findLastIndex(({ role }) => role === "user") + 1;
    this.#printed = messages.at(-1)?.text ?? "";
    this.#inherited = unansweredIn(scope);
  }

  get isMidCall(): boolean {
    return this.#unanswered.size > 0;
  }

  /** Whether the main thread has come as far as asking its model. */
  get hasAsked(): boolean {
    return this.message === undefined;
  }

  progress(serving: Serving): Progress {
    const records = this.stored?.id ?? serving.allRecords().length;
    const { run, scope, output } = serving;
    output.record();
    const messages = run.transcript.messages(scope.namespace);
    const answer = messages[this.#messages - offsetOf(messages)];
    const said = answer?.role === "assistant" ? answer.text.length : 0;
    return { messages: this.#messages, turnId: scope.turnId, records, said };
  }

  async follow(serving: Serving, exchange: ModelExchange, arrival: Arrival): Promise<Following | { error: unknown }> {
    const asker = this.#askerOf(exchange);
    const within = typeof asker === "object" ? this.#placeOf(asker.subagent, exchange) : undefined;
    const isMain = asker === "main";
    const giving: Following = { isMain, within, beforeGiving: (calls) => this.#give(serving, calls, isMain, within) };
    if (arrival.hasReply || (asker === "side" && exchange.results.length === 0)) return giving;

    const saved = this.#save(serving, exchange, arrival, isMain);
    if (!isMain) return { ...giving, saved };
    const { stored } = this;
    this.stored = undefined;
    this.repeats = stored && this.#printed.endsWith(stored.reply.text) ? stored.reply.text.length : 0;
    if (stored) return { ...giving, saved, stored };
    if (serving.scope.parent || serving.run.transcript.unheard.length === 0) {
      return { ...giving, saved, ...this.#listen(serving) };
    }
    await saved;
    return this.#interrupt(exchange);
  }

  #askerOf({ tools, headers = {} }: ModelExchange): Asker {
    const { program, sessionId } = this.parts;
    return tools.length === 0 ? "side" : (program.askerOf?.(headers, sessionId) ?? "main");
  }

  /** No request says which call started its subagent, but the first one quotes that call's task. */
  #placeOf(subagent: string, { identity }: ModelExchange): Namespace | undefined {
    if (!this.#subagents.has(subagent)) {
      const at = this.#delegations.findIndex(({ task }) => identity.includes(task));
      const [parent] = this.#delegations.splice(Math.max(at, 0), 1);
      this.#subagents.set(subagent, parent && [...parent.namespace, parent.callId]);
    }
    return this.#subagents.get(subagent);
  }

  #save(serving: Serving, { results }: ModelExchange, { recordResults }: Arrival, isMain: boolean): Promise<void> {
    const latest = isMain ? (this.message ?? results.at(-1)?.callId) : undefined;
    if (isMain) this.message = undefined;
    const saved = this.parts.checkpoints.save(serving, {
      progress: isMain ? this.progress(serving) : undefined,
      latest,
      alongside: () => {
        recordResults();
        for (const { callId } of results) this.#unanswered.delete(callId);
        if (isMain) this.#inherited = [];
        this.#noteUnanswered(serving);
      },
    });
    // It is awaited only once the model has replied.
    saved.catch(() => {});
    return saved;
  }

  #listen({ run, scope, output }: Serving): Pick<Following, "sink" | "onProduced"> {
    const prints = this.parts.program.askerOf !== undefined;
    let printed = 0;
    const print = (text: string): void => {
      if (!prints || !text) return;
      output.print(printed === 0 && this.#endsInText ? `\n\n${text}` : text);
      printed += text.length;
      this.#endsInText = true;
    };
    return {
      sink: {
        text: print,
        reasoning: (text) => run.writer.addDelta("reasoning.delta", scope.namespace, text),
      },
      onProduced: (produced) => {
        this.fault = "error" in produced ? produced : undefined;
        if ("error" in produced) return;
        this.answer = produced.value.text;
        // A provider may answer in one piece, and text that follows a call is held back with it.
        print(this.answer.slice(printed));
        if (produced.value.calls.length > 0) this.#endsInText = false;
        for (const call of produced.value.calls) {
          const words = this.parts.program.wordsOf?.(call);
          if (words) output.print(`${this.answer && "\n\n"}${words}\n\n`);
        }
      },
    };
  }

  async #interrupt({ signal }: ModelExchange): Promise<{ error: unknown }> {
    this.isInterrupted = true;
    await this.parts.cancel();
    if (!signal.aborted) await once(signal, "abort", { signal: AbortSignal.timeout(HANG_UP_MS) }).catch(() => {});
    return { error: new EngineError(400, "The user has sent another message") };
  }

  async #give(
    serving: Serving,
    calls: (ToolCall & { callId?: string })[],
    isMain: boolean,
    within: Namespace | undefined,
  ): Promise<void> {
    if (calls.length === 0) return;
    for (const { id, name, args, callId } of calls) {
      this.#unanswered.set(id, { name, args: stringifyJson(args).slice(0, TOLD_ARGUMENT_CHARACTERS).toWellFormed() });
      if (!callId) continue;
      const shown = { callId, namespace: within ?? serving.scope.namespace };
      this.shown.set(id, shown);
      if (isMain) this.latestCall = shown;
      if (!this.parts.program.delegatingTools?.includes(name)) continue;
      this.#delegations.push({ ...shown, task: JSON.stringify(String(args.prompt ?? args.message)).slice(1, -1) });
    }
    this.#noteUnanswered(serving);
    await serving.run.writer.flush();
  }

  #noteUnanswered({ scope }: Serving): void {
    noteUnanswered(scope, [...this.#inherited, ...this.#unanswered.values()]);
  }
}
