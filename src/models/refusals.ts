// Tells from a provider's error which kind of failure it is. Statuses alone do not say: llama.cpp reports some
// overflows as 500, Google a bad key as 400, and a proxy passes any error on inside a stream that began with 200.
import { type FailureKind, ProviderError } from "./provider-error.ts";

type Headers = Record<string, string | string[] | undefined>;

const QUOTED_CHARACTERS = 2000;

const anyOf = (...phrases: string[]): RegExp => new RegExp(phrases.join("|"), "i");

/** The first that matches counts. */
const KIND_BY_WORDS: [FailureKind, RegExp][] = [
  // Groq, when the model botches a call. Another attempt may do better. The text quotes the model, so this goes first.
  ["no_answer", anyOf("tool_use_failed", "output_parse_failed")],
  [
    "out_of_quota",
    anyOf(
      "insufficient.(quota|balance|credits)",
      "credit balance is too low",
      "budget.{0,12}exceeded",
      "(spending|specified API usage) limit|key limit exceeded",
    ),
  ],
  // One request that is larger than a whole minute's allowance never passes, however long we wait.
  ["context_overflow", anyOf("request.too.large")],
  ["throttled", anyOf("rate.?limit", "throttl", "too many requests", "resource.exhausted")],
  [
    "too_many_tools",
    anyOf(
      "tools.{0,20}(array too long|maximum number of items|at most \\d+ items)",
      "(too many|maximum( number of| of)?|more than|at most) (\\d+ )?(tools|function declarations)",
    ),
  ],
  [
    "tools_unsupported",
    anyOf(
      "(not|n't) support (tool|function call)",
      "support tool use",
      "(function|tool).calling.{0,4}is not (enabled|supported)",
      "enable-auto-tool-choice",
      "--jinja",
    ),
  ],
  [
    "context_overflow",
    anyOf(
      "context.?(length|window|limit|size)",
      "(prompt|input|conversation)( \\(.{1,20}\\))?( is| was)? too (long|large)",
      "(prompt|input).(token.count|length).{0,40}(exceed|should be|too long|only supports)",
      "(input|prompt|total|message) tokens.{0,40}exceed|max tokens of \\d+ exceeded",
      "too many total text bytes|payload size exceeds|string_above_max_length",
      "maximum (prompt|input|model|sequence|allowed input) length",
      "max_(model|seq)_len",
      "exceeds max length",
      "reduce the length",
      "too many (input )?tokens",
      "token limit exceeded|exceeded.{0,12}token limit|input tokens exceed",
      "tokens \\+ .max_new_tokens|must have less than \\d+ tokens",
      "decoded body exceeds",
    ),
  ],
  ["filtered", anyOf("content.?(filter|policy)", "ResponsibleAIPolicyViolation", "input was flagged")],
  [
    "key_refused",
    anyOf(
      "API_KEY_INVALID",
      "(invalid|incorrect).(x-)?api.key",
      "api key (not valid|expired)",
      "Authentication.?Error",
      // LiteLLM, for a key that is not its master key.
      "no_db_connection",
    ),
  ],
  [
    "model_unknown",
    anyOf(
      "model.?not.?found|(unknown|invalid) model|not a valid model|model identifier is invalid",
      "model.{0,80}(does not exist|not exist|decommissioned|no longer available)",
      // Bedrock, for an id that lacks the prefix of an inference profile, such as `global.`.
      "on-demand throughput",
    ),
  ],
  // A file that the model cannot read is a 500 at llama.cpp and Ollama, and a 404 at OpenRouter.
  [
    "invalid_request",
    anyOf("image.(input|url)", "(support|not a) multimodal", "(load|decode|process) image", "unsupported content"),
  ],
];

/** From a server that did not stream. Its words are the model's, and tell of no failure. */
const WHOLE_REPLY = /"(choices|candidates|content|output)":\s*\[\s*\{/;

function kindOf(status: number, detail: string): FailureKind {
  if (status === 200 && WHOLE_REPLY.test(detail)) return "unreadable";
  const named = KIND_BY_WORDS.find(([, words]) => words.test(detail))?.[0];
  if (status === 403 && (named === "filtered" || named === "out_of_quota")) return named;
  if (status === 401 || status === 403) return "key_refused";
  if (status === 407) return "unreachable";
  // A rate limit's text often speaks of tokens and lengths.
  if (status === 429 && named !== "out_of_quota" && !/request too large/i.test(detail)) return "throttled";
  if (named) return named;
  if (status === 402) return "out_of_quota";
  if (status === 404 || status === 405 || status === 410 || status === 501) return "model_unknown";
  if (status === 413) return "context_overflow";
  if (status === 408 || status === 409 || status === 424 || status >= 498) return "no_answer";
  return status >= 400 ? "invalid_request" : "unreadable";
}

function retryAfterMs(headers: Headers, detail: string): number | undefined {
  // Google puts it in the body.
  const after = String(headers["retry-after"] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(detail)?.[1]);
  const readings = [Number(headers["retry-after-ms"]), Number(after) * 1000, Date.parse(after) - Date.now()];
  return readings.find((wait) => wait >= 0);
}

/** The provider's refusal, as an HTTP status or as an event that stands for one. */
export function refusal(status: number, detail: string, headers: Headers = {}): ProviderError {
  const quoted = detail.slice(0, QUOTED_CHARACTERS);
  const message = `The provider answered ${status}: ${quoted}`;
  return new ProviderError(kindOf(status, quoted), message, retryAfterMs(headers, detail), status);
}

const STATUS_OF_ERROR: Record<string, number> = {
  invalid_request_error: 400,
  invalid_prompt: 400,
  invalid_image: 400,
  invalid_image_url: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  rate_limit_error: 429,
  rate_limit_exceeded: 429,
};

/** Some servers send only the message. */
export type ErrorEvent = string | { type?: string; code?: string | number | null };

/** An error that arrives inside a stream, after the status line said 200. */
export function streamedError(error: ErrorEvent): ProviderError {
  if (typeof error === "string") return refusal(500, error);
  const code = Number(error.code);
  const named = STATUS_OF_ERROR[error.code ?? ""] ?? STATUS_OF_ERROR[error.type ?? ""];
  return refusal(code >= 400 && code < 600 ? code : (named ?? 500), JSON.stringify(error));
}
