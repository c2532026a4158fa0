// It also runs in browsers, so it imports only types.
import type { ToolDetail } from "./views.ts";

/** Whether a call's result is a command's output. That is so unless the call is a script, which reports each output. */
export function resultIsOutput(details: readonly ToolDetail[] = []): boolean {
  const [command, ...others] = details.filter((detail) => detail.kind === "command");
  return command !== undefined && others.length === 0 && command.output === undefined;
}
