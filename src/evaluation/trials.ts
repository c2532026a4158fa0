// One trial: a rehearsal of a case on a variant, and its checks.
import { setTimeout as sleep } from "node:timers/promises";
import { EngineError } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import { shortened } from "../common/shortened.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import { type Case, listOf } from "../domain/cases.ts";
import { EventFold, type FoldedOutcome, withSubagents } from "../domain/event-fold.ts";
import { addUsage, type ModelChoice, type ModelGateway, type Usage } from "../domain/model.ts";
import { UNANSWERED_CALL } from "../domain/rehearsal.ts";
import { payerOf } from "../domain/spend.ts";
import { positionOf } from "../journal/entry.ts";
import type { Reader } from "../journal/follow.ts";
import type { RunRecord, RunRecords } from "../journal/records.ts";
import type { Admission } from "../runtime/admission.ts";
import { isCrash } from "../runtime/crashes.ts";
import { type Observed, plainChecks } from "./checks.ts";
import type { CommandChecks } from "./command-check.ts";
import { type JudgeParts, judge } from "./judge.ts";
import type { CheckResult, Trial } from "./schemas.ts";
import { type TrialKey, trialName } from "./store.ts";

const ROOM_MILLISECONDS = 200;
/** A rehearsal has changed nothing, so one that the engine itself let down is simply made again. */
const MAX_ATTEMPTS = 5;
const MOST_LISTED = 100;

export interface TrialParts extends JudgeParts {
  admission: Pick<Admission, "admit">;
  runs: { follow(record: RunRecord, after: number, reader: Reader): Promise<void> };
  records: Pick<RunRecords, "progress">;
  models: JudgeParts["models"] & Pick<ModelGateway, "throttledSeconds">;
  commandChecks: CommandChecks;
}

export interface TrialJob {
  evaluationId: string;
  key: TrialKey;
  given: Case;
  agent: Agent;
  caller: Caller;
  judgeModel: ModelChoice;
  /** The run that an earlier holder of the evaluation began for it. */
  begun?: RunRecord;
  signal: AbortSignal;
  /** Told of money as it is spent. */
  onCost(usd: number): void;
}

interface Rehearsed extends Observed, Pick<Trial, "unanswered" | "warnings"> {
  record?: RunRecord;
  outcome: FoldedOutcome;
}

/** Waits for room, and for a provider that has asked for a rest, so that live runs come first. */
async function admit({ admission, models }: TrialParts, job: TrialJob): Promise<RunRecord | EngineError> {
  const { evaluationId, agent, caller, given, signal } = job;
  const { tools, live, files, context, client_context: clientContext, history: earlier } = given;
  for (; ; await sleep(ROOM_MILLISECONDS, undefined, { signal })) {
    signal.throwIfAborted();
    if (models.throttledSeconds(agent.model) > 0) continue;
    try {
      const { record } = await admission.admit({
        caller,
        agentId: agent._id,
        conversationId: evaluationId,
        clientRequestId: trialName(job.key),
        throwaway: true,
        command: { kind: "start", message: { role: "user", text: given.message }, earlier },
        turn: { context, clientContext, rehearsal: { evaluationId, agent, tools, live, files } },
      });
      return record;
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      if (error.code !== "agent_busy") return error;
    }
  }
}

async function observe(
  { runs, records }: TrialParts,
  record: RunRecord,
  { signal, onCost }: TrialJob,
): Promise<Rehearsed> {
  const fold = new EventFold();
  const told = { unanswered: [] as string[], warnings: [] as string[] };
  const times: { first?: number; last?: number } = {};
  let counted = 0;
  await runs.follow(record, 0, {
    signal,
    deliver(events) {
      for (const event of events) {
        fold.add(event);
        times.first ??= event.at;
        times.last = event.at;
        const { type, data } = event;
        if (type === "warning") told[data.code === UNANSWERED_CALL ? "unanswered" : "warnings"].push(data.message);
        if (type !== "usage.updated") continue;
        counted += data.usage.cost_usd ?? 0;
        onCost(data.usage.cost_usd ?? 0);
      }
      return undefined;
    },
  });
  if (fold.outcome.status === "running") signal.throwIfAborted();
  // This also has the calls that no event tells of, such as one that summarizes.
  const usage = (await records.progress(record)).ended?.usage ?? {};
  onCost(Math.max((usage.cost_usd ?? 0) - counted, 0));
  const { outcome } = fold;
  return {
    ...told,
    record,
    outcome,
    usage,
    answer: fold.answerText(),
    output: outcome.output,
    calls: withSubagents(fold.parts).filter((part) => part.kind === "tool"),
    milliseconds: (times.last ?? 0) - (times.first ?? 0),
  };
}

function refused({ code = "refused", message }: EngineError): Rehearsed {
  const outcome = { status: "failed", error: { code, message } } as const;
  return { outcome, answer: "", calls: [], usage: {}, milliseconds: 0, unanswered: [], warnings: [] };
}

async function rehearse(parts: TrialParts, job: TrialJob): Promise<Rehearsed> {
  for (let attempt = 1, begun = job.begun; ; attempt++, begun = undefined) {
    const record: RunRecord | EngineError = begun ?? (await admit(parts, job));
    if (record instanceof EngineError) return refused(record);
    const rehearsed = await observe(parts, record, job);
    const { status, error } = rehearsed.outcome;
    // One that is still `running` after it was followed to its end has lost its events to retention.
    const wasLetDown = status === "running" || isCrash(error?.code) || error?.code === "sandbox_capacity";
    if (!wasLetDown || attempt === MAX_ATTEMPTS) return rehearsed;
    await sleep(ROOM_MILLISECONDS * 3 ** attempt, undefined, { signal: job.signal });
  }
}

async function check(parts: TrialParts, job: TrialJob, observed: Rehearsed, judged: Usage): Promise<CheckResult[]> {
  const { given, agent, caller, signal } = job;
  const { expect = {} } = given;
  const checks = plainChecks(expect, observed, caller.subject);
  if (expect.command) {
    const { key } = positionOf((observed.record as RunRecord)._id);
    checks.push(await parts.commandChecks.check(expect.command, { agent, key, caller, signal }));
  }
  function onUsage(usage: Usage): void {
    addUsage(judged, usage);
    job.onCost(usage.cost_usd ?? 0);
  }
  for (const rubric of listOf(expect.judge)) {
    const hearing = { model: job.judgeModel, payer: payerOf({ caller, agent }), signal, onUsage };
    checks.push(await judge(parts, { rubric, given, observed }, hearing));
  }
  return checks;
}

/** Rejects if `signal` aborts before there is an outcome. */
export async function runTrial(parts: TrialParts, job: TrialJob): Promise<Trial> {
  const rehearsed = await rehearse(parts, job);
  const { status, error: failure } = rehearsed.outcome;
  const unfinished =
    status === "paused" ? "A live tool asked for a form, which nobody can fill in" : "Its run was cancelled";
  const error = status === "completed" ? undefined : (failure?.message ?? unfinished);
  const judge_usage: Usage = {};
  const checks = error ? [] : await check(parts, job, rehearsed, judge_usage);
  const has = (wanted: CheckResult["status"]): boolean => checks.some((one) => one.status === wanted);
  return {
    variant: job.key.variant,
    repeat: job.key.repeat,
    status: error || has("error") ? "error" : has("failed") ? "failed" : "passed",
    error,
    run_id: rehearsed.record?.run_id,
    checks,
    answer: shortened(rehearsed.answer, 20_000),
    calls: rehearsed.calls.slice(0, MOST_LISTED).map(({ name, args, result }) => ({
      name,
      arguments: shortened(stringifyJson(args), 500),
      result: shortened(result?.text ?? "", 500),
    })),
    unanswered: rehearsed.unanswered.slice(0, MOST_LISTED),
    warnings: rehearsed.warnings.slice(0, MOST_LISTED),
    usage: rehearsed.usage,
    judge_usage,
    duration_ms: rehearsed.milliseconds,
  };
}
