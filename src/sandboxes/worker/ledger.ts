// Says which files of a snapshot are copies of the agent's, and of which versions. It is a file of the snapshot itself.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { attempt } from "./attempt.ts";

export const LEDGER = ".agent-files.json";

const ledgerSchema = z.object({
  /** Path, version, and whether the copy is unchanged. */
  known: z.array(z.tuple([z.string(), z.string(), z.boolean()])),
  /** What has been reported as not among the agent's files, by its kind. Null stands for a file as it is now. */
  unfit: z.array(z.tuple([z.string(), z.string().nullable()])),
});
export type Ledger = z.output<typeof ledgerSchema>;

const EMPTY: Ledger = { known: [], unfit: [] };

const textIn = (base: string): string =>
  attempt(() => readFileSync(join(base, LEDGER), "utf8")) ?? JSON.stringify(EMPTY);

/** An unchanged ledger is not touched, or no snapshot would ever equal the last. */
export function saveLedger(base: string, ledger: Ledger): void {
  const text = JSON.stringify(ledger);
  if (text === textIn(base)) return;
  rmSync(join(base, LEDGER), { recursive: true, force: true });
  writeFileSync(join(base, LEDGER), text);
}

/** A command can write the file too. */
export function loadLedger(base: string): Ledger {
  return attempt(() => ledgerSchema.parse(JSON.parse(textIn(base)))) ?? EMPTY;
}
