// What `execute` needs from the runtime: a command can outlive the run that started it, if it waits for an approval.
import type { ToolResult } from "../../domain/messages.ts";
import type { CallContext } from "../../domain/tool.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Execution } from "../../sandboxes/protocol.ts";
import type { Given } from "./sync.ts";

/** Its two steps have the worker's folder to themselves. A pause may come between them. */
export interface CommandJob {
  command: string;
  /** Time that the turn is paused does not count. */
  seconds: number;
  before(): Promise<Given>;
  after(given: Given, execution: Execution): Promise<ToolResult>;
}

export interface CommandRunner {
  /** Runs the command with the agent's network, or goes on with it after a pause. It never starts one twice. */
  run(context: CallContext, link: WorkerLink, job: CommandJob): Promise<ToolResult>;
}
