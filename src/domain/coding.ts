// Which harnesses are whole coding programs, with prompts and tools of their own. The console imports this file, so it
// imports nothing.

export const CODING_HARNESSES: readonly string[] = ["claude_code", "codex", "opencode", "acp"];

export function isCoding({ harness }: { harness?: { id?: unknown } | null }): boolean {
  return CODING_HARNESSES.includes(harness?.id as string);
}

/** Whether a program runs its turns, with calls and a workspace that only the program can carry on with. */
export function isHosted(agent: { harness?: { id?: unknown } | null; program?: unknown }): boolean {
  return Boolean(agent.program) || isCoding(agent);
}

/** The top-level agent's note of the repository that the workspace began as. */
export const REPOSITORY_NOTE = "repository";
/** In the workspace's repository, this names the note's `commit`. */
export const BASE_REF = "refs/harness-engine/base";

export interface RepositoryNote {
  url: string;
  ref?: string;
  commit: string;
}
