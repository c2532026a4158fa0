// How a process's failure reaches the one who called it.
import type { Access } from "../../access/access.ts";
import type { Scope } from "../../domain/scope.ts";

/** Only the two ends of a log are kept, but all of it passes through the engine. */
export const MAX_LOG_CHARACTERS = 64_000_000;
export const QUOTED_LOG_CHARACTERS = 4000;
export const NOT_REPLAYABLE = "Without bubblewrap its requests are not confined, so running it again could repeat them";

export async function mayEdit(access: Pick<Access, "allows">, { caller, agent }: Scope): Promise<boolean> {
  const [isAllowed = false] = await access.allows(caller, "write", "agent", [agent]);
  return isAllowed;
}

/** `message`, with the end of the log for those who may edit the agent. */
export async function withLog(
  access: Pick<Access, "allows">,
  scope: Scope,
  message: string,
  logEnd: string,
): Promise<string> {
  // A subagent's failure goes to its parent's model, which could repeat the log to anyone.
  return logEnd && !scope.parent && (await mayEdit(access, scope)) ? `${message}.\nIts log ends:\n${logEnd}` : message;
}
