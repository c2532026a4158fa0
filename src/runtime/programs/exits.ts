// Why a process failed, in words that follow its name.
import { type CommandLimits, type Exit, ranOutOfDisk } from "../../sandboxes/protocol.ts";

/** What `sh` exits with. */
const SHELL_CODES: Record<number, string> = {
  126: "could not be started, as its command is not executable",
  127: "could not be started, as its command was not found",
};

/** Undefined if it succeeded. `logEnd` shows a full disk that has had room again since. */
export function failureOf(
  exit: Exit,
  limits: CommandLimits,
  logEnd: string,
): { code: string; cause: string } | undefined {
  const { exitCode, signal, stoppedAt } = exit;
  const atLimit = (limit: string): { code: string; cause: string } => ({ code: "sandbox_limit", cause: limit });
  if (stoppedAt === "memory") return atLimit(`used more than ${limits.memoryMb} MiB of memory (command_memory_mb)`);
  if (stoppedAt) return atLimit(`had more than ${limits.processes} processes and threads (command_processes)`);
  // Its files may be cut short, whatever it says.
  if (ranOutOfDisk(exit, logEnd)) return atLimit("filled the sandbox's disk (disk_mb)");
  if (exitCode === 0) return undefined;
  if (exitCode === null) return { code: "program_failed", cause: `was ended by the signal ${signal}` };
  const known = SHELL_CODES[exitCode];
  return { code: "program_failed", cause: known ? `${known} (exit code ${exitCode})` : `exited with code ${exitCode}` };
}
