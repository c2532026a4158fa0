import { existsSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { type CaseResult, runConformance } from "../../conformance/kit.ts";
import { readPasses } from "../../harnesses/certification.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";

export const USAGE = `Usage: harness-engine conformance ID... [--record FILE]

Tries each harness against a scripted model. Your own is found through HARNESS_ENGINE_HARNESS_MODULES.
--record keeps the passes in FILE, for HARNESS_ENGINE_CERTIFICATIONS, and takes out a harness that fails.
LOG_LEVEL=error shows the stack of what a harness threw.`;
const MARKS = { passed: "ok  ", failed: "FAIL", skipped: "skip" };

function print({ name, status, reason }: CaseResult): void {
  process.stdout.write(`  ${MARKS[status]} ${name}\n${reason ? `${reason.trim().replace(/^/gm, "         ")}\n` : ""}`);
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const options = { record: { type: "string" } } as const;
  const { positionals: ids, values } = parseArgs({ args, options, allowPositionals: true });
  if (ids.length === 0) throw new UsageError(USAGE);
  const recorded = values.record && existsSync(values.record) ? readPasses(values.record) : [];
  const passes = new Map(recorded.map((pass) => [pass.harness, pass]));

  for (const id of ids) {
    process.stdout.write(`${id}\n`);
    const { results, pass } = await runConformance({ id, environment }, print);
    const counts = Object.keys(MARKS).map(
      (kind) => `${results.filter(({ status }) => status === kind).length} ${kind}`,
    );
    process.stdout.write(`${id} ${pass ? "conforms" : "does not conform"}: ${counts.join(", ")}\n\n`);
    if (pass) passes.set(id, pass);
    else passes.delete(id);
  }
  if (values.record) writeFileSync(values.record, `${JSON.stringify([...passes.values()], null, 2)}\n`);
  return ids.every((id) => passes.has(id)) ? 0 : 1;
}
