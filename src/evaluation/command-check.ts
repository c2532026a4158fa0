// Runs a case's command on the workspace that a turn left, in a new sandbox with no network.
import { abortable } from "../common/abortable.ts";
import { CallerLines } from "../common/caller-lines.ts";
import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import type { CommandCheck } from "../domain/cases.ts";
import { isCoding, isHosted } from "../domain/coding.ts";
import type { Files } from "../files/files.ts";
import { historyNamespace } from "../files/namespace.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import type { Journal } from "../journal/journal.ts";
import { launchAlone, launchOf, readLogEnd } from "../runtime/coding/launch.ts";
import { placeInWorkspace } from "../runtime/programs/case-files.ts";
import type { WorkerLink } from "../sandboxes/link.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import { snapshotIdOf } from "../sandboxes/snapshots/note.ts";
import type { WorkspaceSnapshots } from "../sandboxes/snapshots/workspace-snapshots.ts";
import { decided, undecided } from "./checks.ts";
import type { CheckResult } from "./schemas.ts";

/** For each caller. The pool does not count these sandboxes. */
const AT_ONCE = 4;

export interface CommandParts {
  sandboxes: Pick<Sandboxes, "withUnbound"> | undefined;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "restore">;
  harnesses: Pick<Harnesses, "get">;
  journal: Pick<Journal, "load">;
  files: Pick<Files, "list" | "read">;
}

interface Job {
  agent: Agent;
  /** Of the turn's conversation. */
  key: string;
  caller: Caller;
  signal: AbortSignal;
}

export class CommandChecks {
  readonly #lines = new CallerLines();
  #begun = 0;

  constructor(private readonly parts: CommandParts) {}

  /** Undefined if this engine has no isolated sandbox. */
  site({ harness }: Agent) {
    const { sandboxes, harnesses } = this.parts;
    const { placement, coding } = harnesses.get(isCoding({ harness }) ? harness.id : "acp").installation;
    return sandboxes && placement?.isIsolated && coding ? { sandboxes, placement, prefix: coding.prefix } : undefined;
  }

  async check(given: string | CommandCheck, job: Job): Promise<CheckResult> {
    const check = typeof given === "string" ? { run: given } : given;
    const site = this.site(job.agent);
    if (!site) return undecided("command", "This engine has no isolated sandbox to run it in.");
    const work = async (link: WorkerLink): Promise<CheckResult> => {
      await this.#furnish(link, job);
      for (const [path, content] of Object.entries(check.files ?? {})) await placeInWorkspace(link, path, content);
      return run(link, site.prefix, check, job.signal);
    };
    return this.#lines
      .run(`${job.caller.subject} ${this.#begun++ % AT_ONCE}`, () => {
        job.signal.throwIfAborted();
        return site.sandboxes.withUnbound(site.placement, {}, work);
      })
      .catch((error: unknown) => {
        if (job.signal.aborted || !(error instanceof EngineError)) throw error;
        return undecided("command", `It could not be run. ${error.message}`);
      });
  }

  /** An agent with the engine's file tools may have used them since its last command, so its files go on top. */
  async #furnish(link: WorkerLink, { agent, key, caller, signal }: Job): Promise<void> {
    const { journal, files, workspaceSnapshots } = this.parts;
    const { transcript, binding } = await journal.load(key);
    const snapshot = snapshotIdOf(transcript);
    const owner = { conversation: key, epoch: binding?.epoch ?? 0 };
    await workspaceSnapshots.restore(link, owner, "workspace", snapshot, { caller, signal });
    if (isHosted(agent)) return;
    for (const { path } of await files.list(historyNamespace(key))) {
      const file = await files.read(historyNamespace(key), path);
      if (file) await placeInWorkspace(link, path, file.bytes ?? file.content);
    }
  }
}

async function run(link: WorkerLink, prefix: string, check: CommandCheck, signal: AbortSignal): Promise<CheckResult> {
  const { exit_code: wanted = 0, seconds = 120 } = check;
  const overdue = AbortSignal.timeout(seconds * 1000);
  try {
    const running = launchAlone(link, launchOf(prefix, `exec 2>&1\n${check.run}`), readLogEnd);
    const { output, exit } = await abortable(running, AbortSignal.any([signal, overdue]));
    const ending = exit.exitCode === null ? "was killed" : `exited with ${exit.exitCode}`;
    if (exit.exitCode === wanted) return decided("command", true, `The command ${ending}.`);
    return decided("command", false, `The command ${ending}, and should exit with ${wanted}.\n${output}`.trim());
  } catch (error) {
    if (signal.aborted || !overdue.aborted) throw error;
    return decided("command", false, `The command was stopped after ${seconds} seconds.`);
  }
}
