// The engine's side of the harness contract. The engine decides how a turn ended, whatever the harness makes of it.

import { deferred } from "../common/deferred.ts";
import { digest } from "../common/hash.ts";
import { cloneJson } from "../common/map-json.ts";
import { takeTurn } from "../common/pace.ts";
import { EMPTY_REPLY } from "../domain/events.ts";
import { said } from "../domain/facts.ts";
import type { AssistantMessage, Message, ToolDescriptor } from "../domain/messages.ts";
import type { DeltaSink, ModelCall, ModelReply } from "../domain/model.ts";
import { RunFailure } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import type { HarnessOutline, HarnessTurn } from "../harnesses/contract.ts";
import { breach, checkedReply, checkedStep, descriptorOf, storableState } from "../harnesses/harness-output.ts";
import type { InstalledHarness } from "../harnesses/installed.ts";
import type { Broker } from "./broker.ts";
import { BRANCH_NOTE, stateKeyOf } from "./harness-state.ts";
import { enforceStepLimits, requireBounded } from "./limits.ts";
import type { Run } from "./run.ts";
import { isGeneralPurpose, metered } from "./run-scope.ts";

const MANY_CALLS = 16;

const STATE_LOST = "The harness could not keep its own state. The conversation carries on from its history.";

export interface TurnParts {
  run: Run;
  scope: Scope;
  broker: Broker;
  system: string;
  tools: readonly ToolDescriptor[];
  callModel: ModelCall;
  installed: InstalledHarness;
  maxReplyCharacters: number;
  /** Its answer is checked, and so may not be the end of the turn. */
  isTyped: boolean;
}

/** The agent's answer, if its last message calls no tool. One that was cut off and carried on is put together again. */
export function finalText(messages: readonly Message[]): string | undefined {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || last.calls?.length) return undefined;
  let { text } = last;
  for (let index = messages.length - 2; ; index -= 2) {
    const [earlier, asked] = [messages[index - 1], messages[index]];
    if (asked?.role !== "user" || !asked.synthetic || earlier?.role !== "assistant" || !earlier.cutShort) return text;
    text = earlier.text + text;
  }
}

/** One model call: streams it to clients, records its message, and hands the message's calls to the broker. */
async function step(
  { run, scope, broker, isTyped }: TurnParts,
  signal: AbortSignal,
  produce: (sink: DeltaSink) => Promise<ModelReply>,
): Promise<AssistantMessage> {
  const { namespace } = scope;
  await broker.finished();
  run.checkpoint();
  enforceStepLimits(scope, run.plan.turn.maxTokens);
  const began = performance.now();
  const written = { namespace, text: "" };
  const isOpen = (): boolean => !signal.aborted && !run.stopped && run.unfinished.has(written);
  run.unfinished.add(written);
  const { message, usage, model, estimatedTokens } = await produce({
    text(delta) {
      if (!delta || !isOpen()) return;
      written.text += delta;
      run.writer.addDelta("content.delta", namespace, delta);
    },
    reasoning(delta) {
      if (delta && isOpen()) run.writer.addDelta("reasoning.delta", namespace, delta);
    },
  });
  // Checking many calls takes a while, and so does the harness's setting them up. Several such replies may arrive at
  // once, so each of those two jobs gets a turn of the event loop to itself.
  const hasManyCalls = (message.calls?.length ?? 0) > MANY_CALLS;
  if (hasManyCalls) await takeTurn();
  signal.throwIfAborted();
  run.unfinished.delete(written);
  const spent = run.spend({ namespace, usage }, estimatedTokens);
  const calls = message.calls?.length ? run.transcript.withUniqueIds(message.calls) : undefined;
  // The top-level agent's answer ends the turn, so no limit will ask what it cost, unless steering waits.
  if (calls || scope.parent || isTyped || !run.steering.close()) run.record([spent]);
  if (calls) requireBounded(calls);
  else if (!message.text.trim()) scope.warn("The model's reply was empty.", EMPTY_REPLY);
  const stored = { ...message, calls };
  const data = { usage, model, duration_ms: Math.round(performance.now() - began), namespace };
  run.record([said(namespace, stored)], [{ type: "usage.updated", data }]);
  if (calls) await broker.begin();
  // The top-level agent's answer is stored a moment later, in one write with the end of the run.
  else if (scope.parent) void run.writer.flush();
  if (hasManyCalls) await takeTurn();
  return stored;
}

/** Lets `harness` drive until the agent has answered, and gives the answer. */
export async function driveTurn(harness: HarnessOutline, parts: TurnParts): Promise<string> {
  const { run, scope, broker, system, tools, callModel, installed } = parts;
  const { agent, namespace, notes } = scope;
  const messages = (): readonly Message[] => run.transcript.messages(namespace);
  const stateKey = stateKeyOf(harness.id);
  const controller = new AbortController();
  const { signal } = controller;
  const ended = deferred();
  let over = false;
  let stepping = false;

  function end(reason: unknown): void {
    if (over) return;
    ended.reject(reason);
    controller.abort(reason);
  }

  /** Whatever goes wrong on the engine's side ends the turn, even if the harness would swallow it. */
  function guarded<Result>(action: () => Promise<Result>): Promise<Result> {
    const refusal = signal.aborted ? signal.reason : over && breach("went on after its turn");
    const result = refusal ? Promise.reject(refusal) : action();
    // This also keeps a call that the harness never awaits from taking the process down.
    result.catch(end);
    return result;
  }

  function takeStep(produce: (sink: DeltaSink) => Promise<ModelReply>): Promise<AssistantMessage> {
    return guarded(async () => {
      if (stepping) throw breach("made two model calls at once");
      if (finalText(messages()) !== undefined) throw breach("called the model after its answer");
      stepping = true;
      const message = await step(parts, signal, produce);
      stepping = false;
      return { role: "assistant", text: message.text, calls: message.calls && cloneJson(message.calls) };
    });
  }

  const given = [...messages()];
  const branch = [run.transcript.note([], BRANCH_NOTE) ?? []].flat();
  let history: Message[] | undefined;
  let descriptors: ToolDescriptor[] | undefined;
  // A harness gets copies, so that it can neither change the transcript nor run a tool. Few ask for the large ones.
  const turn: HarnessTurn = {
    agentId: agent._id,
    conversationId: scope.conversationId,
    sessionId: digest([run.plan.conversation.key, run.plan.record.epoch, scope.caller.subject, namespace, ...branch]),
    system,
    generalPurpose: isGeneralPurpose(scope),
    prompt: given.findLast(({ role }) => role === "user")?.text || "(no text)",
    get history() {
      history ??= cloneJson(given);
      return history;
    },
    get tools() {
      descriptors ??= tools.map(descriptorOf);
      return descriptors;
    },
    model: { ...agent.model },
    profileId: installed.profileId(agent.harness.profile_id) ?? "",
    options: harness.options.parse(agent.harness.options),
    state: storableState(notes.get(stateKey)),
    signal,
    callModel: (asked) =>
      takeStep((sink) => {
        if (!scope.parent) run.steering.hear();
        return callModel({ ...checkedStep(asked), model: agent.model, messages: messages(), tools, signal }, sink);
      }),
    reportModel(produce) {
      const checks = { maxCharacters: parts.maxReplyCharacters, onFault: end };
      const call = metered(run, scope, (request, sink) => checkedReply(produce, request, sink, checks));
      return takeStep((sink) => call({ model: agent.model, system, messages: messages(), tools, signal }, sink));
    },
    toolResult: (callId) =>
      guarded(async () => {
        const result = broker.result(callId);
        if (!result) throw breach("asked for a call that the model did not make");
        return { ...(await result) };
      }),
    saveState(state) {
      if (over || signal.aborted) return;
      const storable = storableState(state);
      if (storable === undefined) scope.warn(STATE_LOST, "harness_session_degraded");
      notes.set(stateKey, storable ?? null);
    },
    stopAtLimit: (option) => end(new RunFailure("run_limit_exceeded", `The run reached the agent's ${option}`)),
  };

  const onStop = (): void => end(scope.signal.reason);
  scope.signal.throwIfAborted();
  scope.signal.addEventListener("abort", onStop);
  try {
    await Promise.race([ended.promise, installed.drive(turn, { scope, history: given })]);
    signal.throwIfAborted();
    const answer = finalText(messages());
    if (answer === undefined) throw breach("stopped before the agent had answered");
    return answer;
  } catch (error) {
    end(error);
    if (signal.reason instanceof RunFailure) run.stop({ status: "failed", error: signal.reason });
    // Calls that have started run to their end, so that a pause or a fault beside them loses no result.
    await broker.finished();
    throw signal.reason;
  } finally {
    over = true;
    scope.signal.removeEventListener("abort", onStop);
  }
}
