// What the gateway asks of a provider.

import type { ModelLimits, ModelOptions, ModelRequest } from "../domain/model.ts";
import type { Settings } from "../settings/settings.ts";
import type { Dialect } from "./dialect.ts";
import type { ReplyBuilder } from "./reply-builder.ts";

/** A request whose messages and options the provider is known to take. */
export interface ProviderRequest extends ModelRequest {
  options: ModelOptions;
  limits: ModelLimits;
  dialect: Dialect;
}

export interface Endpoint {
  origin: string;
  path: string;
  headers: Record<string, string>;
}

export interface FileTypes {
  inline: readonly string[];
  linked: readonly string[];
}

/** A route of OpenAI's or Anthropic's API, after `/v1/`. */
export type Operation =
  | "chat/completions"
  | "embeddings"
  | "responses"
  | "responses/compact"
  | "responses/input_tokens"
  | "messages"
  | "messages/count_tokens";

export interface Provider {
  defaultModel?: string;
  temperature?: number;
  /** How the table of models knows it. */
  listing?: { providerId: string } | { providerApiUrl: string };
  /** What the operator has decided, which no guess or correction changes. */
  dialect?: Partial<Dialect>;
  /** In place of `HARNESS_ENGINE_MODEL_IDLE_SECONDS`. */
  idleSeconds?: number;
  /** Why it cannot run, such as a setting that it lacks. */
  fault?: string;
  /** The media types that it reads, as bytes and from an address. Text needs no support: it joins the message. */
  files: FileTypes;
  /** Values that must not reach the log, should the provider quote them. */
  secrets: (string | undefined)[];
  /** Asks the server. Rejects if it could not answer now. */
  askLimits?(id: string): Promise<Partial<ModelLimits>>;
  /** Where a hosted program's request goes as it is. Undefined if the provider does not speak its format. */
  endpointOf?(operation: Operation, modelId: string): Endpoint | undefined;
  /** Writes the model's output to `reply`, and marks that finished when the provider says so. */
  stream(request: ProviderRequest, reply: ReplyBuilder): Promise<void>;
}

export interface EncodedRequest {
  body: object;
  /** Each is JSON already. */
  tools: readonly string[];
  headers?: Record<string, string>;
}

/** An API that takes a JSON request and answers with server-sent events. */
export interface WireFormat {
  encode(request: ProviderRequest): EncodedRequest;
  /** Gives the reader of one response. It takes each event's data, and returns true after the last. */
  reader(reply: ReplyBuilder): (data: string) => boolean;
}

/** The fault of a provider that needs this setting, if it is not set. */
export function unset(settings: Settings, name: keyof Settings): string | undefined {
  return settings[name] === undefined ? `${name} is not set` : undefined;
}
