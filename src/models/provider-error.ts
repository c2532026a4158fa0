import type { ModelChoice } from "../domain/model.ts";

/** What users are told of each kind of failure. The provider's own words may hold keys or others' data. */
const EXPLANATIONS = {
  key_refused: "The provider refused the key, or the key may not use this model. Check the provider's credentials.",
  throttled: "The provider's rate limit was reached. Try again later.",
  out_of_quota: "The account's quota or credit at the provider is used up.",
  model_unknown:
    "The model is unknown to the provider. Check the model's id and the base URL: an OpenAI-compatible one usually ends in /v1.",
  context_overflow:
    "The request is too long for the model's context window, and summarizing did not make it fit. Shorten the " +
    "message or the prompt, give the agent fewer tools, or choose a model with a larger window.",
  too_many_tools:
    "The agent has more tools than the model takes. List fewer in `allowed_tools`, or let the " +
    "`llm_tool_selector` middleware choose fewer.",
  tools_unsupported:
    "The model, or its server, does not take tools. Choose a model that does, or turn off all of the agent's tools, the built-in ones too.",
  filtered: "The provider's content filter blocked the request.",
  invalid_request: "The provider refused the request as invalid. The server's log has its reason.",
  no_answer:
    "No answer came from the provider: it is down, overloaded or too slow. Try again, or check that its server is running.",
  unreachable:
    "No answer came from the provider: its host name is unknown, its certificate is not trusted, or the proxy refused the call.",
  reply_too_long: "The reply is longer than HARNESS_ENGINE_MAX_REPLY_CHARACTERS allows.",
  unreadable: "The provider's answer could not be read. Check the provider's address, and that it streams.",
};

export type FailureKind = keyof typeof EXPLANATIONS;

/** A model call failed. The message may quote the provider, so it is for the log only. */
export class ProviderError extends Error {
  /** The model that was called, which after a fallback is not the agent's. The gateway sets it. */
  model?: ModelChoice;
  /** The provider had taken the request, and so bills its prompt even if no output came. */
  wasTaken = false;

  constructor(
    readonly kind: FailureKind,
    message: string,
    /** How long the provider asked us to wait. */
    readonly retryAfterMs?: number,
    /** The HTTP status that the provider gave, or that its error stands for. */
    readonly status?: number,
  ) {
    super(message);
  }

  /** Sets `wasTaken`. */
  taken(wasTaken = true): this {
    this.wasTaken = wasTaken;
    return this;
  }

  get retryable(): boolean {
    return this.kind === "no_answer" || this.kind === "throttled";
  }

  /** What went wrong and what to do about it. */
  get advice(): string {
    return EXPLANATIONS[this.kind];
  }

  /** Safe to show to a user. */
  get explanation(): string {
    return `The call to ${this.#called} failed. ${this.advice}`;
  }

  /** What a user is told of a failure that is being retried, which asks nothing of them yet. */
  get setback(): string {
    return this.kind === "throttled"
      ? `The rate limit of ${this.#called} was reached.`
      : `No answer came from ${this.#called}.`;
  }

  get #called(): string {
    return this.model ? `'${this.model.id}' on ${this.model.provider}` : "the model";
  }
}
