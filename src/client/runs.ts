import { EventFold } from "../domain/event-fold.ts";
import { isOutage } from "./errors.ts";
import { type FollowOptions, followRun } from "./follow.ts";
import { randomId } from "./random-id.ts";
import { Patience } from "./retry.ts";
import { path, type Transport } from "./transport.ts";
import type {
  AdmittedRun,
  ApprovalDetails,
  FailedRun,
  InterruptView,
  LogItem,
  ProgramLog,
  ResumeRun,
  RunEvent,
  RunList,
  RunQuery,
  RunView,
  StartRun,
  TurnTimeline,
} from "./types.ts";

const RUNS = "/api/harness-engine/runs";
const RESEND_SECONDS = 3;
const ANSWER_POLL_MILLISECONDS = 1000;
const OUTAGE_SECONDS = 60;

export interface Outcome {
  status: "completed" | "paused" | "cancelled" | "failed";
  /** What the agent said after its last tool call, or all that a program printed. */
  text: string;
  /** The answer's value, if it had to fit an `output_schema`. */
  output?: unknown;
  /** If paused: the approval or form to answer with `resume`. */
  interrupt?: InterruptView;
  error?: { code: string; message: string };
}

const pathOf = (runId: string): string => RUNS + path`/${runId}`;

export class Runs {
  constructor(private readonly transport: Transport) {}

  /** Sends a message. Resolves once the run is stored and at work, or with `steered` once a live run has the message. */
  start(run: StartRun, signal?: AbortSignal): Promise<AdmittedRun> {
    const { conversation_id = randomId(), client_request_id } = run;
    return this.#open(RUNS, { ...run, conversation_id, client_request_id: client_request_id ?? randomId() }, signal);
  }

  /** Answers the approval or form that a run paused on. The work goes on in a new run. */
  resume(answer: ResumeRun, signal?: AbortSignal): Promise<RunView> {
    return this.#open(RUNS, { ...answer, command: "resume" }, signal);
  }

  /** Carries on from the last stored step of a failed or cancelled run, in a new run. */
  continue(runId: string, signal?: AbortSignal): Promise<RunView> {
    return this.#open(`${pathOf(runId)}/continue`, undefined, signal);
  }

  get(runId: string): Promise<RunView> {
    return this.transport.request("GET", pathOf(runId));
  }

  /** What a run paused on, with its context, whether the caller may answer, and what was decided. */
  approval(runId: string): Promise<ApprovalDetails> {
    return this.transport.request("GET", `${pathOf(runId)}/approval`);
  }

  /** Waits until a paused run is answered or expires. Gives the run that carries it on, or null if it was withdrawn. */
  async next(runId: string, signal?: AbortSignal): Promise<string | null> {
    const read = (): Promise<RunView> => this.transport.request("GET", pathOf(runId), { signal });
    for (;;) {
      const run = await new Patience(OUTAGE_SECONDS, signal).retry(read);
      if (!run.waiting) return run.continued_by;
      await new Promise((resolve) => setTimeout(resolve, ANSWER_POLL_MILLISECONDS));
    }
  }

  /** The timeline of the whole turn that a run belongs to, with its decisions. */
  turn(runId: string): Promise<TurnTimeline> {
    return this.transport.request("GET", `${pathOf(runId)}/turn`);
  }

  /** An agent's latest failed runs, whoever ran them. It is for those who may edit the agent. */
  failures(agentId: string): Promise<FailedRun[]> {
    return this.transport.request("GET", path`/api/dynamic-agents/agents/${agentId}/failures`);
  }

  /** What the programs of a run's turn have logged so far. It is for those who may edit their agents. */
  async *log(runId: string): AsyncGenerator<LogItem, void> {
    for (let page = { cursor: 0, has_more: true }; page.has_more; ) {
      const next: ProgramLog = await this.transport.request("GET", `${pathOf(runId)}/log`, {
        query: { after: page.cursor },
      });
      yield* next.items;
      page = next;
    }
  }

  /** Resolves when the run has ended. */
  cancel(runId: string): Promise<RunView> {
    return this.transport.request("DELETE", pathOf(runId));
  }

  list(query?: RunQuery): Promise<RunList> {
    return this.transport.request("GET", RUNS, { query });
  }

  /** Each event once and in order, up to the run's last. It rejoins by itself after a lost connection or a deploy. */
  follow(runId: string, options?: FollowOptions): AsyncGenerator<RunEvent, void> {
    return followRun(this.transport, pathOf(runId), options);
  }

  /** Follows a run to its end. */
  async wait(runId: string, options?: Omit<FollowOptions, "after">): Promise<Outcome> {
    const fold = new EventFold();
    for await (const event of this.follow(runId, options)) fold.add(event);
    // `follow` ends only with the run, so the outcome is no longer "running".
    return { ...fold.outcome, text: fold.splitAnswer().answer } as Outcome;
  }

  /** The engine knows each of these requests when it sees it again, so one whose answer was lost is safe to resend. */
  #open(path: string, body: object | undefined, signal?: AbortSignal): Promise<RunView> {
    const send = (): Promise<RunView> => this.transport.request("POST", path, { body, signal });
    return new Patience(RESEND_SECONDS, signal).retry(send, isOutage);
  }
}
