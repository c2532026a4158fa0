// All that tells one coding harness from another. One driver runs them all, over the Agent Client Protocol.
import type { IncomingHttpHeaders } from "node:http";
import type { ModelChoice, ToolCall } from "../contract.ts";

/** The same in every isolated sandbox. */
export const WORKSPACE = "/sandbox/workspace";
export const HOME = "/sandbox/home";
/** What the engine gives a program each time that it starts. No snapshot holds it. */
export const GIVEN = "/sandbox/given";
/** The agent's prompt, for a program that takes none over the protocol. */
export const PROMPT_FILE = `${GIVEN}/prompt.md`;

/** A program may wait this long for one of the engine's tools, since a person may have to approve the call. */
export const TOOL_PATIENCE_MS = 7 * 24 * 3600 * 1000;

/** Who makes a model request: the main thread, a subagent, or a side task such as a title or a summary. */
export type Asker = "main" | "side" | { subagent: string };

export interface CodingProgram {
  /** Run with `sh`. It speaks the protocol on standard input and output. */
  command: string;
  /** A value may name a variable of the wires, such as `OPENAI_BASE_URL`, as a shell would between braces. */
  env(model: ModelChoice): Record<string, string>;
  /** By path under `$HOME`. They are written at each start. */
  files?: Record<string, string>;
  /** The `_meta` with which its sessions are opened. */
  sessionMeta?: Record<string, unknown>;
  /** The session mode in which it asks for no permission. The engine's gates stand before it. */
  mode?: string;
  /** Under `$HOME`. Absent if it has no skills. */
  skillsFolder?: string;
  /** The names that `interrupt_on.program` may use. Absent if they are not known. */
  tools?: readonly string[];
  /** It would go on working while its question is open, and could end its turn before the answer. It gets no forms. */
  asksWithoutWaiting?: boolean;
  /** It ignores a message that begins with a slash and is none of its commands. */
  dropsUnknownCommands?: boolean;
  /** Matches what it adds to each tool result for its model. People are shown the result without that. */
  resultTrailer?: RegExp;
  /** What a call says to the user, if it is to a tool for that. It is added to the answer. */
  wordsOf?(call: ToolCall): string | undefined;
  /** Those of its tools that start a subagent. */
  delegatingTools?: readonly string[];
  /** A tool whose input is a script, and the tools that it calls. A rule for either binds the other. */
  scripting?: { tool: string; calls: readonly string[] };
  /**
   * For a request that offers tools. Without this, the answer is what the program says over the protocol, which may lag
   * behind its calls.
   */
  askerOf?(headers: IncomingHttpHeaders, sessionId: string): Asker;
  /** Under `$HOME`: the JSON lines of a session, if the program writes them only after it has asked the model. */
  lateSessionFile?(sessionId: string): string;
  /** Under `$HOME`: what to remove if it cannot read its session, since it might not start with that either. */
  sessionFolder?: string;
}

export interface CodingDescriptor extends CodingProgram {
  id: string;
  displayName: string;
  description: string;
  /** The npm package that has its command, and the version that the engine is tested with. */
  package: [name: string, version: string];
  /** The package of the program itself, where `package` is an adapter that depends on it. */
  wraps?: string;
  /** The oldest Node.js that the package runs on. */
  node?: [major: number, minor: number];
  /** It searches with ripgrep, which its package lacks and which it would try to download. */
  needsRipgrep?: boolean;
  /** Absent if it takes any. */
  providers?: string[];
}
