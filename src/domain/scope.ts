import type { Agent } from "./agent.ts";
import type { Caller } from "./caller.ts";
import type { JsonObject, Message, Namespace, ToolDescriptor } from "./messages.ts";
import type { ModelReply, ModelRequest } from "./model.ts";
import type { Rehearsal } from "./rehearsal.ts";
import type { Tally } from "./turn.ts";
import type { Retry } from "./views.ts";

/** Small JSON values that are stored with the transcript, by key. The last one written counts. */
interface Notes {
  get(key: string): unknown;
  set(key: string, value: unknown): void;
}

/** One agent's part in a run: the top-level agent's, or a subagent's. Tool sources and policies are set up with it. */
export interface Scope {
  /** With the request's override applied, and its model resolved. An edit during the run replaces it with a stricter one. */
  agent: Agent;
  /** The agent as it is stored now, if it has been edited since the turn began. Its guards apply as well. */
  edited?: Agent;
  /** The scope that delegated to this one. */
  parent?: Scope;
  namespace: Namespace;
  /** The turn's caller, also in a run that someone else began by approving a call. */
  caller: Caller;
  turnId: string;
  runId: string;
  conversationId: string;
  /** The key under which the journal stores this conversation. */
  conversationKey: string;
  /** The run has a temporary conversation. It must not read or keep anything under the id that the client gave. */
  throwaway: boolean;
  /** Set if the turn is part of an evaluation, and so must change nothing outside itself. */
  rehearsal?: Rehearsal;
  lease: {
    epoch: number;
    /** Higher for each run of the conversation, and for each replica that takes one over. */
    generation: number;
    /** The index of the user's latest message in the transcript. It stays the same through pauses. */
    turn(): number;
  };
  clientContext?: JsonObject;
  /** What the request offered. A subagent has none. */
  clientTools?: readonly ToolDescriptor[];
  notes: Notes;
  /** What this agent has used in the turn, counting the model calls that are under way. */
  tally(): Readonly<Tally>;
  /** This agent's messages since its last summary. */
  history(): readonly Message[];
  /** Their characters. */
  historySize(): number;
  /** Aborts when the run stops, for any reason, or when a subagent's time is up. */
  signal: AbortSignal;
  /** Sends the client a warning. */
  warn(message: string, code?: string): void;
  /** Tells the client that a model call is about to be made again, and why. */
  retrying(retry: Retry, message: string): void;
  /** Makes and charges a model call that is not a step of the agent, such as one that summarizes. No policy sees it. */
  callModel(request: ModelRequest): Promise<ModelReply>;
}

/** The top-level agent's scope. */
export function rootOf(scope: Scope): Scope {
  return scope.parent ? rootOf(scope.parent) : scope;
}

export type Ruled = Pick<Scope, "agent" | "edited" | "parent">;

/** The agents whose approval rules bind a scope: its own and those above it, each as it began and as it is now. */
export function rulersOf({ agent, edited, parent }: Ruled): Agent[] {
  return [agent, ...(edited ? [edited] : []), ...(parent ? rulersOf(parent) : [])];
}
