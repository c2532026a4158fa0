// Takes the commands of `execute` across the runs of a turn. A worker runs one at a time, and none runs twice.
import { setTimeout as sleep } from "node:timers/promises";
import type { ToolResult } from "../../domain/messages.ts";
import type { Scope } from "../../domain/scope.ts";
import type { CallContext } from "../../domain/tool.ts";
import { NEVER_STARTED } from "../../domain/transcript.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { CommandJob, CommandRunner } from "../../tools/shell/runner.ts";
import type { Given } from "../../tools/shell/sync.ts";
import { Suspended } from "../run.ts";
import { asText, readBody } from "./bodies.ts";
import { storedRequestTool } from "./http-request.ts";
import type { CallRecord } from "./record.ts";
import { type CommandParts, RunningCommand } from "./running-command.ts";
import { Serving, type ServingParts } from "./serving.ts";

/** The ids of the calls whose commands had not begun when the run paused, since another had the worker. */
const QUEUED_NOTE = "commands.queued";
const WORKER_CHECK_MS = 50;
const MAX_REQUESTS_TOLD = 20;
const TOLD_BODY_CHARACTERS = 2000;

const CUT_OFF =
  "The command was cut off: its sandbox ended while the turn was paused. It was not run again. Its output, and what " +
  "it changed in the workspace, are lost";

const queuedIn = (scope: Scope): string[] => (scope.notes.get(QUEUED_NOTE) as string[] | undefined) ?? [];

const withNotes = (result: ToolResult, notes: readonly string[]): ToolResult => ({
  ...result,
  text: [result.text, ...notes.map((note) => `[${note}]`)].join("\n"),
});

export class Commands implements CommandRunner {
  readonly #servings = new WeakMap<Scope, () => Serving>();
  /** By worker, the command that a pause has left in it. */
  readonly #waiting = new WeakMap<WorkerLink, { command: RunningCommand; given: Given }>();

  constructor(private readonly parts: CommandParts) {}

  /** Gives the commands of one agent in one run their way through its broker. */
  serve(parts: ServingParts): void {
    let serving: Serving | undefined;
    this.#servings.set(parts.scope, () => {
      serving ??= new Serving(parts);
      return serving;
    });
  }

  async run({ scope, callId, isResumed }: CallContext, link: WorkerLink, job: CommandJob): Promise<ToolResult> {
    const serving = (this.#servings.get(scope) as () => Serving)();
    if (queuedIn(scope).includes(callId)) {
      scope.notes.set(
        QUEUED_NOTE,
        queuedIn(scope).filter((id) => id !== callId),
      );
    } else if (isResumed && this.#waiting.get(link)?.command.callId !== callId) {
      const writes = await this.#closeWrites(serving, callId);
      const notes = await this.#describe(serving, writes, true);
      return withNotes({ text: `[${CUT_OFF}]`, isError: true, outcome: "unknown" }, notes);
    }
    for (;;) {
      const result = await link.oneAtATime(() => this.#attempt(serving, link, callId, job));
      if (result) return result;
      // Either the run is pausing for the other command, or it has resumed and is about to go on with that.
      try {
        serving.run.checkpoint();
      } catch (error) {
        if (error instanceof Suspended) scope.notes.set(QUEUED_NOTE, [...queuedIn(scope), callId]);
        throw error;
      }
      await sleep(WORKER_CHECK_MS, undefined, { signal: scope.signal });
    }
  }

  /** Undefined if another call's command waits in the worker. */
  async #attempt(serving: Serving, link: WorkerLink, callId: string, job: CommandJob): Promise<ToolResult | undefined> {
    const { run, scope } = serving;
    scope.signal.throwIfAborted();
    let current = this.#waiting.get(link);
    const holder = current?.command.callId;
    if (holder !== callId && run.transcript.openCalls().some(({ call }) => call.id === holder)) return undefined;
    this.#waiting.delete(link);
    if (!current || holder !== callId) {
      await current?.command.stop();
      const given = await job.before();
      scope.signal.throwIfAborted();
      current = { given, command: new RunningCommand(this.parts, link, serving, callId, job) };
    }
    const waiting = current;
    const execution = await current.command.attend(serving).catch((error: unknown) => {
      if (error instanceof Suspended) this.#waiting.set(link, waiting);
      throw error;
    });
    const writes = await this.#closeWrites(serving, callId);
    const result = await job.after(current.given, execution);
    // Clients such as git do not show why a request failed.
    const gated = writes.filter(({ request }) => request);
    const notes = await this.#describe(serving, gated, execution.exitCode !== 0);
    return withNotes(result, [...current.command.refusals, ...notes]);
  }

  /** Of the writes that a command has left open, an approved one is sent from the record, and the others never are. */
  async #closeWrites(serving: Serving, by: string): Promise<CallRecord[]> {
    const { run, scope } = serving;
    const writes = serving.records(by) as CallRecord[];
    for (const record of writes) {
      const open = run.transcript.openCalls(scope.namespace).find(({ call }) => call.id === record.callId);
      if (open?.verdict || open?.started) {
        await serving.settle([record.callId], false, [storedRequestTool(this.parts, serving, record)]);
      } else if (open) serving.close(open, NEVER_STARTED);
    }
    return writes.map((record) => serving.latest(record));
  }

  /** What became of each write, for the model. `withBodies` where the command may not have shown the answers. */
  async #describe(serving: Serving, writes: readonly CallRecord[], withBodies: boolean): Promise<string[]> {
    const notes = writes.length > MAX_REQUESTS_TOLD ? [`It made ${writes.length} writes. These are the last`] : [];
    for (const { callId, answer } of writes.slice(-MAX_REQUESTS_TOLD)) {
      const { call, result, started } = serving.call(callId);
      const bytes = answer && withBodies ? await readBody(this.parts.attachments, answer.body) : undefined;
      const body = bytes && asText(bytes)?.slice(0, TOLD_BODY_CHARACTERS).toWellFormed();
      const outcome = answer
        ? ` was sent. HTTP ${answer.status}`
        : `${started ? ":" : " was not sent."} ${result?.text}`;
      notes.push(`${call.args.method} ${call.args.url}${outcome}${body ? `: ${body}` : ""}`);
    }
    return notes;
  }
}
