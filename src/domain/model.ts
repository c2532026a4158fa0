// A model call, as the rest of the engine sees it.
import type { z } from "zod";
import type { AssistantMessage, Attachment, JsonObject, Message, ToolDescriptor } from "./messages.ts";
import type { usageSchema } from "./views.ts";

export interface ModelChoice {
  provider: string;
  id: string;
}

/** Identifies a model in a cache. */
export function modelKey({ provider, id }: ModelChoice): string {
  return `${provider} ${id}`;
}

/** A provider's name as people write it, such as `Azure_OpenAI`, in the form that the engine knows it by. */
export function providerId(name: string): string {
  return name.trim().toLowerCase().replaceAll("_", "-");
}

/** The JSON that a reply's text must be. */
export interface OutputSchema {
  name: string;
  schema: JsonObject;
  /** OpenAI then enforces the schema, and refuses one that it cannot enforce. Other providers always do. */
  strict: boolean;
  /** The caller checks the reply itself. So the schema is left out where a provider refuses it, or would call no tool. */
  isChecked?: boolean;
}

/** A setting that not every model takes. */
export type OptionalSetting =
  "temperature" | "topP" | "stop" | "seed" | "frequencyPenalty" | "presencePenalty" | "reasoningEffort";

export interface ModelOptions {
  temperature?: number;
  topP?: number;
  stop?: readonly string[];
  seed?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  maxOutputTokens?: number;
  /** Asks for reasoning, on models that offer it. */
  reasoningEffort?: "low" | "medium" | "high";
  /** Whether the model must call a tool, and which. It counts only in a request with tools. */
  toolChoice?: "auto" | "none" | "required" | { name: string };
  /** False asks for one call at most. Gemini and Bedrock cannot be asked. */
  parallelCalls?: boolean;
  output?: OutputSchema;
  /** The settings that a client asked for. The call goes on without any that the model does not take. */
  optional?: readonly OptionalSetting[];
}

/** In tokens. */
export interface ModelLimits {
  contextWindow: number;
  /** Where the model's server says. */
  maxOutputTokens?: number;
}

export interface ModelRequest {
  model: ModelChoice;
  system: string;
  /** Every call has its result. Two user messages may follow each other, and a text may be empty. */
  messages: readonly Message[];
  tools: readonly ToolDescriptor[];
  options?: ModelOptions;
  signal: AbortSignal;
  /** Told the size of each piece of output, tool calls included, so that a call which breaks off can be charged. */
  onOutput?(bytes: number): void;
}

/** Takes output as it arrives. This is the per-token path: nothing on it awaits, stores or passes through an SDK. */
export interface DeltaSink {
  text(delta: string): void;
  reasoning(delta: string): void;
}

export type Usage = z.output<typeof usageSchema>;

export const totalTokens = ({ input_tokens = 0, output_tokens = 0 }: Usage): number => input_tokens + output_tokens;

/** Adds to `total`, and gives it back. */
export function addUsage(total: Usage, usage: Usage): Usage {
  for (const [name, count] of Object.entries(usage) as [keyof Usage, number | undefined][]) {
    if (count !== undefined) total[name] = (total[name] ?? 0) + count;
  }
  // Costs are whole billionths of a dollar, and their sum should not show the error of floating point.
  if (total.cost_usd) total.cost_usd = Math.round(total.cost_usd * 1e9) / 1e9;
  return total;
}

/** What one call's tokens cost, in US dollars. */
export type Price = (usage: Usage) => number;

export interface ModelReply {
  /** Its text is exactly what the sink was given. */
  message: AssistantMessage;
  usage: Usage;
  /** The model that answered, which after a fallback is not the one asked for. */
  model: ModelChoice;
  /** The provider ended the reply early, at the model's output limit or by a content filter. */
  truncated?: boolean;
  /** Set if the provider reported no usage, so that a limit on tokens holds all the same. */
  estimatedTokens?: number;
  /** Those of the request's `optional` settings that the model was not sent. */
  unsent?: readonly OptionalSetting[];
}

/** Rejects with the signal's reason when aborted, and with a `ProviderError` if the provider fails or breaks off. */
export type ModelCall = (request: ModelRequest, sink: DeltaSink) => Promise<ModelReply>;

export interface ModelGateway {
  /** The ids of all providers, set up or not. */
  readonly providers: readonly string[];
  /** Fills blanks from the deployment's defaults. Throws an `EngineError` 503 `model_misconfigured` if it cannot run. */
  resolve(choice: ModelChoice): ModelChoice;
  /** One attempt. Retries are a policy. */
  call: ModelCall;
  limitsOf(model: ModelChoice): Promise<ModelLimits>;
  /** Undefined if nobody has stated or published one. */
  priceOf(model: ModelChoice): Promise<Price | undefined>;
  /** Whether the provider reads this file, which is not text. */
  readsFile(model: ModelChoice, file: Attachment): boolean;
  /** For how much longer the provider has asked not to be called for this model. Zero if it has not. */
  throttledSeconds(model: ModelChoice): number;
  close(): Promise<void>;
}

/** Reads `PROVIDER/ID`. The id may have slashes of its own. */
export function parseModelName(written: string): ModelChoice | undefined {
  const [, provider, id] = /^([^/]+)\/(.+)$/.exec(written) ?? [];
  return provider && id ? { provider, id } : undefined;
}

export const unknownProvider = (provider: string, known: readonly string[]): string =>
  `Unknown provider '${provider}'. Use one of: ${known.join(", ")}`;
