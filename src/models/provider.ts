// What the gateway asks of a provider.
import type { ModelOptions, ModelRequest } from "./model.ts";
import type { ReplyBuilder } from "./reply-builder.ts";

/** A request whose messages and options the provider is known to take. */
export interface ProviderRequest extends ModelRequest {
  options: ModelOptions;
}

export interface Provider {
  defaultModel?: string;
  temperature?: number;
  /** A setting that it needs and lacks. */
  missing?: string;
  /** Values that must not reach the log, should the provider quote them. */
  secrets: (string | undefined)[];
  /** Writes the model's output to `reply`, and marks that finished when the provider says so. */
  stream(request: ProviderRequest, reply: ReplyBuilder): Promise<void>;
}

/** An API that takes a JSON request and answers with server-sent events. */
export interface WireFormat {
  encode(request: ProviderRequest): string;
  /** Gives the reader of one response. It takes each event's data, and returns true after the last. */
  reader(reply: ReplyBuilder): (data: string) => boolean;
}
