// A turn of a team's own code: what it is given, and what becomes of how it ends.

import type { Access } from "../../access/access.ts";
import type { Attachments } from "../../attachments/attachments.ts";
import type { EngineError } from "../../common/errors.ts";
import { EMPTY_REPLY } from "../../domain/events.ts";
import type { Message } from "../../domain/messages.ts";
import type { Program } from "../../domain/program.ts";
import type { Scope } from "../../domain/scope.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import { renamedSchema } from "../../sandboxes/programs/protocol.ts";
import type { Exit } from "../../sandboxes/protocol.ts";
import { noteSnapshot, ownerOf, workspaceNoteOf } from "../../sandboxes/snapshots/note.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import type { Settings } from "../../settings/settings.ts";
import { Suspended } from "../run.ts";
import { fault } from "../scope-fault.ts";
import { diverged } from "./calls.ts";
import { layOutCaseFiles } from "./case-files.ts";
import { failureOf } from "./exits.ts";
import { MAX_LOG_CHARACTERS, NOT_REPLAYABLE, QUOTED_LOG_CHARACTERS, withLog } from "./faults.ts";
import type { Images } from "./images.ts";
import { inputOf } from "./input.ts";
import type { ProcessPlan } from "./process.ts";
import type { Processes } from "./processes.ts";
import type { Serving } from "./serving.ts";

export interface OwnCodeParts {
  images: Images;
  attachments: Pick<Attachments, "read">;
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

export class OwnCode {
  constructor(private readonly parts: OwnCodeParts) {}

  /** Runs the program until it has exited, and gives what it printed. */
  async drive(serving: Serving, program: Program, placement: Placement): Promise<string> {
    const { run, scope, output } = serving;
    const { link, release } = await this.parts.images.borrow(serving, program, placement);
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
      process.model.ownTools.warnOfMisnamedRules(scope);
      serving.closeRemaining();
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
      throw fault(scope, "program_not_replayable", `The program was stopped during its turn. ${NOT_REPLAYABLE}`);
    }
    if (!isIsolated) scope.warn("Bubblewrap is not installed, so this program's files and network are not confined.");
    if (isAgain) output.log("[The program is started again, and is answered from the turn's record.]\n");
    // A subagent has one task and no next turn, so it begins with an empty workspace and leaves none.
    const snapshot = scope.parent ? undefined : workspaceNoteOf(scope).id;
    const input = await link.oneAtATime(async () => {
      await this.parts.workspaceSnapshots.restore(link, ownerOf(scope), "workspace", snapshot, scope);
      await layOutCaseFiles(this.parts.workspaceSnapshots, link, scope);
      for (const [from, to] of await link.ask("linkCode", null, renamedSchema)) {
        scope.warn(`The program's code has a ${from}, so the workspace's own is now ${to}.`);
      }
      return inputOf(link, serving, this.parts.attachments);
    });
    output.record();
    const shown = printedSoFar(run.transcript.messages(scope.namespace)).length;
    const most = this.parts.settings.HARNESS_ENGINE_MAX_REPLY_CHARACTERS;
    const written = { output: 0, log: 0 };
    const tooMuch = (limit: string): EngineError =>
      fault(scope, "run_limit_exceeded", `The program ${limit} characters`);
    return {
      launch: { command, input, role: "program" },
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
    const logEnd = output.logEnd(QUOTED_LOG_CHARACTERS);
    const failure = failureOf(exit, link.sandbox.commandLimits, logEnd);
    if (!failure) return;
    throw fault(scope, failure.code, await withLog(this.parts.access, scope, `The program ${failure.cause}`, logEnd));
  }
}
