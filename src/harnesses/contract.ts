// What an adapter implements, and all that it may import of the engine.
import { z } from "zod";
import { lazy } from "../common/lazy.ts";
import type { AssistantMessage, JsonObject, Message, ToolDescriptor, ToolResult } from "../domain/messages.ts";
import type { DeltaSink, ModelChoice, ModelOptions, Usage } from "../domain/model.ts";
import { joinTurns, userOrAssistant } from "../models/formats/turns.ts";
import { prepareMessages } from "../models/prepare.ts";
import type { DeclaredCapabilities } from "./capabilities.ts";
import { definitionSchema } from "./definition.ts";

export { ExactNumber, parseJson, stringifyJson } from "../common/exact-json.ts";
export type * from "../domain/messages.ts";
export { PROGRAM } from "../domain/program.ts";
export { wireToolName } from "../models/wire-names.ts";
export type { DeclaredCapabilities, DeltaSink, ModelChoice, ModelOptions, Usage };

export const CONTRACT_VERSION = 1;

/** How a harness shapes a model call. The messages are always the engine's transcript, which no SDK can mangle. */
export interface ModelStep {
  /** The turn's system prompt, with whatever guidance the SDK adds to it. */
  system: string;
  options?: ModelOptions;
}

/** The rest of a reply whose text went to the sink. */
export interface ReportedReply {
  /** `json` is the arguments as the model wrote them. A name may be the tool's own or its `wireToolName`. */
  calls?: { id: string; name: string; json: string }[];
  usage?: Usage;
}

/**
 * One stretch of an agent's loop. It ends with a message that calls no tool, or when `signal` aborts: the run paused,
 * failed or was cancelled. After that every method rejects, and what `drive` then does or throws is ignored.
 * All that goes in and out is plain JSON, so a turn can be served from another process.
 */
export interface HarnessTurn<Options = JsonObject> {
  readonly agentId: string;
  readonly conversationId: string;
  /** Opaque. The same for every turn of one caller in one conversation, until that is cleared or branched. */
  readonly sessionId: string;
  readonly system: string;
  /** This is an agent's `general-purpose` subagent, which has no prompt of an author's. */
  readonly generalPurpose: boolean;
  /** The user's latest words, never empty. `callModel` sends the whole transcript, so an SDK needs no more than this. */
  readonly prompt: string;
  /** Ends in the user's message, or in tool results when the turn carries on after a pause. Every call has its result. */
  readonly history: readonly Message[];
  readonly tools: readonly ToolDescriptor[];
  readonly model: ModelChoice;
  /** One of the harness's `profiles`. */
  readonly profileId: string;
  /** The agent's `harness.options`, as the harness's schema parsed them. */
  readonly options: Options;
  /** What this harness last saved in this conversation, or null. */
  readonly state: unknown;
  readonly signal: AbortSignal;

  /**
   * Calls the model, one call at a time. Its output streams to the client without passing through the harness. The
   * message is stored, and its tool calls are gated and started, before it is returned.
   */
  callModel(step: ModelStep): Promise<AssistantMessage>;
  /** The result of a call of the last message. Asking twice does not run it twice. */
  toolResult(callId: string): Promise<ToolResult>;
  /** In place of `callModel`, for a harness that calls a model of its own: `produce` streams its reply. */
  reportModel(produce: (sink: DeltaSink) => Promise<ReportedReply>): Promise<AssistantMessage>;
  /** Keeps a JSON value of up to 64 KiB for this harness's next turn in the conversation. */
  saveState(state: unknown): void;
  /** Fails the run as `run_limit_exceeded`, because the SDK stopped at the limit that this option of the agent sets. */
  stopAtLimit(option: string): void;
}

/** Settings that an operator has named, and that an agent picks by `harness.profile_id`. */
export interface Profile {
  display_name?: string;
  description?: string;
  /** The id of the model for agents that name none. */
  model?: string;
  /** Where an agent on this profile gets less than the harness declares. */
  capabilities?: DeclaredCapabilities;
}

/** What a harness may judge of an agent. Its options have passed the schema, and its profile exists. */
export interface AgentOutline<Options = JsonObject> {
  model: ModelChoice;
  profileId: string;
  options: Options;
}

export interface AgentProblem {
  /** In the agent's document, such as `harness.options.max_turns`. */
  path: string;
  message: string;
}

export interface Driver<Options = JsonObject> {
  /** Runs the SDK's loop. One harness drives many turns at once. */
  drive(turn: HarnessTurn<Options>): Promise<void>;
  /** Releases connections and child processes when the engine stops. */
  close?(): Promise<void>;
}

export interface HarnessDefinition<Options = JsonObject> extends Driver<Options> {
  id: string;
  displayName: string;
  description: string;
  /** The adapter's own. Certification lapses when it changes. */
  version: string;
  contractVersions?: number[];
  /** The npm packages of its SDK. Certification lapses when the version of one changes. */
  packages?: string[];
  /** The model providers that it works with: all, unless given. None means that it calls a model of its own. */
  providers?: string[];
  /** Its loop runs in a provider's service, not where the adapter does. */
  providerManaged?: boolean;
  /** Live runs per replica, unless the operator sets a limit. For a harness whose turns are heavy. */
  defaultLimit?: number;
  /** What an agent may put in `harness.options`. Unknown keys are refused. */
  options?: z.ZodType<Options> & Pick<z.ZodObject, "shape">;
  /** By id: one named `default`, unless given. With none, the harness is `misconfigured`. */
  profiles?: Record<string, Profile>;
  /** Where it differs from what the engine gives every harness. */
  capabilities?: DeclaredCapabilities;

  /** Loads the SDK. Awaited once, before the first turn. */
  load?(): Promise<unknown>;
  /** Rejects if turns could not run now. The reason goes only to the log. It calls no model. */
  health?(): Promise<void>;
  /** Why it could not run this agent, beyond what the fields above say. It has no side effects. */
  check?(agent: AgentOutline<Options>): AgentProblem[];
}

type Defaulted = "contractVersions" | "packages" | "profiles" | "capabilities" | "check";

/** All that is known of a harness but its loop. One that hosts a program has no more than this. */
export type HarnessOutline = Omit<HarnessDefinition, Defaulted | "options" | "drive"> &
  Required<Pick<HarnessDefinition, Defaulted>> & { options: z.ZodObject };

export type Harness = HarnessOutline & Driver;

export function defineHarness<Options = Record<string, never>>(definition: HarnessDefinition<Options>): Harness {
  const { error } = definitionSchema.safeParse(definition);
  if (error) throw new TypeError(`Not a harness definition:\n${z.prettifyError(error)}`);
  return outlineHarness(definition as HarnessDefinition) as Harness;
}

/** Fills in what a definition may leave out. */
export function outlineHarness(given: Omit<HarnessDefinition, "drive">): HarnessOutline {
  return {
    ...given,
    contractVersions: given.contractVersions ?? [CONTRACT_VERSION],
    packages: given.packages ?? [],
    profiles: given.profiles ?? { default: {} },
    capabilities: given.capabilities ?? {},
    check: given.check ?? (() => []),
    options: z.strictObject(given.options?.shape ?? {}),
  };
}

/** For a harness whose SDK is imported on first use, so that its descriptor can be read without it. */
export function onFirstUse<Loaded extends Driver<never>>(
  create: () => Promise<Loaded>,
): Pick<Loaded, "drive"> & { load(): Promise<Loaded>; close(): Promise<void> } {
  let driver: Loaded | undefined;
  const load = lazy(async () => {
    driver = await create();
    return driver;
  });
  return {
    load,
    drive: async (turn) => (driver ?? (await load())).drive(turn),
    close: async () => driver?.close?.(),
  };
}

/** Options that any harness on `callModel` can offer. Spread them into its schema. */
export const samplingOptions = {
  temperature: z.number().min(0).max(2).optional().describe("Sampling temperature, on models that take one."),
  max_output_tokens: z.int().min(1).max(1_000_000).optional().describe("The longest reply of one model call."),
  reasoning_effort: z.enum(["low", "medium", "high"]).optional().describe("Asks for reasoning, on models that can."),
};

export function modelOptions(options: z.output<z.ZodObject<typeof samplingOptions>>): ModelOptions {
  const { temperature, max_output_tokens: maxOutputTokens, reasoning_effort: reasoningEffort } = options;
  return { temperature, maxOutputTokens, reasoningEffort };
}

/**
 * History for a model that the harness calls itself: roles alternate, no text is blank, ids and names are ones that any
 * provider takes, and a note stands for each attachment. `encode` gives the parts of one message.
 */
export function alternatingTurns<Part>(
  history: readonly Message[],
  encode: (message: Message) => Part[],
): { role: "user" | "assistant"; content: Part[] }[] {
  return joinTurns(
    prepareMessages(
      history,
      () => false,
      () => false,
    ),
    userOrAssistant,
    encode,
  );
}
