import { setMaxListeners } from "node:events";
import { snapshotName } from "../agents/snapshots.ts";
import { unreadWarning } from "../attachments/screening.ts";
import { EngineError } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import type { Log } from "../common/log.ts";
import { takeTurn } from "../common/pace.ts";
import type { Agent } from "../domain/agent.ts";
import { said } from "../domain/facts.ts";
import type { UserMessage } from "../domain/messages.ts";
import type { ModelCall } from "../domain/model.ts";
import { type PolicySource, RunFailure, wrapModel, wrapTools } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import type { ToolSource } from "../domain/tool.ts";
import type { TurnOptions } from "../domain/turn.ts";
import { screenedMessage } from "../domain/user-message.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import type { InstalledHarness } from "../harnesses/installed.ts";
import { answerWith } from "../models/policies/middleware.ts";
import { piiRedactor, piiScreen } from "../models/policies/pii.ts";
import { ProviderError } from "../models/provider-error.ts";
import type { Settings } from "../settings/settings.ts";
import { Broker, type BrokerParts } from "./broker.ts";
import { type Capacity, SubagentPlaces } from "./capacity.ts";
import { requireHonoured, warnOfUnhonoured, withSampling } from "./client-options.ts";
import type { CodingTurns } from "./coding/coding-turns.ts";
import { warnOfLeftSession } from "./coding/notes.ts";
import { Equipment, type EquipmentParts } from "./equipment.ts";
import { driveTurn, finalText } from "./harness-turn.ts";
import { withinTimeLimit } from "./limits.ts";
import type { Commands } from "./programs/commands.ts";
import type { OwnCode } from "./programs/own-code.ts";
import { Serving } from "./programs/serving.ts";
import { Run, type RunParts, type RunPlan } from "./run.ts";
import type { Start } from "./run-request.ts";
import { BEGAN_NOTE, type Began, createScope, metered } from "./run-scope.ts";
import { ownPrompt, systemPrompt } from "./system-prompt.ts";
import type { TurnAgents } from "./turn-agents.ts";
import { outputGuidance, TypedOutput } from "./typed-output.ts";

const MAX_RECALLED_CHARACTERS = 2_000_000;

const CARRY_ON: UserMessage = {
  role: "user",
  text: "Your last reply was cut off. Continue exactly where it stopped, without repeating any of it.",
  synthetic: true,
};

export interface LoopParts extends RunParts, EquipmentParts {
  turnAgents: TurnAgents;
  capacity: Capacity;
  harnesses: Harnesses;
  /** In order. Where two tools share a name, the first counts. */
  toolSources: readonly ToolSource[];
  /** The policies that only observe. */
  instruments: PolicySource;
  /** Absent without sandboxes, and the harness of programs is then unavailable. */
  ownCode?: Pick<OwnCode, "drive">;
  codingTurns?: Pick<CodingTurns, "drive">;
  commands: Pick<Commands, "serve">;
  settings: RunParts["settings"] & Pick<Settings, "HARNESS_ENGINE_MAX_REPLY_CHARACTERS">;
  log: Log;
}

export interface Answer {
  text: string;
  /** Its value, if it had to fit an output schema. */
  output?: unknown;
}

export interface PreparedRun {
  run: Run;
  loop: AgentLoop;
}

/** Writes nothing. Throws if the agent's prompt or middleware cannot work. */
export type PrepareRun = (plan: RunPlan) => PreparedRun;

export function runPreparer(parts: LoopParts): PrepareRun {
  return (plan) => {
    const run = new Run(parts, plan);
    return { run, loop: new AgentLoop(parts, run, createScope(run, plan, [])) };
  };
}

/**
 * One agent's work in a run. It starts from wherever its transcript stands, so a new turn, a resumed one, one taken
 * over from another replica and a subagent are all this one loop.
 */
export class AgentLoop {
  readonly #scope: Scope;
  readonly #equipment: Equipment;
  readonly #places: SubagentPlaces;
  /** Rendered at once, so that a broken template refuses a turn before that spends an approval. */
  readonly #prompt: string;
  readonly #typed: TypedOutput | undefined;

  constructor(
    private readonly parts: LoopParts,
    private readonly run: Run,
    scope: Scope,
    parentEquipment?: Equipment,
  ) {
    this.#scope = scope;
    this.#places = new SubagentPlaces(parts.capacity, scope.caller.subject);
    this.#equipment = new Equipment(parts, run, scope, parentEquipment);
    this.#prompt = ownPrompt(this.#scope);
    this.#typed = TypedOutput.of(run, scope);
  }

  get isTyped(): boolean {
    return this.#typed !== undefined;
  }

  /** Refuses a request with options that this agent would not obey. */
  requireOptions(options: TurnOptions): void {
    if (!options.clientTools && !options.sampling) return;
    const { agent } = this.#scope;
    const installed = this.parts.harnesses.get(agent.harness.id);
    requireHonoured(agent, installed, options);
  }

  /** What a person wrote, as the agent's PII rules let it be stored. */
  readonly screen = (text: string): string => piiScreen(this.#scope.agent, this.#scope.edited)(text);

  /** Records what the agent is asked. */
  ask(message: UserMessage): void {
    this.run.record([said(this.#scope.namespace, screenedMessage(message, this.screen))]);
  }

  /** Begins a conversation that has no history with what was said elsewhere. */
  recall(earlier: NonNullable<Start["earlier"]>): void {
    if (this.run.transcript.messages([]).length > 0) return;
    if (earlier.reduce((sum, { text = "" }) => sum + text.length, 0) > MAX_RECALLED_CHARACTERS) {
      throw new EngineError(413, "The earlier messages are longer than 2,000,000 characters in all");
    }
    const redact = piiRedactor(this.#scope.agent, this.#scope.edited);
    for (const [at, { role, text = "", calls: made = [] }] of earlier.entries()) {
      const calls = made.map(({ name, args = {} }, index) => ({ id: `earlier_${at}_${index}`, name, args }));
      const results = made.map(({ name, result, is_error: isError }, index) =>
        said([], { role: "tool", callId: `earlier_${at}_${index}`, name, text: result, isError }),
      );
      if (role === "user") this.ask({ role, text });
      else this.run.record([said([], { role, text: redact(text), ...(calls.length > 0 && { calls }) }), ...results]);
    }
  }

  /** Works until the agent has answered, and gives the answer. */
  async work(): Promise<Answer> {
    const { run } = this;
    const scope = this.#scope;
    const { harnesses, settings, log } = this.parts;
    const installed = harnesses.get(scope.agent.harness.id);
    if (scope.rehearsal) requireRehearsable(installed);
    // Own code reads its input once, so a message that would steer it waits for the next turn.
    if (!scope.parent && !scope.agent.program) run.steering.open();
    // A harness that can call no tool is not told of any.
    const toolSources = installed.takesTools(scope.agent.harness.profile_id) ? this.parts.toolSources : [];
    const equipment = this.#equipment;
    const [harness] = await Promise.all([installed.require(), equipment.load(toolSources)]);
    if (!scope.parent && run.plan.begins === "start") {
      for (const { attachment, why } of run.plan.droppedFiles ?? []) scope.warn(unreadWarning(attachment, why));
    }
    if (!scope.parent) warnOfUnhonoured(scope, installed, run.plan.turn, equipment.tools);
    run.setUp ??= { at: Date.now(), tools: equipment.tools.size };
    const brokering: BrokerParts = {
      run,
      scope,
      equipment,
      runTool: wrapTools(equipment.policies),
      delegate: this.#delegate,
      log,
    };
    if (installed.hostsProgram) return this.#settle(undefined, () => this.#host(brokering, installed));
    warnOfLeftSession(scope);
    this.parts.commands.serve({ ...brokering, equipment, instruments: [] });
    const broker = new Broker(brokering);
    await broker.carryOn(run.plan.begins === "resume");

    const last = run.transcript.messages(scope.namespace).at(-1);
    const isSteered = !scope.parent && run.transcript.unheard.length > 0;
    if (last?.role === "assistant" && last.cutShort && !isSteered) run.record([said(scope.namespace, CARRY_ON)]);

    const { context, sampling }: TurnOptions = scope.parent ? {} : run.plan.turn;
    const system = systemPrompt(this.#prompt, equipment.sets, context, outputGuidance(run, scope));
    const maxReplyCharacters = settings.HARNESS_ENGINE_MAX_REPLY_CHARACTERS;
    const drive = (): Promise<string> =>
      driveTurn(harness, {
        run,
        scope,
        broker,
        system,
        tools: [...equipment.tools.values()],
        callModel: withSampling(this.#modelCall(), scope, installed, sampling),
        installed,
        maxReplyCharacters,
        isTyped: this.isTyped,
      });
    return this.#settle(finalText(run.transcript.messages(scope.namespace)), drive);
  }

  /**
   * A harness stops at the model's answer. It is set going again if that does not fit the output schema, or if a
   * message came while it was written.
   */
  async #settle(stored: string | undefined, drive: () => Promise<string>): Promise<Answer> {
    const { steering, transcript } = this.run;
    const { parent, agent } = this.#scope;
    for (let text = stored ?? (await drive()); ; text = await drive()) {
      if (!parent && transcript.unheard.length > 0) {
        steering.hear();
        continue;
      }
      // Running a team's own code again would repeat what it has done.
      const typed = this.#typed?.accept(text, { canRepair: !agent.program });
      if (this.#typed && !typed) continue;
      if (!parent) steering.close();
      return typed ? { text: stringifyJson(typed.value), output: typed.value } : { text };
    }
  }

  /** A program has a loop of its own, and takes up the calls that it left open by asking for them again. */
  async #host(brokering: BrokerParts, installed: InstalledHarness): Promise<string> {
    const { ownCode, codingTurns, instruments } = this.parts;
    const { placement, coding: harness } = installed.installation;
    const { agent, namespace } = this.#scope;
    const last = this.run.transcript.messages(namespace).at(-1);
    if (last?.role === "assistant" && !last.cutShort) return last.text;
    const serving = new Serving({ ...brokering, equipment: this.#equipment, instruments: instruments(this.#scope) });
    if (harness && placement && codingTurns) {
      const profileId = installed.profileId(agent.harness.profile_id) as string;
      return codingTurns.drive(serving, { harness, profileId, placement, prompt: this.#prompt });
    }
    if (!agent.program || !placement || !ownCode) throw new RunFailure("agent_invalid", "program: Required.");
    return ownCode.drive(serving, agent.program, placement);
  }

  #modelCall(): ModelCall {
    const call = wrapModel(this.#equipment.policies, metered(this.run, this.#scope, this.parts.models.call));
    return async (request, sink) => {
      for (const guard of this.#equipment.guards) {
        const notice = guard.endTurn?.();
        if (notice) return answerWith(notice, request, sink);
      }
      const narrowed = { ...request, tools: this.#equipment.offered(request.tools) };
      return call(this.#typed?.constrain(narrowed) ?? narrowed, sink).catch(explained);
    };
  }

  readonly #delegate = (stored: Agent, prompt: string, callId: string): Promise<string> =>
    this.#places.occupy(this.run.signal, () => this.#runSubagent(stored, prompt, callId));

  async #runSubagent(stored: Agent, prompt: string, callId: string): Promise<string> {
    const { run, parts } = this;
    // Hundreds may be asked for in one message. Setting them all up in one go would hold up other runs.
    await takeTurn();
    run.checkpoint();
    const parent = this.#scope;
    const namespace = [...parent.namespace, callId];
    const began = run.transcript.note(namespace, BEGAN_NOTE) as Began | undefined;
    // The general-purpose subagent is made from its parent, which is the turn's version already.
    const isParent = stored._id === parent.agent._id;
    const chosen = isParent
      ? { agent: stored, edited: parent.edited }
      : await parts.turnAgents.subagent(stored, began?.snapshot);
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const scope = createScope(run, chosen, namespace, parent, controller.signal);
    const loop = new AgentLoop(parts, run, scope, this.#equipment);
    if (run.transcript.messages(namespace).length === 0) {
      loop.ask({ role: "user", text: prompt });
      const snapshot = isParent ? undefined : snapshotName(stored);
      scope.notes.set(BEGAN_NOTE, { snapshot, milliseconds: run.tally([]).milliseconds } satisfies Began);
    }
    const answer = async (): Promise<string> => (await loop.work()).text;
    const work = (): Promise<string> =>
      withinTimeLimit(scope, controller, () => parts.observer.step("subagent.run", scope, answer));
    const { id } = scope.agent.harness;
    return id === parent.agent.harness.id ? work() : parts.harnesses.get(id).occupy(scope.caller.subject, work);
  }
}

/** A rehearsal is safe only where all that an agent does passes through the engine. */
function requireRehearsable({ harness, hostsProgram, installation }: InstalledHarness): void {
  const refuse = (why: string): never => {
    throw new RunFailure("not_evaluable", `This agent cannot be evaluated, since ${why}`);
  };
  if (harness.providers?.length === 0) refuse(`the harness '${harness.id}' runs a model and tools of its own`);
  if (hostsProgram && !installation.placement?.isIsolated) refuse("without bubblewrap its program is not confined");
}

/** Once no policy can mend a provider's failure, it becomes one that users and a parent agent may be told of. */
function explained(error: unknown): never {
  if (!(error instanceof ProviderError)) throw error;
  throw new EngineError(502, error.explanation, { code: "provider_error", cause: error });
}
