// The part of the composition root that builds evaluations.
import { CommandChecks, type CommandParts } from "./evaluation/command-check.ts";
import { Runner, type RunnerParts } from "./evaluation/runner.ts";
import { EvaluationStore } from "./evaluation/store.ts";
import { type EvaluationParts, Evaluations } from "./services/evaluations/evaluations.ts";
import type { Store } from "./store/store.ts";

type Foundations = Omit<RunnerParts & CommandParts & EvaluationParts, "evaluations" | "commandChecks" | "runner"> & {
  store: Store;
};

export interface Evaluating {
  service: Evaluations;
  runner: Runner;
  store: EvaluationStore;
}

export function createEvaluating(foundations: Foundations): Evaluating {
  const store = new EvaluationStore(foundations.store);
  const parts = { ...foundations, evaluations: store, commandChecks: new CommandChecks(foundations) };
  const runner = new Runner(parts);
  return { service: new Evaluations({ ...parts, runner }), runner, store };
}
