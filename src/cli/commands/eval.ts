import type { Environment } from "../../settings/settings.ts";
import { evaluate, OPTIONS_HELP } from "../evaluation/evaluate.ts";

export const USAGE = `Usage: harness-engine eval FILE...

Runs the cases in these files and folders, on the live version unless --on names another. Exits with 1 unless all pass.

${OPTIONS_HELP}`;

export async function run(args: string[], environment: Environment): Promise<number> {
  const evaluations = await evaluate(args, environment, USAGE, 0);
  const hasPassed = evaluations.every(
    ({ status, variants }) => status === "completed" && variants.every(({ failed, errors }) => failed + errors === 0),
  );
  return hasPassed ? 0 : 1;
}
