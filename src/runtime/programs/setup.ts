// Gets the result of a setup: the one that is kept, the one that another turn is making, or a new one.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Access } from "../../access/access.ts";
import { abortable } from "../../common/abortable.ts";
import { digest } from "../../common/hash.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { ProgramWorkers } from "../../sandboxes/programs/program-workers.ts";
import type { SetupRequest } from "../../sandboxes/programs/protocol.ts";
import {
  CLAIM_MILLISECONDS,
  type Claim,
  type SetupFault,
  type SetupResult,
  type SetupResults,
} from "../../sandboxes/programs/setup-results.ts";
import { TOO_LARGE } from "../../sandboxes/snapshots/format.ts";
import type { AgentOwner } from "../../sandboxes/snapshots/store.ts";
import { SnapshotFailure, type WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import { Suspended } from "../run.ts";
import { fault } from "../scope-fault.ts";
import { failureOf } from "./exits.ts";
import { MAX_LOG_CHARACTERS, mayEdit, NOT_REPLAYABLE, QUOTED_LOG_CHARACTERS, withLog } from "./faults.ts";
import type { ProcessPlan } from "./process.ts";
import type { Processes } from "./processes.ts";
import { SETUP } from "./record.ts";
import type { Serving } from "./serving.ts";

const SETUP_FAILED = "program_setup_failed";
const POLL_MILLISECONDS = 500;
const MAX_STREAMED_CHARACTERS = 256 * 1024;

export interface SetupParts {
  setupResults: SetupResults;
  workers: Pick<ProgramWorkers, "forSetup">;
  processes: Processes;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "save" | "restore">;
  access: Pick<Access, "allows">;
}

export interface SetupJob extends SetupRequest {
  owner: AgentOwner;
  /** A digest of all that its result depends on. */
  key: string;
  command: string;
  code?: string;
  placement: Placement;
  /** It makes a coding harness's workspace, with these variables, and not a program's folder. */
  inWorkspace?: { env: Record<string, string> };
  /** The error for a failure that it can say more of. */
  explain?(fault: SetupFault): Error | undefined;
}

type Outcome = { result: SetupResult } | { fault: SetupFault };

/** What rests on an approval or a refusal is for that turn's caller alone. Secrets are lent to all the agent's users. */
function isPersonal(serving: Serving): boolean {
  return serving.records(SETUP).some((record) => record.wire === "call" && record.request);
}

/** Tells clients of the setup's start and end. One that pauses or moves to another replica has not ended. */
async function announced({ run, scope: { namespace } }: Serving, work: () => Promise<Outcome>): Promise<Outcome> {
  const began = performance.now();
  run.record([], [{ type: "setup.started", data: { namespace } }]);
  function end(succeeded: boolean): void {
    const data = { succeeded, duration_ms: Math.round(performance.now() - began), namespace };
    if (unlisten()) run.record([], [{ type: "setup.ended", data }]);
  }
  const unlisten = run.beforeStop(() => end(false));
  try {
    const outcome = await work();
    end("result" in outcome);
    return outcome;
  } catch (error) {
    if (error instanceof Suspended) unlisten();
    else end(false);
    throw error;
  }
}

export class Setups {
  constructor(private readonly parts: SetupParts) {}

  async obtain(serving: Serving, wanted: SetupJob): Promise<SetupResult> {
    const { scope } = serving;
    // A rehearsal's setup gets no real answer to a write, so no live turn may run on its result.
    const job = scope.rehearsal ? { ...wanted, key: digest([wanted.key, "rehearsal"], "base64url") } : wanted;
    const kept = await this.#find(serving, job);
    if (kept) return kept;
    const outcome = await announced(serving, () => this.#waitOrRun(serving, job));
    if ("result" in outcome) return outcome.result;
    const explained = job.explain?.(outcome.fault);
    if (explained) throw explained;
    const { cause, logEnd } = outcome.fault;
    const what = job.inWorkspace ? "The workspace's clone or setup" : "The program's setup";
    throw fault(scope, SETUP_FAILED, await withLog(this.parts.access, scope, `${what} ${cause}`, logEnd));
  }

  #find({ scope }: Serving, { owner, key }: SetupJob): Promise<SetupResult | undefined> {
    return this.parts.setupResults.find(owner, key, scope.caller.subject);
  }

  /** If the turn that runs the setup is cancelled, pauses or crashes, one of those that wait takes its place. */
  async #waitOrRun(serving: Serving, job: SetupJob): Promise<Outcome> {
    const { run, scope, output } = serving;
    const attempt = randomUUID();
    for (let awaited: string | undefined; ; ) {
      const claim = await this.parts.setupResults.claim(job.owner, job.key, attempt, awaited);
      if (claim?.attempt === attempt) return this.#runClaimed(serving, job, claim);
      if (claim?.fault) {
        output.log(`${claim.fault.logEnd}\n`);
        return { fault: claim.fault };
      }
      if (claim && !awaited) output.log("[Another turn is running the setup, and its log has the output.]\n");
      awaited = claim?.attempt ?? awaited;
      await abortable(sleep(POLL_MILLISECONDS), scope.signal);
      run.checkpoint();
      const result = await this.#find(serving, job);
      if (result) return { result };
    }
  }

  async #runClaimed(serving: Serving, job: SetupJob, claim: Claim): Promise<Outcome> {
    const { setupResults } = this.parts;
    // If these writes fail, the claim expires.
    const renewal = setInterval(() => setupResults.renew(claim).catch(() => {}), CLAIM_MILLISECONDS / 4);
    let forWaiters: SetupFault | undefined;
    try {
      // The last holder of the claim may have finished since this turn looked.
      const result = await this.#find(serving, job);
      const outcome = result ? { result } : await this.#run(serving, job);
      if ("fault" in outcome && !isPersonal(serving)) forWaiters = outcome.fault;
      return outcome;
    } finally {
      clearInterval(renewal);
      await setupResults.release(claim, forWaiters).catch(() => {});
    }
  }

  async #run(serving: Serving, job: SetupJob): Promise<Outcome> {
    const { workers, processes, workspaceSnapshots, setupResults } = this.parts;
    const { scope, output } = serving;
    const place = digest([job.key, scope.turnId, scope.namespace]).slice(0, 32);
    const { link, release } = await workers.forSetup(job.placement, scope, place);
    const failed = (cause: string): Outcome => ({ fault: { cause, logEnd: output.logEnd(QUOTED_LOG_CHARACTERS) } });
    let isWaiting = false;
    let snapshot: string;
    try {
      const { exit } = await processes.run(link, serving, SETUP, (isAgain) =>
        this.#prepare(link, serving, job, isAgain),
      );
      const failure = failureOf(exit, link.sandbox.commandLimits, output.logEnd(QUOTED_LOG_CHARACTERS));
      if (failure) return failed(failure.cause);
      if (!job.inWorkspace) await link.ask("endSetup", { only: job.only } satisfies SetupRequest, z.unknown());
      snapshot = await workspaceSnapshots.save(link, job.owner, job.inWorkspace ? "workspace" : "program", scope);
    } catch (error) {
      isWaiting = error instanceof Suspended;
      if (!(error instanceof SnapshotFailure && error.code === TOO_LARGE)) throw error;
      return failed(`left too much to keep: ${(error.cause as Error).message} (HARNESS_ENGINE_MAX_WORKSPACE_BYTES)`);
    } finally {
      release({ isDone: !isWaiting });
    }
    // Its folder goes with it, and the result is unpacked in the same place.
    if (!job.placement.isIsolated) await link.gone;
    const subject = isPersonal(serving) ? scope.caller.subject : undefined;
    return { result: await setupResults.keep(job.owner, job.key, { snapshot, place }, subject) };
  }

  async #prepare(
    link: WorkerLink,
    { scope }: Serving,
    job: SetupJob,
    isAgain: boolean,
  ): Promise<Omit<ProcessPlan, "by">> {
    const { workspaceSnapshots, access } = this.parts;
    const { owner, code, only, command, placement, inWorkspace } = job;
    if (isAgain && !placement.isIsolated) {
      throw fault(scope, SETUP_FAILED, `The program's setup was stopped. ${NOT_REPLAYABLE}`);
    }
    await link.oneAtATime(async () => {
      if (inWorkspace) return workspaceSnapshots.restore(link, owner, "workspace", undefined, scope);
      await workspaceSnapshots.restore(link, owner, "program", undefined, scope);
      await workspaceSnapshots.restore(link, owner, "code", code, scope);
      await link.ask("beginSetup", { only } satisfies SetupRequest, z.unknown());
    });
    const isShown = await mayEdit(access, scope);
    let logged = 0;
    function log({ run, scope, output }: Serving, text: string): void {
      output.log(text);
      if (isShown && logged <= MAX_STREAMED_CHARACTERS) {
        const rest = logged + text.length > MAX_STREAMED_CHARACTERS ? "\n[The run's log has the end.]\n" : "";
        run.record([], [{ type: "setup.output", data: { text: text + rest, namespace: scope.namespace } }]);
      }
      logged += text.length;
      if (logged <= MAX_LOG_CHARACTERS) return;
      throw fault(scope, SETUP_FAILED, `The program's setup logged more than ${MAX_LOG_CHARACTERS} characters`);
    }
    const role = inWorkspace ? "workspace setup" : SETUP;
    // Without `set -e`, a setup whose first line failed would be kept as if it had worked.
    const launch = { command: `set -e; ${command}`, input: "", role, ...inWorkspace } as const;
    return { launch, canRestart: placement.isIsolated, onOutput: log, onLog: log };
  }
}
