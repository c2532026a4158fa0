// What the engine and a worker say to each other. It is private, and any change to it takes a new version.
//
// To the worker: hello, authenticate, describe, load, drive, produce, abort, retire, ping, launch, and the workspace's calls.
// To the engine: callModel, toolResult, reportModel, delta, saveState, stopAtLimit, superseded.
import { z } from "zod";
import type { ClaudeSettings } from "../harnesses/claude/harness.ts";
import type { HarnessTurn, JsonObject, Message, ToolDescriptor } from "../harnesses/contract.ts";
import type { NetworkGrant } from "./network/protocol.ts";

export const PROTOCOL_VERSION = 3;
export const WORKER_PORT = 8700;
/** The descriptor on which a worker that is a child process is connected. */
export const WORKER_DESCRIPTOR = 3;
export const STALE_LEASE = "stale_lease";
export const WORKER_MISMATCH = "worker_mismatch";

/** The largest file that passes between the agent's files and its shell. */
export const MAX_SYNCED_FILE_BYTES = 4 * 1024 * 1024;
export const MAX_WORKER_MESSAGE_BYTES = 24 * 1024 * 1024;
/** Until it has authenticated, a connection can take up next to none of a worker's memory. */
export const MAX_STRANGER_MESSAGE_BYTES = 4096;
export const MAX_SYNCED_CHANGES = 10_000;

/** A worker serves the binding that it first hears of, for the holder of that binding's latest lease. */
export interface Lease {
  /** Cannot be guessed, and stands for one caller in one epoch of one conversation. */
  binding: string;
  generation: number;
}

/** The engine's answer to the challenge that `hello` gave it. */
export interface Proof extends Lease {
  signature: string;
}

/** Where a worker finds a harness. It holds no credential. */
export type HarnessSource = { id: string; claude: ClaudeSettings } | { module: string };

/** A list that begins with the first `kept` items of the last one, so that a turn costs only what is new. */
export interface Continued<Item> {
  kept: number;
  added: readonly Item[];
}

const COPIED = [
  "agentId",
  "conversationId",
  "sessionId",
  "system",
  "generalPurpose",
  "prompt",
  "model",
  "profileId",
  "state",
] as const;
type Copied = Pick<HarnessTurn, (typeof COPIED)[number]>;

/** The members of a turn that cross as they are. */
export function copiedOf(turn: Copied): Copied {
  return Object.fromEntries(COPIED.map((name) => [name, turn[name]])) as Copied;
}

export interface Drive extends Copied {
  /** Good for this turn on this connection, until the turn ends. */
  token: string;
  generation: number;
  harnessId: string;
  /** As the agent has them. Only the worker has a module's own schema. */
  options: JsonObject;
  history: Continued<Message>;
  tools: Continued<ToolDescriptor>;
}

export type FileVersions = [path: string, version: string][];

export interface Sync {
  /** Of all the agent's files. */
  versions: FileVersions;
  /** Names the user's turn. */
  turn: string;
  /** Whether what an earlier turn left in the temporary folder stays. */
  keep: boolean;
}

export interface FileCopy {
  path: string;
  version: string;
  base64: string;
}

/** For all of a command's processes together. */
export interface CommandLimits {
  /** Absent in a pod, whose own limit covers the command. */
  memoryMb?: number;
  /** Threads count too, as they do in the kernel's own limits. */
  processes: number;
  /** The kernel counts processes by user. It can enforce a limit only if no other sandbox runs as the same one. */
  hasOwnUser: boolean;
}

/** The engine interrupts one whose time is up, since only it knows for how long the turn was paused. */
export interface Command {
  command: string;
  network: NetworkGrant;
  limits: CommandLimits;
}

export const executionSchema = z.object({
  output: z.string(),
  /** Null if it was killed. */
  exitCode: z.int().nullable(),
  /** The limit at which it was stopped. The engine enforces `seconds`, and the worker the others. */
  stoppedAt: z.enum(["seconds", "memory", "processes"]).optional(),
  filledDisk: z.boolean(),
  /** How many processes it left running. They were killed. */
  leftRunning: z.int(),
});
export type Execution = z.output<typeof executionSchema>;

/** A hosted program. The worker opens the channels that `channelsOf` names for it. */
export interface Launch {
  id: string;
  command: string;
  /** For standard input. Without it, that is what the engine writes to the channel of the output. */
  input?: string;
  /** Where a value names a variable of the wires, as in `${OPENAI_BASE_URL}`, that is filled in. */
  env?: Record<string, string>;
  /** Puts what a setup installs on its `PATH`. A setup starts in the code's folder, and has no model and no tools. */
  role?: "program" | "setup" | "workspace setup";
  network: NetworkGrant;
  limits: CommandLimits;
}

/** Replaces whatever is at `path` with a file or a link, or else with nothing. */
export interface Placing {
  path: string;
  base64?: string;
  link?: string;
}

/** Text that a program is about to append to a file, beyond the first `after` bytes. */
export interface AwaitedText {
  path: string;
  text: string;
  after: number;
}

export const isSetup = ({ role }: Pick<Launch, "role">): boolean => role === "setup" || role === "workspace setup";

export const exitSchema = executionSchema.omit({ output: true }).extend({ signal: z.string().max(32).nullable() });
export type Exit = z.output<typeof exitSchema>;

/** Programs such as gzip remove what they could not finish, and then only their output shows that the disk was full. */
export const ranOutOfDisk = ({ filledDisk, exitCode }: Exit, output: string): boolean =>
  filledDisk || (exitCode !== 0 && output.includes("No space left on device"));

/** Each connection that a program makes to the engine is one channel of `wires`. */
export const channelsOf = (id: string): Record<"output" | "log" | "wires", string> => ({
  output: `${id} output`,
  log: `${id} log`,
  wires: `${id} wires`,
});

/** Where on its wires a program finds the agent's tools. Every other path is a model's API. */
export const MCP_PATH = "/mcp";

/** Why something in the workspace cannot be among the agent's files. */
export const UNFIT_REASONS = ["size", "name", "unreadable", "link", "special", "empty", "cache"] as const;
export type UnfitReason = (typeof UNFIT_REASONS)[number];

export interface Changes {
  written: [path: string, bytes: number][];
  /** Those of `written` that are left from an earlier command, after which they could not be saved. */
  retried: string[];
  removed: string[];
  /** Each is named once, and again if it changes. */
  unfit: [path: string, reason: UnfitReason][];
  /** There are more changes than one command may save. */
  more: boolean;
  /** The engine never asked for the changes of the command before this one. */
  followsCancelled: boolean;
}
