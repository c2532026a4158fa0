// One replica's work on one evaluation. It starts from the trials that are stored, so a new evaluation and one that is
// taken over are the same code.
import { setMaxListeners } from "node:events";
import { stringifyJson } from "../common/exact-json.ts";
import { formatUsd } from "../common/usd.ts";
import type { Caller } from "../domain/caller.ts";
import type { Case } from "../domain/cases.ts";
import type { RunRecord, RunRecords } from "../journal/records.ts";
import type { Inbox } from "../runtime/inbox.ts";
import { isUnpriced } from "./checks.ts";
import { Scoreboard } from "./report.ts";
import type { Trial } from "./schemas.ts";
import { type EvaluationRecord, type EvaluationStore, type PlannedVariant, type TrialKey, trialName } from "./store.ts";
import { runTrial, type TrialParts } from "./trials.ts";

const UNPRICED = "A model has no price, so the cost and its limit leave that model out.";

export interface SittingParts extends TrialParts {
  evaluations: EvaluationStore;
  records: Pick<RunRecords, "find" | "progress">;
  inbox: Pick<Inbox, "cancel">;
}

/** `left`: it goes on, on another replica or after a restart. */
export type Ending = { status: Exclude<EvaluationRecord["status"], "running">; note?: string } | { status: "left" };

export type Progress = Partial<Pick<EvaluationRecord, "done" | "spent_usd" | "report" | "notes">>;

/** The variants of a case run next to each other, so that a slow hour or an early end is fair to each. */
function* trialKeys({ cases, repeats }: EvaluationRecord, variants: number): Generator<TrialKey> {
  for (let repeat = 0; repeat < repeats; repeat++) {
    for (let caseIndex = 0; caseIndex < cases; caseIndex++) {
      for (let variant = 0; variant < variants; variant++) yield { caseIndex, variant, repeat };
    }
  }
}

export class Sitting {
  readonly #controller = new AbortController();
  readonly #notes: Set<string>;
  readonly #done = new Set<string>();
  #board: Scoreboard | undefined;
  #ending: Ending | undefined;
  #spent = 0;

  constructor(
    private readonly parts: SittingParts,
    readonly record: EvaluationRecord,
    readonly caller: Caller,
  ) {
    this.#notes = new Set(record.notes);
    setMaxListeners(0, this.#controller.signal);
  }

  /** The first ending counts. */
  stop(ending: Ending): void {
    this.#ending ??= ending;
    this.#controller.abort();
  }

  progress(isFinal = false): Progress {
    if (!this.#board) return {};
    return {
      done: this.#board.done,
      spent_usd: Math.round(this.#spent * 1e9) / 1e9,
      report: stringifyJson(this.#board.report({ isFinal })),
      notes: [...this.#notes],
    };
  }

  /** Resolves once none of its trials is at work here. */
  async work(): Promise<Ending> {
    const { _id, cases: count, concurrency, total } = this.record;
    const { evaluations } = this.parts;
    const [variants, cases] = await Promise.all([evaluations.variants(_id), evaluations.cases(_id, 0, count)]);
    if (cases.length < count) return { status: "failed", note: "Its cases were not all stored. Start it again." };
    const begun = await this.#catchUp(variants);
    const keys = trialKeys(this.record, variants.length);
    const workers = Array.from({ length: concurrency }, async () => {
      for (let next = keys.next(); !next.done && !this.#ending; next = keys.next()) {
        const key = next.value;
        if (this.#done.has(trialName(key))) continue;
        await this.#try(key, cases[key.caseIndex] as Case, variants[key.variant] as PlannedVariant, begun);
      }
    });
    const outcomes = await Promise.allSettled(workers.map((worker) => worker.catch((error) => this.#giveUp(error))));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    if (!this.#ending || this.#board?.done === total) return { status: "completed" };
    if (this.#ending.status === "left") return this.#ending;
    await this.cancelRuns();
    return this.#ending;
  }

  async cancelRuns(): Promise<void> {
    const live = (await this.#runs()).filter(({ status }) => !status);
    await Promise.all(live.map(({ _id }) => this.parts.inbox.cancel(_id, this.caller)));
  }

  /** A trial that was aborted has no more to say. Any other fault stops the rest, and is for the runner to handle. */
  #giveUp(error: unknown): void {
    if (this.#ending) return;
    this.stop({ status: "left" });
    throw error;
  }

  /** Oldest first. */
  async #runs(): Promise<RunRecord[]> {
    const { _id } = this.record;
    const runs = await this.parts.records.find({ where: { conversation_id: _id, evaluation_id: _id } });
    return runs.sort((one, other) => Number(one.created_at) - Number(other.created_at));
  }

  /** Counts what earlier holders have done and spent. Gives the runs that they left, by trial. */
  async #catchUp(variants: readonly PlannedVariant[]): Promise<Map<string, RunRecord>> {
    const { _id, cases } = this.record;
    const board = new Scoreboard(variants, cases);
    for await (const [caseIndex, trial] of this.parts.evaluations.trials(_id, 0, cases)) {
      this.#count(board, caseIndex, trial);
      this.#spent += trial.judge_usage.cost_usd ?? 0;
    }
    const runs = await this.#runs();
    const unfinished = runs.filter(({ client_request_id = "" }) => !this.#done.has(client_request_id));
    const begun = new Map(unfinished.map((run) => [run.client_request_id as string, run]));
    // A run that is followed again is counted as that happens.
    const followed = new Set(begun.values());
    for (const run of runs) if (!followed.has(run)) this.#spent += run.usage?.cost_usd ?? 0;
    this.#board = board;
    this.#addCost(0);
    return begun;
  }

  #count(board: Scoreboard, caseIndex: number, trial: Trial): void {
    board.add(caseIndex, trial);
    this.#done.add(trialName({ caseIndex, ...trial }));
    if (isUnpriced(trial.usage) || isUnpriced(trial.judge_usage)) this.#notes.add(UNPRICED);
  }

  readonly #addCost = (usd: number): void => {
    const { max_usd } = this.record;
    this.#spent += usd;
    if (this.#spent < max_usd) return;
    this.stop({ status: "over_budget", note: `It reached its cost limit of ${formatUsd(max_usd)}.` });
  };

  async #try(key: TrialKey, given: Case, { agent }: PlannedVariant, begun: Map<string, RunRecord>): Promise<void> {
    const { _id: evaluationId, judge_model: judgeModel } = this.record;
    const trial = await runTrial(this.parts, {
      evaluationId,
      key,
      given,
      agent,
      judgeModel,
      caller: this.caller,
      begun: begun.get(trialName(key)),
      signal: this.#controller.signal,
      onCost: this.#addCost,
    });
    await this.parts.evaluations.saveTrial(evaluationId, key, trial);
    this.#count(this.#board as Scoreboard, key.caseIndex, trial);
  }
}
