import type { VariantReport } from "../../client/index.ts";
import type { Environment } from "../../settings/settings.ts";
import { evaluate, OPTIONS_HELP } from "../evaluation/evaluate.ts";

export const USAGE = `Usage: harness-engine compare FILE... --on VARIANT --on VARIANT...

Runs the same cases on each variant. Exits with 1 if one is worse than the first by more than chance, or if the first
passed nothing and had errors.

${OPTIONS_HELP}`;

const isWorse = ({ difference }: VariantReport): boolean =>
  difference !== undefined && difference.pass_rate < 0 && !difference.could_be_chance;

/** With a provider that is down, nothing is worse than anything else, and that must not pass for good news. */
const isBroken = (first: VariantReport | undefined): boolean => first?.passed === 0 && first.errors > 0;

export async function run(args: string[], environment: Environment): Promise<number> {
  const evaluations = await evaluate(args, environment, USAGE, 2);
  const isFine = evaluations.every(
    ({ status, variants }) => status === "completed" && !variants.some(isWorse) && !isBroken(variants[0]),
  );
  return isFine ? 0 : 1;
}
