// What a source of tools gives the broker.

import type { Hold, Reserve } from "../common/byte-budget.ts";
import type { Agent, DecisionKind } from "./agent.ts";
import type { Approvers } from "./approvers.ts";
import type { Incarnation } from "./incarnation.ts";
import type { ConnectionRequest, FormReply } from "./input-request.ts";
import type { JsonObject, ToolDescriptor, ToolResult } from "./messages.ts";
import type { Scope } from "./scope.ts";

/** By server id, the names of all its tools, whether or not an agent has them. Undefined if it could not be asked. */
export type Listed = ReadonlyMap<string, ReadonlySet<string> | undefined>;

export interface CallContext {
  scope: Scope;
  callId: string;
  signal: AbortSignal;
  /** The call began in an earlier run, and a pause cut it off. Only a `resumable` tool is told so. */
  isResumed?: boolean;
  /** What the client answered, for a tool of its own. */
  clientResult?: ToolResult;
  /** The answer to the form that this call asked for, in an earlier run. */
  reply?: FormReply;
  /** The call's room in memory for large content, until its result is stored. A delegation has none. */
  hold?: Hold;
  /** Runs `agent` on `prompt` under this call's namespace, or carries on where it paused, and gives its answer. */
  delegate(agent: Agent, prompt: string): Promise<string>;
}

/** How a call waits for room in memory, before it loads something large. */
export function reserveFor({ hold, signal }: Pick<CallContext, "hold" | "signal">): Reserve {
  return (bytes) => hold?.resize(bytes, signal);
}

export interface Tool extends ToolDescriptor {
  /** How an agent names it: by `name` or by `alias`. */
  origin: { server: string; name: string; alias?: string };
  /** What arguments are checked against, where that is not the `inputSchema` that the model is shown. */
  checkedSchema?: JsonObject;
  /** It declares itself read-only or idempotent, so a call with an unknown outcome may be made again. */
  repeatable?: boolean;
  /** A pause may cut a call off. `run` is then called again with `isResumed`, and must not repeat what it has done. */
  resumable?: boolean;
  /** It may reject with `InputNeeded`. `run` is then called again, once a person has answered. */
  asks?: boolean;
  /** It declares that it changes nothing. */
  readOnly?: boolean;
  /** It touches nothing but the conversation's own files and sandbox, so it really runs in an evaluation. */
  contained?: boolean;
  /** It declares that it destroys something. */
  destructive?: boolean;
  /** `form` asks the user for the values of its `fields` argument. `delegation` only calls `delegate`. A client runs `client`. */
  kind?: "form" | "delegation" | "client";
  /** The decisions to offer where this call needs one whatever `interrupt_on` says. */
  gate?(args: JsonObject): readonly DecisionKind[] | undefined;
  /** Who decides on its calls, besides the approvers of the agents that make them. */
  approvers?: Approvers;
  /** Its server, if that has `notify` and so is told when a call waits for these approvers. */
  notifies?: Incarnation;
  /**
   * Called at most once per call (but see `resumable` and `asks`), with arguments that fit the schema. A result is an answer, even an error. A
   * rejection means that the outcome is unknown; only an `EngineError`'s message reaches the model and the client.
   */
  run(args: JsonObject, context: CallContext): Promise<ToolResult>;
}

/** All that limits and gates look at. Of a program's own tool the engine has no more than this. */
export type ToolOutline = Omit<Tool, "run">;

export const checkedSchemaOf = (tool: ToolOutline): JsonObject => tool.checkedSchema ?? tool.inputSchema;

/** A binary file is loaded only when it is used. `load` gives undefined if its content has been deleted since. */
export type GivenFile = string | { size: number; sha256: string; load(): Promise<Buffer | undefined> };

export interface ToolSet {
  tools: Tool[];
  /** For the client, which gets each once in a turn. */
  warnings?: string[];
  /** A section to append to the system prompt. */
  guidance?: string;
  /** By path, for a coding harness, which finds skills among its own files. */
  skillFiles?: ReadonlyMap<string, GivenFile>;
  /** What could not be loaded and why, a line each, for the model. */
  unavailable?: string[];
  /** The servers whose tools are missing until the user connects an account, or allows this agent to use it. */
  connections?: ConnectionRequest[];
  /** These tools stop working without `caller.token`, so the run may move to another replica only together with it. */
  needsCallerToken?: boolean;
  /** The MCP servers whose tools the agent's guards may name. */
  listed?: Listed;
  /** Whether those of `servers` that it has tools of are still stored as they were when it was loaded. */
  isCurrent?(servers: ReadonlySet<string>): Promise<boolean>;
}

/** Called for each scope of each run, so it must be cheap when warm. One broken server or skill is only a warning. */
export type ToolSource = (scope: Scope) => ToolSet | Promise<ToolSet>;

export const NO_TOOLS: ToolSet = { tools: [] };

/** Tells both the client and the model why something is missing. */
export function unavailable(...reasons: string[]): ToolSet {
  return { tools: [], warnings: reasons, unavailable: reasons };
}

/** Clients take a result for a failure by this prefix. */
export function failure(reason: string): ToolResult {
  return { text: `ERROR: ${reason}`, isError: true };
}

export function toolFailure(name: string, reason: string): ToolResult {
  return failure(
    `Tool '${name}' failed: ${reason}\nYou can retry with different arguments or try a different approach.`,
  );
}
