// A program's model calls: limited, counted and recorded, with a gate on each call in a reply.

import { stringifyJson } from "../../common/exact-json.ts";
import { digest } from "../../common/hash.ts";
import type { Agent } from "../../domain/agent.ts";
import type { ToolCall } from "../../domain/messages.ts";
import { RunFailure } from "../../domain/policy.ts";
import { piiScreen } from "../../models/policies/pii.ts";
import type { ModelExchange, RelayedReply, RelayHost, RuledReply, Ruling } from "../../models/relay/host.ts";
import { enforceStepLimits } from "../limits.ts";
import { warnOnce } from "../run-scope.ts";
import { diverged, letCatchUp, onHangUp, type Wires } from "./calls.ts";
import { type Fingerprint, fingerprintOf } from "./fingerprint.ts";
import type { Follower, Following } from "./follower.ts";
import { OwnTools } from "./own-tools.ts";
import { type Produced, produce } from "./provider-call.ts";
import { callIdsOf, type ModelRecord } from "./record.ts";
import type { Serving } from "./serving.ts";

/** Of the result of a program's own tool, which is kept only for people to read. */
const SHOWN_RESULT_CHARACTERS = 100_000;

/**
 * In a replay, a request that equals no record may be the next record's with a changed prompt, or a new one from another
 * branch of the program. So it waits this long for an exact match to take that record, and only then takes it itself.
 * After the first such wait the prompts are known to vary, and it waits only for requests that were sent together.
 */
const FIRST_CLAIM_MS = 1500;
const LATER_CLAIM_MS = 50;

export class ModelWire implements RelayHost {
  readonly ownTools: OwnTools;

  /** By the provider's id, the calls that the program has been given and has not answered. */
  readonly #given = new Map<string, string>();
  readonly #underWay = new Set<{ overlapped?: boolean }>();
  #claimMs = FIRST_CLAIM_MS;
  #isClaiming = false;

  /** `current` gives the latest run. `isEngineTool` says whether the program got a tool from the engine, over MCP. */
  constructor(
    private readonly wires: Wires,
    private readonly current: () => Serving,
    private readonly isEngineTool: (name: string) => boolean,
    private readonly follower?: Follower,
  ) {
    this.ownTools = new OwnTools(follower);
  }

  get agent(): Agent {
    const { agent, rehearsal } = this.current().scope;
    // A provider's own tool runs where no case can answer for it.
    return rehearsal && agent.program ? { ...agent, program: { ...agent.program, provider_tools: [] } } : agent;
  }

  screen(text: string): string {
    const { agent, edited } = this.current().scope;
    return piiScreen(agent, edited)(text);
  }

  recall(key: string): unknown {
    return this.current().scope.notes.get(`program.${key}`);
  }

  remember(key: string, value: unknown): Promise<void> {
    return this.wires.bridge.within(({ scope }) => scope.notes.set(`program.${key}`, value));
  }

  warn(message: string): void {
    this.wires.bridge.within(({ scope }) => warnOnce(scope, [message])).catch(() => {});
  }

  async exchange(exchange: ModelExchange): Promise<RuledReply> {
    const { bridge, replay } = this.wires;
    bridge.noticeModelCall();
    const { key, shape } = fingerprintOf(exchange.identity);
    const names = exchange.tools.map(({ name }) => name);
    const [path] = exchange.identity.split("\n", 1);
    const tools = digest([path, ...names], "base64url").slice(0, 6);
    this.ownTools.noteOffered(names);
    let record = replay.takeModel({ key, shape });
    const wasMistaken = !record && replay.wasMistaken({ key, shape });
    // A coding harness's threads offer the same tools, so its place in the order says nothing of a request.
    if (!record && !wasMistaken && !this.follower) record = await this.#claimNext(tools, exchange.signal);
    // A retry may come while the first request is still being gated, and must not get a second reply with the same calls.
    const offerToRetry = (kept: ModelRecord): void => onHangUp(exchange.signal, () => replay.giveBack(key, kept));
    if (record) offerToRetry(record);
    else replay.doubtOrder();
    let following: Following = {};

    const outcome = await bridge.request(exchange.signal, async (serving): Promise<Produced<RuledReply>> => {
      if (wasMistaken) throw diverged("one of its model calls was given the reply to another");
      const recordResults = (): void => this.#takeResults(serving, exchange);
      if (!this.follower) recordResults();
      else {
        const followed = await this.follower.follow(serving, exchange, { recordResults, hasReply: Boolean(record) });
        if ("error" in followed) return followed;
        following = followed;
        record ??= following.stored;
      }
      const isNew = !record;
      if (!record) {
        const produced = await this.#call(serving, exchange, { key, shape, tools }, following).finally(
          () => following.saved,
        );
        if ("error" in produced) return produced;
        record = produced.value;
        offerToRetry(record);
      }
      await following.saved;
      return { value: await this.#rule(serving, exchange, record, isNew, following) };
    });
    if ("error" in outcome) throw outcome.error;
    replay.tell(() => stringifyJson(outcome.value.reply));
    return outcome.value;
  }

  async repeat(exchange: ModelExchange): Promise<void> {
    const outcome = await this.wires.bridge.request(exchange.signal, async (serving) => {
      const { run, scope } = serving;
      const produced = await produce(serving, exchange);
      if ("value" in produced) run.record([run.spend({ namespace: scope.namespace, usage: produced.value.usage })]);
      return produced;
    });
    if ("error" in outcome) throw outcome.error;
  }

  /** The next record, for a call that equals none. If two want it, nothing says whose it is. */
  async #claimNext(tools: string, hangUp: AbortSignal): Promise<ModelRecord | undefined> {
    const { replay } = this.wires;
    if (this.#isClaiming || !replay.nextModel(tools)) return undefined;
    this.#isClaiming = true;
    await letCatchUp(this.wires, hangUp, this.#claimMs, () => replay.nextModel(tools) !== undefined);
    this.#isClaiming = false;
    this.#claimMs = LATER_CLAIM_MS;
    return replay.takeNextModel(tools);
  }

  #takeResults(serving: Serving, { results }: ModelExchange): void {
    for (const { callId: providerId, text, isError } of results) {
      const callId = this.#given.get(providerId);
      this.#given.delete(providerId);
      const direct = callId && serving.call(callId);
      // After a crash the program runs its tool again, and the outcome is then no longer unknown.
      if (!direct || (direct.result && !direct.result.outcome)) continue;
      const { namespace } = serving.scope;
      const { within } = serving.run.transcript.openCalls(namespace).find(({ call }) => call.id === callId) ?? {};
      const open = { call: direct.call, namespace, direct: true, within };
      const trailer = this.follower?.resultTrailer;
      const shown = trailer ? text.replace(trailer, "") : text;
      const result = { text: shown.slice(0, SHOWN_RESULT_CHARACTERS).toWellFormed(), isError };
      serving.close(open, result);
    }
  }

  async #call(
    serving: Serving,
    exchange: ModelExchange,
    identity: Fingerprint & Pick<ModelRecord, "tools">,
    following: Following,
  ): Promise<Produced<ModelRecord>> {
    const { run, scope, equipment } = serving;
    const { namespace } = scope;
    run.checkpoint();
    enforceStepLimits(scope, run.plan.turn.maxTokens);
    const began = performance.now();
    const call = { namespace, text: "", overlapped: this.#underWay.size > 0 || undefined };
    for (const other of this.#underWay) other.overlapped = true;
    this.#underWay.add(call);
    run.unfinished.add(call);
    let produced: Produced<RelayedReply>;
    try {
      // A defined agent is given the notice as its model's answer. A program would take that for a real one.
      const notice = equipment.guards.map((guard) => guard.endTurn?.()).find(Boolean);
      if (notice) throw new RunFailure("run_limit_exceeded", notice);
      produced = await produce(serving, exchange, following.sink);
    } finally {
      this.#underWay.delete(call);
      run.unfinished.delete(call);
    }
    run.signal.throwIfAborted();
    following.onProduced?.(produced);
    if ("error" in produced) return produced;

    const { calls: given, ...reply } = produced.value;
    const { usage, model, estimatedTokens } = reply;
    const data = { usage, model, duration_ms: Math.round(performance.now() - began), namespace };
    run.record(
      [{ ...run.spend({ namespace, usage }, estimatedTokens), modelCalls: 1 }],
      [{ type: "usage.updated", data }],
    );
    await following.saved;
    // The broker shows and gates a call of the engine's own tool when it arrives over MCP.
    const own = given.filter(
      (each) => !this.isEngineTool(each.name) || this.ownTools.isGated(serving, exchange.tools, each),
    );
    const ids = serving.open(own, following.within);
    const calls = given.map((each) => (own.includes(each) ? { id: each.id, callId: ids[own.indexOf(each)] } : each));
    const fields = {
      ...identity,
      by: this.wires.by,
      reply,
      calls,
      overlapped: call.overlapped,
      isMain: following.isMain,
    };
    return { value: serving.keep<ModelRecord>({ wire: "model", ...fields } as ModelRecord) };
  }

  async #rule(
    serving: Serving,
    exchange: ModelExchange,
    record: ModelRecord,
    isNew: boolean,
    following: Following,
  ): Promise<RuledReply> {
    const unruled = callIdsOf(record)
      .map((id) => serving.call(id))
      .filter(({ started, result }) => !started && !result)
      .map(({ call }) => call);
    const tools = unruled.map(({ name }) => this.ownTools.outline(serving, exchange.tools, name));
    await serving.settle(
      unruled.map(({ id }) => id),
      isNew,
      tools,
    );
    if (isNew) void serving.run.writer.flush();

    const ruled = record.calls.map((kept): [ToolCall, Ruling] => {
      if (!("callId" in kept)) return [kept, {}];
      const { call, started, verdict, result } = serving.call(kept.callId);
      if (started) this.#given.set(kept.id, kept.callId);
      const args = verdict?.outcome === "approved" ? verdict.args : undefined;
      return [{ ...call, id: kept.id }, started ? { args } : { refusal: result }];
    });
    const given = ruled.flatMap(([call, { refusal }]) =>
      refusal ? [] : { ...call, callId: this.#given.get(call.id) },
    );
    await following.beforeGiving?.(given);
    return {
      reply: { ...record.reply, calls: ruled.map(([call]) => call) },
      rulings: ruled.map(([, ruling]) => ruling),
    };
  }
}
