// A request for a run, as every protocol states it.

import { randomBytes } from "node:crypto";
import type { InputFile } from "../attachments/screening.ts";
import { EngineError } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import { digest } from "../common/hash.ts";
import type { Caller } from "../domain/caller.ts";
import type { EarlierMessage } from "../domain/cases.ts";
import type { UserMessage } from "../domain/messages.ts";
import type { TurnOptions } from "../domain/turn.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { Answer } from "../tools/answers.ts";

const MAX_OPTION_CHARACTERS = 1_000_000;

export interface Start {
  kind: "start";
  message: UserMessage;
  files?: readonly InputFile[] | null;
  /**
   * The message does not follow the latest turn. `edit` puts it in a turn's place, `regenerate` puts that turn's own
   * message there again, and `continue` puts it at the end of the newest branch that has the turn. `follow` puts it
   * right after the turn.
   */
  branch?: { kind: "edit" | "regenerate" | "continue" | "follow"; turnId: string };
  /** The results of the client's tools that this run paused on. They count only if it still waits for them. */
  results?: { runId: string; answer: Answer };
  /** What a client that keeps its own history says came before. It counts only in a conversation that has none. */
  earlier?: readonly EarlierMessage[];
}

export interface Resume {
  kind: "resume";
  interruptId?: string;
  answer: Answer;
  /** Set only by the engine, which sends it in the name of the turn's caller once nobody has answered in time. */
  expired?: boolean;
}

export type Command =
  | Start
  | Resume
  /** With `withdraws`, the run is a paused one, and the new run only ends its turn as cancelled. */
  | { kind: "continue"; runId: string; withdraws?: true };

/** How a run comes to be on a replica: by a command, or by `adopt` if another replica parked it. */
export type Beginning = Command["kind"] | "adopt";

export interface RunRequest {
  caller: Caller;
  agentId: string;
  conversationId: string;
  command: Command;
  turn: TurnOptions;
  clientRequestId?: string;
  /**
   * What to do about a turn that is running: be refused (the default), wait for it, cancel it, or join it. `defer` is
   * also refused by a turn that is paused or about to be continued, which any other new message would abandon.
   */
  onConflict?: "reject" | "queue" | "interrupt" | "steer" | "defer";
  /** The engine itself is continuing the turn. */
  afterCrash?: boolean;
  /** The conversation must have turns already. Any other id begins one, even that of a deleted conversation. */
  mustExist?: boolean;
  /** Runs on a new conversation that nothing else can reach, and leaves the named one alone. */
  throwaway?: boolean;
  /** Started by a schedule, not by a person. */
  autonomous?: boolean;
}

export function sessionConflict(message: string): EngineError {
  return new EngineError(409, message, { code: "harness_session_conflict" });
}

/** These are stored with the run, and have no limit of their own. */
export function requireStorable({ turn, command }: RunRequest): void {
  const answer = command.kind === "resume" ? command.answer : command.kind === "start" && command.results;
  if (stringifyJson([turn.clientContext, turn.override, turn.clientTools, answer]).length <= MAX_OPTION_CHARACTERS)
    return;
  const message = `client_context, config_override, client_tools and resume_data may have ${MAX_OPTION_CHARACTERS} characters together`;
  throw new EngineError(413, message, { code: "request_too_large" });
}

/** What makes two requests the same one, if anything does. */
function idempotencyKey({ command, clientRequestId }: RunRequest): unknown[] | undefined {
  if (clientRequestId) return ["request", clientRequestId];
  if (command.kind === "continue") return ["continue", command.runId];
  return command.kind === "resume" && command.interruptId ? ["resume", command.interruptId] : undefined;
}

/** A request that is sent again gets the same id, by which its first run is found. */
export function runIdFor(request: RunRequest, { key, binding }: Conversation): string {
  const sameness = idempotencyKey(request);
  if (!sameness) return `run-${randomBytes(16).toString("hex")}`;
  return `run-${digest([key, binding?.epoch ?? 0, request.caller.subject, sameness]).slice(0, 32)}`;
}

/** Tells a repeat of a request from another request under the same key. Undefined if it has no key. */
export function inputDigest(request: RunRequest): string | undefined {
  return idempotencyKey(request) && digest([request.command, request.turn], "base64url");
}
