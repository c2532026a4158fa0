// Reads the values that several commands take. Each throws a `UsageError` for one that is malformed.
import { type ModelChoice, parseModelName } from "../domain/model.ts";
import { UsageError } from "./command.ts";

const FROM_ONE = /^[1-9]\d*$/;

export function limitOf(written = "20"): number {
  if (!FROM_ONE.test(written)) throw new UsageError("--limit takes a whole number from 1.");
  return Number(written);
}

export function versionOf(written: string | undefined): number | undefined {
  if (written === undefined) return undefined;
  if (!FROM_ONE.test(written)) throw new UsageError(`A version is a number, not '${written}'.`);
  return Number(written);
}

export function modelOf(written: string): ModelChoice {
  const model = parseModelName(written);
  if (!model) throw new UsageError(`Write a model as PROVIDER/ID, not as '${written}'.`);
  return model;
}
