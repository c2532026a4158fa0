// A turn of a coding harness: it goes on in the process that is there, or else in a new one from the last snapshot.

import { messageOf } from "../../common/errors.ts";
import { EMPTY_REPLY } from "../../domain/events.ts";
import { HOME } from "../../harnesses/coding/descriptor.ts";
import type { CodingHarness } from "../../harnesses/coding-harnesses.ts";
import type { Placement } from "../../harnesses/placement.ts";
import { ProviderError } from "../../models/provider-error.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import { layOutCaseFiles } from "../programs/case-files.ts";
import { failureOf } from "../programs/exits.ts";
import { QUOTED_LOG_CHARACTERS, withLog } from "../programs/faults.ts";
import type { StoredRequestParts } from "../programs/http-request.ts";
import type { Processes } from "../programs/processes.ts";
import type { Serving } from "../programs/serving.ts";
import { Suspended } from "../run.ts";
import { fault } from "../scope-fault.ts";
import { brief } from "./briefing.ts";
import { tieUp } from "./loose-ends.ts";
import { sessionOf } from "./notes.ts";
import { provide, provisionsOf } from "./provisions.ts";
import { furnish, type RepositoryParts, type Site } from "./repository.ts";
import { type Outcome, Session, type SessionParts, type SessionPlan } from "./session.ts";

const DEGRADED = "harness_session_degraded";
const NOT_KEPT =
  "It goes on from the conversation's messages, in the same workspace, without the calls and results of that session.";

export interface CodingParts extends SessionParts, StoredRequestParts, RepositoryParts {
  sandboxes: Pick<Sandboxes, "borrow">;
  processes: Processes;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "save" | "restore" | "isAt">;
  access: Parameters<typeof withLog>[0];
}

export interface CodingJob {
  harness: CodingHarness;
  profileId: string;
  placement: Placement;
  /** The agent's own, rendered. */
  prompt: string;
}

type Plan = SessionPlan & Site & { name: string };
type Failure = Exclude<Outcome<unknown>, { value: unknown }>;

export class CodingTurns {
  readonly #sessions = new WeakMap<WorkerLink, Session>();

  constructor(private readonly parts: CodingParts) {}

  /** Works until the program has answered, and gives the answer. */
  async drive(serving: Serving, { harness, profileId, placement, prompt }: CodingJob): Promise<string> {
    const { scope, output } = serving;
    const { link, release } = await this.parts.sandboxes.borrow(placement, scope, ["coding", ...scope.namespace]);
    let mayGoOn = !scope.parent;
    try {
      const { programs, prefix, outline } = harness;
      const program = programs[profileId] as Plan["program"];
      const provisions = provisionsOf(serving, prompt);
      return await this.#work(serving, { link, placement, program, prefix, provisions, name: outline.displayName });
    } catch (error) {
      // Whatever it has done since the last snapshot goes with it, so the next turn starts the same on any replica.
      if (error instanceof Suspended) mayGoOn = true;
      else this.parts.processes.stop(link);
      throw error;
    } finally {
      output.close();
      release({ isDone: !mayGoOn });
    }
  }

  async #work(serving: Serving, plan: Plan): Promise<string> {
    const { run, scope, output } = serving;
    let session = (await this.#goOn(serving, plan)) ?? (await this.#start(serving, plan));
    for (;;) {
      const outcome = await session.attend(serving);
      if ("exit" in outcome && !outcome.exit) {
        session = await this.#start(serving, plan);
        continue;
      }
      if ("refusal" in outcome && session.isUnproven) {
        session = await this.#start(serving, plan, true);
        continue;
      }
      if ("exit" in outcome) throw await this.#failure(serving, plan, outcome);
      if (!outcome.isInterrupted) {
        if (outcome.fault) throw modelFailure(serving, outcome.fault.error);
        if ("refusal" in outcome) throw await this.#failure(serving, plan, outcome);
        if (outcome.value !== "end_turn") scope.warn(`${plan.name} stopped early: ${outcome.value}.`);
      }
      if (scope.parent || run.steering.close()) break;
      await session.save(serving);
      await this.#send(serving, session);
    }
    const answer = await session.save(serving, () => {
      if (!plan.program.tools) session.process.model.ownTools.warnOfMisnamedRules(scope);
      serving.closeRemaining();
      output.finish();
    });
    session.rest();
    if (!answer.trim()) scope.warn(`${plan.name} ended its turn without a word.`, EMPTY_REPLY);
    return answer;
  }

  /** The session that has waited through a pause, or has just been given the turn's message. */
  async #goOn(serving: Serving, { link, provisions }: Plan): Promise<Session | undefined> {
    const { run, scope } = serving;
    const session = this.#sessions.get(link);
    if (!session || session.process !== this.parts.processes.running(link, serving)) return undefined;
    if (session.turnId) return session.turnId === scope.turnId && run.plan.begins === "resume" ? session : undefined;
    const note = sessionOf(scope);
    const isCurrent =
      note && note.id === session.id && this.parts.workspaceSnapshots.isAt(link, "workspace", note.snapshot);
    if (!isCurrent || session.plan.provisions.digest !== provisions.digest) return undefined;
    await this.#send(serving, session);
    return session;
  }

  async #send(serving: Serving, session: Session): Promise<void> {
    const { run, scope } = serving;
    if (!scope.parent) run.steering.hear();
    await session.send(serving, await brief(this.parts.attachments, serving, sessionOf(scope)), undefined);
  }

  async #start(serving: Serving, plan: Plan, isUnreadable = false): Promise<Session> {
    const { processes, attachments } = this.parts;
    const { run, scope } = serving;
    const { link, program, name } = plan;
    processes.stop(link);
    const stored = await tieUp(this.parts, serving);
    await furnish(this.parts, serving, plan);
    await layOutCaseFiles(this.parts.workspaceSnapshots, link, scope);

    const before = sessionOf(scope);
    let opened = isUnreadable ? undefined : await this.#open(serving, plan, before?.id);
    const isDegraded = !opened || (before !== undefined && mayBeOfSession(opened.outcome));
    if (!opened || isDegraded) {
      processes.stop(link);
      const { sessionFolder } = program;
      await link.oneAtATime(async () => sessionFolder && link.place({ path: `${HOME}/${sessionFolder}` }));
      opened = await this.#open(serving, plan, undefined);
    }
    const { session, outcome } = opened;
    if (!("value" in outcome)) throw await this.#failure(serving, plan, outcome);

    if (!scope.parent && !stored) run.steering.hear();
    const briefing = await brief(attachments, serving, isDegraded ? undefined : before, {
      isRestarted: true,
      isAnswered: stored !== undefined,
    });
    if (isDegraded) scope.warn(`${name} could not read its session. ${NOT_KEPT}`, DEGRADED);
    else if (!before && briefing.handsOver) scope.warn(`${name} has begun a new session. ${NOT_KEPT}`);
    await session.send(serving, briefing, stored);
    return session;
  }

  async #open(
    serving: Serving,
    plan: Plan,
    id: string | undefined,
  ): Promise<{ session: Session; outcome: Outcome<void> }> {
    await provide(plan.link, plan.program, plan.provisions);
    const session = new Session(this.parts, plan, serving);
    this.#sessions.set(plan.link, session);
    return { session, outcome: await session.open(serving, id) };
  }

  async #failure({ scope, output }: Serving, { link, name }: Plan, outcome: Failure): Promise<Error> {
    const logEnd = output.logEnd(QUOTED_LOG_CHARACTERS);
    const exit = "exit" in outcome && outcome.exit;
    const refusal = "refusal" in outcome && `failed: ${messageOf(outcome.refusal).slice(0, 1000)}`;
    const { code = "program_failed", cause = refusal || "exited before it had answered" } =
      (exit && failureOf(exit, link.sandbox.commandLimits, logEnd)) || {};
    return fault(scope, code, await withLog(this.parts.access, scope, `${name} ${cause}`, logEnd));
  }
}

/** Whether it is a failure that a new session might cure. One at a limit of the sandbox is not. */
function mayBeOfSession(outcome: Outcome<void>): boolean {
  return "exit" in outcome ? !outcome.exit?.stoppedAt : "refusal" in outcome;
}

/** A program that has given up on its model may say so as if that were its answer. */
function modelFailure({ scope }: Serving, error: unknown): unknown {
  return fault(scope, "provider_error", error instanceof ProviderError ? error.explanation : messageOf(error));
}
