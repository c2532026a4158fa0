import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { Caller } from "../access/caller.ts";
import type { Agent } from "../agents/agent.ts";
import type { DroppedFile } from "../attachments/screening.ts";
import { deferred } from "../common/deferred.ts";
import type { Conversation } from "../conversations/conversation.ts";
import type { TranscriptFact } from "../conversations/facts.ts";
import type { GatedCall, Interrupt, TurnContext } from "../conversations/interrupt.ts";
import { headOf, type Journal } from "../conversations/journal.ts";
import type { Namespace } from "../conversations/messages.ts";
import { Transcript } from "../conversations/transcript.ts";
import { addUsage, type Usage } from "../models/model.ts";
import type { NewEvent } from "./events.ts";
import { RunFailure } from "./policy.ts";
import type { RunRecord } from "./records.ts";
import { RunLog } from "./run-log.ts";
import type { RunServices } from "./services.ts";

/** For an agent that sets no limit of its own. */
const MAX_TOOL_CALLS = 10_000;

/** Unwinds an agent's loop between two steps, for a pause or a hand-over. It is an outcome, never a fault. */
export class Suspended extends Error {}

export type Outcome =
  | { status: "completed" | "cancelled" }
  | { status: "parked" }
  | { status: "paused"; interrupt: Interrupt }
  | { status: "failed"; error: unknown };

/** What a run has used so far. It moves with the run from replica to replica. */
export interface Spent {
  usage: Usage;
  toolCalls: number;
}

export interface RunPlan {
  record: RunRecord;
  /** As this run uses it: with the override, the conversation's harness and a resolved model. */
  agent: Agent;
  caller: Caller;
  turn: TurnContext;
  conversation: Conversation;
  /** `adopt` carries on a run that another replica parked. */
  entrance: "start" | "resume" | "continue" | "adopt";
  spent?: Spent;
  /** Files that came with the message, and that the model will not get. */
  droppedFiles?: readonly DroppedFile[];
}

/** The state of a run that this replica holds, shared by the loops of its agent and subagents. */
export class Run {
  readonly transcript: Transcript;
  readonly log: RunLog;
  readonly spent: Spent;
  /** Text of model calls that have not ended, to keep if the run stops. */
  readonly unfinished = new Set<{ namespace: Namespace; text: string }>();
  /** Its tools act with the caller's own token. */
  needsCallerToken = false;
  /** When the top-level agent's tools were loaded, and how many they are. */
  setUp: { at: number; tools: number } | undefined;

  readonly #controller = new AbortController();
  readonly #outcome = deferred<Outcome>();
  #stopped = false;
  #interrupt: Interrupt | undefined;
  #parking = false;

  constructor(
    readonly services: RunServices,
    readonly plan: RunPlan,
  ) {
    const { conversation, entrance } = plan;
    const lastSequence = entrance === "adopt" ? (conversation.latestRun?.lastSequence ?? 0) : 0;
    this.transcript = new Transcript(conversation.transcript);
    const within = { caller: plan.caller, runId: plan.record.run_id };
    // An entry of text deltas alone is not a step.
    const append: Journal["append"] = (head, content) => {
      const work = (): Promise<boolean> => services.journal.append(head, content);
      if (content.ended) return services.observer.step("thread_state.commit", within, work);
      return content.facts ? services.observer.step("thread_state.write", within, work) : work();
    };
    this.log = new RunLog({ append }, headOf(conversation), lastSequence, (error) =>
      this.stop({ status: "failed", error }),
    );
    this.spent = plan.spent ?? { usage: {}, toolCalls: 0 };
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get stopped(): boolean {
    return this.#stopped;
  }

  /** Settles with the first call of `stop`, without waiting for a harness or a tool to notice. */
  get outcome(): Promise<Outcome> {
    return this.#outcome.promise;
  }

  /** Whether another replica could carry it on. The caller's token crosses only sealed. */
  get canMove(): boolean {
    const mayNeedToken = this.needsCallerToken || !this.setUp;
    return !(mayNeedToken && this.plan.caller.token && !this.services.settings.HARNESS_ENGINE_SECRET);
  }

  /** The first outcome counts. From then on the run's loops can record nothing, and so start nothing. */
  stop(outcome: Outcome): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#outcome.resolve(outcome);
    // A run that completes has nothing left to abort.
    if (outcome.status !== "completed") this.#controller.abort();
  }

  /** Stops a run whose loops have all unwound with `Suspended`. */
  stopSuspended(): void {
    this.stop(this.#interrupt ? { status: "paused", interrupt: this.#interrupt } : { status: "parked" });
  }

  record(facts: readonly TranscriptFact[], events?: readonly NewEvent[]): void {
    if (this.#stopped) throw new Error("The run has stopped");
    for (const fact of facts) this.transcript.apply(fact);
    this.log.add(facts, events);
  }

  /** Asks a person. If a sibling already has, this loop stops too, and asks when the run is resumed. */
  pause(type: Interrupt["type"], namespace: Namespace, calls: GatedCall[]): never {
    const { agent, turn } = this.plan;
    this.#interrupt ??= { id: randomUUID(), type, agentName: agent.name, namespace, calls, turn };
    throw new Suspended();
  }

  /** Asks the run to stop at its next step, for another replica to carry on. */
  park(): void {
    this.#parking = true;
  }

  /** Every loop passes here before a model call and before its tools start. */
  checkpoint(): void {
    this.signal.throwIfAborted();
    if (this.#interrupt || (this.#parking && this.canMove)) throw new Suspended();
  }

  addUsage(usage: Usage): void {
    addUsage(this.spent.usage, usage);
  }

  countToolCalls(count: number): void {
    this.spent.toolCalls += count;
    const limit = this.plan.agent.limits?.max_tool_calls ?? MAX_TOOL_CALLS;
    if (this.spent.toolCalls <= limit) return;
    throw new RunFailure("run_limit_exceeded", `The run reached its limit of ${limit} tool calls`);
  }

  /** Called before each model call, since what one will cost is not known until it has ended. */
  enforceTokenLimit(): void {
    const { agent, turn } = this.plan;
    const limit = Math.min(agent.limits?.max_run_tokens ?? Infinity, turn.maxTokens ?? Infinity);
    const { input_tokens = 0, output_tokens = 0 } = this.spent.usage;
    if (input_tokens + output_tokens < limit) return;
    throw new RunFailure("run_limit_exceeded", `The run reached its limit of ${limit} tokens`);
  }

  enforceDeadline(now: number): void {
    const { agent, record } = this.plan;
    const ceiling = this.services.settings.HARNESS_ENGINE_MAX_RUN_SECONDS;
    const limit = Math.min(agent.limits?.max_run_seconds ?? ceiling, ceiling);
    if (now < record.created_at.getTime() + limit * 1000) return;
    const error = new RunFailure("run_limit_exceeded", `The run reached its limit of ${limit} seconds`);
    this.stop({ status: "failed", error });
  }
}
