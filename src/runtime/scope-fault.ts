import { EngineError } from "../common/errors.ts";
import { RunFailure } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";

/** The top-level agent's fault fails the run. A subagent's fails only the call that delegated to it. */
export function fault({ parent }: Scope, code: string, message: string): EngineError {
  return parent ? new EngineError(422, message, { code }) : new RunFailure(code, message);
}
