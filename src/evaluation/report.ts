// Sums an evaluation's trials up, for each variant.
import { addUsage, type Usage } from "../domain/model.ts";
import type { Trial, VariantReport } from "./schemas.ts";
import { median, passRate, pValue, type Score, SIGNIFICANCE } from "./statistics.ts";
import type { PlannedVariant } from "./store.ts";

interface Sums {
  /** By case. */
  scores: Score[];
  counts: Record<Trial["status"], number>;
  unanswered: number;
  usage: Usage;
  durations: number[];
}

export class Scoreboard {
  done = 0;
  readonly #sums: Sums[];

  constructor(
    private readonly variants: readonly PlannedVariant[],
    cases: number,
  ) {
    this.#sums = variants.map(() => ({
      scores: Array.from({ length: cases }, () => ({ passed: 0, trials: 0 })),
      counts: { passed: 0, failed: 0, error: 0 },
      unanswered: 0,
      usage: {},
      durations: [],
    }));
  }

  add(caseIndex: number, trial: Trial): void {
    const sums = this.#sums[trial.variant] as Sums;
    const score = sums.scores[caseIndex] as Score;
    score.trials++;
    if (trial.status === "passed") score.passed++;
    sums.counts[trial.status]++;
    sums.unanswered += trial.unanswered.length;
    addUsage(sums.usage, trial.usage);
    sums.durations.push(trial.duration_ms);
    this.done++;
  }

  /** Differences are given only at the end: to look at each step, and stop at the first that shows, finds false ones. */
  report({ isFinal }: { isFinal: boolean }): VariantReport[] {
    return this.variants.map(({ label, agent }, at) => {
      const { scores, counts, unanswered, usage, durations } = this.#sums[at] as Sums;
      const { rate = null, interval = null } = passRate(scores) ?? {};
      return {
        label,
        version: agent.version || null,
        harness_id: agent.harness.id,
        model: agent.model,
        passed: counts.passed,
        failed: counts.failed,
        errors: counts.error,
        unanswered,
        pass_rate: rate,
        interval,
        usage,
        median_ms: median(durations) ?? null,
        difference: isFinal && at > 0 ? this.#difference(scores) : undefined,
      };
    });
  }

  #difference(scores: readonly Score[]): VariantReport["difference"] {
    const baseline = (this.#sums[0] as Sums).scores;
    const [before, after] = [passRate(baseline), passRate(scores)];
    if (!before || !after) return undefined;
    // Bonferroni: each further variant is another chance of a false difference.
    const p_value = Math.min(pValue(baseline, scores) * (this.variants.length - 1), 1);
    return { pass_rate: after.rate - before.rate, p_value, could_be_chance: p_value > SIGNIFICANCE };
  }
}
