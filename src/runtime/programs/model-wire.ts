// A program's model calls: limited, counted and recorded, with a gate on each call in a reply.

import { closest } from "../../common/closest.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { digest } from "../../common/hash.ts";
import { type Agent, DECISIONS } from "../../domain/agent.ts";
import type { ToolCall } from "../../domain/messages.ts";
import type { DeltaSink, ModelReply, ModelRequest } from "../../domain/model.ts";
import { RunFailure, wrapModel } from "../../domain/policy.ts";
import { PROGRAM } from "../../domain/program.ts";
import type { Scope } from "../../domain/scope.ts";
import type { ToolOutline } from "../../domain/tool.ts";
import { resultFact } from "../../domain/transcript.ts";
import { piiScreen } from "../../models/policies/pii.ts";
import { estimateTokens } from "../../models/relay/gate.ts";
import type { ModelExchange, RelayedReply, RelayHost, RuledReply, Ruling } from "../../models/relay/host.ts";
import { gatedNames } from "../../tools/gates.ts";
import { completedEvent } from "../broker.ts";
import { enforceStepLimits } from "../limits.ts";
import { metered, warnOnce } from "../run-scope.ts";
import { diverged, letCatchUp, onHangUp, type Wires } from "./calls.ts";
import { type Fingerprint, fingerprintOf } from "./fingerprint.ts";
import { callIdsOf, type ModelRecord } from "./record.ts";
import type { Serving } from "./serving.ts";

/** Of the result of a program's own tool, which is kept only for people to read. */
const SHOWN_RESULT_CHARACTERS = 100_000;
const MISNAMED_NOTE = "program.misnamed";

/**
 * A call that equals no record may be another branch's, and new. So it waits for the next record's own request before it
 * takes that. Once the program's prompts are known to vary, it waits only for branches that set out together.
 */
const FIRST_CLAIM_MS = 1500;
const LATER_CLAIM_MS = 50;

const UNHEARD: DeltaSink = { text() {}, reasoning() {} };

/** The provider's failure is the program's to handle, and must not fail the run as any other error does. */
export type Produced<Value> = { value: Value } | { error: unknown };

/** What a coding harness adds to the handling of one model call. */
export interface Following {
  /** A reply that is in the record already. */
  stored?: ModelRecord;
  isMain?: boolean;
  /** Where its calls are shown. */
  within?: Scope["namespace"];
  sink?: DeltaSink;
  /** Resolves once what the request reports is stored. The reply is stored after that. */
  saved?: Promise<void>;
  /** Told how the provider answered. */
  onProduced?(produced: Produced<RelayedReply>): void;
  /** The program gets these calls once this has resolved. `callId` is absent for one of the engine's own tools. */
  beforeGiving?(calls: (ToolCall & { callId?: string })[]): Promise<void>;
}

export interface Arrival {
  /** Records the tool results that the request reports. */
  recordResults(): void;
  /** It was answered before a pause, or before it was retried. */
  hasReply: boolean;
}

export interface Follower {
  /** Takes a request in each run that it waits in. Gives an error to refuse it. */
  follow(serving: Serving, exchange: ModelExchange, arrival: Arrival): Promise<Following | { error: unknown }>;
  /** The other names whose approval rules bind a call of this tool. */
  aliasesOf(name: string): readonly string[];
  /** Matches what the program adds to each result for its model, which people are not shown. */
  resultTrailer?: RegExp;
}

export class ModelWire implements RelayHost {
  /** The names of all the tools that the program has offered its model. */
  readonly #offered = new Set<string>();
  /** By the provider's id, the calls that the program has been given and has not answered. */
  readonly #given = new Map<string, string>();
  readonly #underWay = new Set<{ overlapped?: boolean }>();
  #claimMs = FIRST_CLAIM_MS;
  #isClaiming = false;

  /** `current` gives the latest run's. `isEngineTool` says whether the program got a tool from the engine, over MCP. */
  constructor(
    private readonly wires: Wires,
    private readonly current: () => Serving,
    private readonly isEngineTool: (name: string) => boolean,
    private readonly follower?: Follower,
  ) {}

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
    for (const name of names) this.#offered.add(name);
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

  /** Says, once in a conversation, which approval rules fit none of the tools that the program offered in this turn. */
  warnOfMisnamedRules({ scope }: Serving): void {
    const warned = (scope.notes.get(MISNAMED_NOTE) ?? []) as string[];
    const names = this.#unofferedRules({ ...scope, parent: undefined }).filter((name) => !warned.includes(name));
    if (names.length === 0 || this.#offered.size === 0) return;
    scope.notes.set(MISNAMED_NOTE, [...warned, ...names]);
    for (const name of names) {
      const meant = closest(name, [...this.#offered]);
      const fault = `\`interrupt_on.program\` names the tool '${name}', which the program has not offered its model.`;
      scope.warn(meant ? `${fault} Did you mean '${meant}'? Until that is corrected, it waits for approval.` : fault);
    }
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

  #unofferedRules(scope: Scope): string[] {
    return gatedNames(scope, PROGRAM).filter((name) => name !== "*" && !this.#offered.has(name));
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
      serving.run.record([resultFact(open, result)], [completedEvent(open, result)]);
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
    const own = given.filter((each) => !this.isEngineTool(each.name) || this.#isGated(serving, exchange, each));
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

  #isGated(serving: Serving, exchange: ModelExchange, { name, args }: ToolCall): boolean {
    return serving.equipment.gateOf(this.#toolNamed(serving, exchange, name), args) !== undefined;
  }

  #toolNamed({ scope, equipment }: Serving, { tools }: ModelExchange, name: string): ToolOutline {
    const { description = "", inputSchema = {} } = tools.find((tool) => tool.name === name) ?? {};
    const isMeant = this.#unofferedRules(scope).some((rule) => closest(rule, [...this.#offered]) === name);
    const named = (name: string): ToolOutline => ({
      name,
      description,
      inputSchema,
      origin: { server: PROGRAM, name },
    });
    const aliases = this.follower?.aliasesOf(name) ?? [];
    const gate: ToolOutline["gate"] = (args) =>
      isMeant ? DECISIONS : aliases.map((alias) => equipment.gateOf(named(alias), args)).find(Boolean);
    return { ...named(name), gate };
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
    const tools = unruled.map(({ name }) => this.#toolNamed(serving, exchange, name));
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

/** Calls the provider inside the meter and the instruments, which know only the engine's own form of a call. */
async function produce(serving: Serving, exchange: ModelExchange, sink?: DeltaSink): Promise<Produced<RelayedReply>> {
  const { run, scope, instruments } = serving;
  const signal = AbortSignal.any([exchange.signal, scope.signal]);
  let relayed: RelayedReply | undefined;
  const ask = async ({ onOutput }: ModelRequest): Promise<ModelReply> => {
    relayed = await exchange.produce(signal, sink, onOutput);
    return { message: { role: "assistant", text: relayed.text }, usage: relayed.usage, model: relayed.model };
  };
  const call = metered(run, scope, ask, () => estimateTokens(exchange.identity));
  const request = { model: exchange.model, system: exchange.identity, messages: [], tools: [], signal };
  return wrapModel(instruments, call)(request, UNHEARD).then(
    ({ usage }) => ({ value: { ...(relayed as RelayedReply), usage } }),
    (error: unknown) => {
      // A budget or the list of allowed models has refused the call, and a retry by the program would change nothing.
      if (error instanceof RunFailure) throw error;
      return { error };
    },
  );
}
