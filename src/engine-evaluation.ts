// The part of the composition root that builds evaluations.

import { CommandChecks, type CommandParts } from "./evaluation/command-check.ts";
import { Runner, type RunnerParts } from "./evaluation/runner.ts";
import { EvaluationStore } from "./evaluation/store.ts";
import { StoredCases } from "./evaluation/stored-cases.ts";
import { type CaseParts, Cases } from "./services/evaluations/cases.ts";
import { type EvaluationParts, Evaluations } from "./services/evaluations/evaluations.ts";
import { type RatingParts, Ratings } from "./services/evaluations/ratings.ts";
import type { Store } from "./store/store.ts";

type Foundations = Omit<
  RunnerParts & CommandParts & EvaluationParts & CaseParts & RatingParts,
  "storedCases" | "evaluations" | "commandChecks" | "runner"
> & {
  store: Store;
};

export interface Evaluating {
  service: Evaluations;
  cases: Cases;
  ratings: Ratings;
  runner: Runner;
  store: EvaluationStore;
}

export function createEvaluating(foundations: Foundations): Evaluating {
  const store = new EvaluationStore(foundations.store);
  const parts = {
    ...foundations,
    evaluations: store,
    storedCases: new StoredCases(foundations.store),
    commandChecks: new CommandChecks(foundations),
  };
  const runner = new Runner(parts);
  return {
    service: new Evaluations({ ...parts, runner }),
    cases: new Cases(parts),
    ratings: new Ratings(parts),
    runner,
    store,
  };
}
