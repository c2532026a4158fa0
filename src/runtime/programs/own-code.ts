// A turn of a team's own code: what it is given, and what becomes of how it ends.
import type { Access } from "../../access/access.ts";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { EMPTY_REPLY } from "../../domain/events.ts";
import type { Message, ToolResult } from "../../domain/messages.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Program } from "../../domain/program.ts";
import type { Scope } from "../../domain/scope.ts";
import { closingResult, resultFact } from "../../domain/transcript.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Exit } from "../../sandboxes/protocol.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import { noteSnapshot, ownerOf, workspaceNoteOf } from "../../sandboxes/snapshots/note.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import type { Settings } from "../../settings/settings.ts";
import { completedEvent } from "../broker.ts";
import { Suspended } from "../run.ts";
import { diverged } from "./calls.ts";
import { failureOf } from "./exits.ts";
import type { ProcessPlan } from "./process.ts";
import type { Processes } from "./processes.ts";
import type { Serving } from "./serving.ts";

/** Only the two ends of a log are kept, but all of it passes through the engine. */
const MAX_LOG_CHARACTERS = 64_000_000;
const QUOTED_LOG_CHARACTERS = 4000;

const NO_RESULT: ToolResult = { text: "The program gave its model no result for this call." };

export interface OwnCodeParts {
  sandboxes: Pick<Sandboxes, "borrow">;
  processes: Processes;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "save" | "restore">;
  access: Pick<Access, "allows">;
  settings: Pick<Settings, "HARNESS_ENGINE_MAX_REPLY_CHARACTERS">;
}

/** What the turn's earlier runs have shown of the answer. */
function printedSoFar(messages: readonly Message[]): string {
  const last = messages.at(-1);
  return last?.role === "assistant" ? last.text : "";
}

function inputOf({ run, scope }: Serving): string {
  const all = run.transcript.messages(scope.namespace);
  const asked = all.findLastIndex(({ role }) => role === "user");
  const messages = all
    .slice(0, asked + 1)
    .flatMap(({ role, text }) => (role === "user" || (role === "assistant" && text) ? [{ role, content: text }] : []));
  const { subject, email, groups, profile } = scope.caller;
  return stringifyJson({
    message: all[asked]?.text,
    messages,
    context: (!scope.parent && run.plan.turn.context) || null,
    client_context: scope.clientContext ?? null,
    user: { id: subject, email: email ?? null, name: profile.name ?? null, groups },
  });
}

/** A subagent's fault fails only the call that delegated to it. */
function fault({ parent }: Scope, code: string, message: string): EngineError {
  return parent ? new EngineError(422, message, { code }) : new RunFailure(code, message);
}

export class OwnCode {
  constructor(private readonly parts: OwnCodeParts) {}

  /** Runs the program until it has exited, and gives what it printed. */
  async drive(serving: Serving, program: Program, placement: Placement): Promise<string> {
    const { run, scope, output } = serving;
    // Each program has a worker to itself, so that none can use another's wires.
    const { link, release } = await this.parts.sandboxes.borrow(placement, scope, ["program", ...scope.namespace]);
    let mayGoOn = !scope.parent;
    try {
      const { exit, process } = await this.parts.processes.run(link, serving, undefined, (isAgain) =>
        this.#prepare(link, serving, program, { isAgain, isIsolated: placement.isIsolated }),
      );
      await this.#requireSuccess(link, serving, exit);
      if (process.replay.writesAhead > 0) throw diverged("ended without a request that it had made before");
      const snapshot = scope.parent ? undefined : await this.#save(link, scope);
      // Nothing is awaited from here on, so the workspace and the answer are stored together or not at all.
      if (snapshot) noteSnapshot(scope, snapshot);
      process.model.warnOfMisnamedRules(serving);
      closeCalls(serving);
      output.finish();
      const answer = printedSoFar(run.transcript.messages(scope.namespace));
      if (!answer.trim()) scope.warn("The program printed nothing.", EMPTY_REPLY);
      return answer;
    } catch (error) {
      mayGoOn ||= error instanceof Suspended;
      throw error;
    } finally {
      output.close();
      release({ isDone: !mayGoOn });
    }
  }

  async #prepare(
    link: WorkerLink,
    serving: Serving,
    { command }: Program,
    { isAgain, isIsolated }: { isAgain: boolean; isIsolated: boolean },
  ): Promise<Omit<ProcessPlan, "by">> {
    const { run, scope, output } = serving;
    if (!isIsolated && isAgain) {
      const why = "Without bubblewrap its requests are not confined, so running it again could repeat them";
      throw fault(scope, "program_not_replayable", `The program was stopped during its turn. ${why}`);
    }
    if (!isIsolated) scope.warn("Bubblewrap is not installed, so this program's files and network are not confined.");
    if (isAgain) output.log("[The program is started again, and is answered from the turn's record.]\n");
    // A subagent has one task and no next turn, so it begins with an empty workspace and leaves none.
    const snapshot = scope.parent ? undefined : workspaceNoteOf(scope).id;
    await link.oneAtATime(() =>
      this.parts.workspaceSnapshots.restore(link, ownerOf(scope), "workspace", snapshot, scope),
    );
    output.record();
    const shown = printedSoFar(run.transcript.messages(scope.namespace)).length;
    const most = this.parts.settings.HARNESS_ENGINE_MAX_REPLY_CHARACTERS;
    const written = { output: 0, log: 0 };
    const tooMuch = (limit: string): EngineError =>
      fault(scope, "run_limit_exceeded", `The program ${limit} characters`);
    return {
      launch: { command, input: inputOf(serving) },
      canRestart: isIsolated,
      onOutput({ output }, text) {
        const fresh = text.slice(Math.max(shown - written.output, 0));
        written.output += text.length;
        if (written.output > most) throw tooMuch(`printed more than ${most}`);
        if (fresh) output.print(fresh);
      },
      onLog({ output }, text) {
        output.log(text);
        written.log += text.length;
        if (written.log > MAX_LOG_CHARACTERS) throw tooMuch(`logged more than ${MAX_LOG_CHARACTERS}`);
      },
    };
  }

  #save(link: WorkerLink, scope: Scope): Promise<string> {
    return link.oneAtATime(() => this.parts.workspaceSnapshots.save(link, ownerOf(scope), "workspace", scope));
  }

  async #requireSuccess(link: WorkerLink, { scope, output }: Serving, exit: Exit): Promise<void> {
    const failure = failureOf(exit, link.sandbox.commandLimits, output.logEnd(QUOTED_LOG_CHARACTERS));
    if (!failure) return;
    // A subagent's failure goes to its parent's model, which could repeat the log to anyone.
    const [mayEdit] = scope.parent ? [] : await this.parts.access.allows(scope.caller, "write", "agent", [scope.agent]);
    const log = mayEdit && output.logEnd(QUOTED_LOG_CHARACTERS);
    throw fault(scope, failure.code, `The program ${failure.cause}${log ? `. Its log ends:\n${log}` : ""}`);
  }
}

/** A program need not tell its model how a call went, as with one that only carries a typed answer. */
function closeCalls({ run, scope }: Serving): void {
  for (const open of run.transcript.openCalls(scope.namespace)) {
    const result = open.started ? NO_RESULT : closingResult(open);
    run.record([resultFact(open, result)], [completedEvent(open, result)]);
  }
}
