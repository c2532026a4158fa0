// Passes a request to a provider that speaks its format.
import type { IncomingHttpHeaders } from "node:http";
import { createParser } from "eventsource-parser";
import type { Dispatcher } from "undici";
import { parseJson, stringifyJson } from "../../common/exact-json.ts";
import { objectOf, objectsOf } from "../../common/json-values.ts";
import { createSecretRemover } from "../../common/redact.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { connectionFailure, MAX_EVENT_CHARACTERS } from "../event-stream.ts";
import { withIdleLimit } from "../idle-limit.ts";
import type { Endpoint } from "../provider.ts";
import { ProviderError } from "../provider-error.ts";
import { type ErrorEvent, refusal, streamedError } from "../refusals.ts";
import type { Api, Reply } from "./api.ts";
import { PassedError } from "./failures.ts";
import type { Outlet } from "./outlet.ts";

/** Only these pass. Others could choose another account, or tell a proxy to send the key elsewhere. */
const REQUEST_HEADERS =
  /^(accept|user-agent|anthropic-(beta|version|dangerous-direct-browser-access)|openai-beta|originator|version|(session|thread|conversation)[-_]id|x-(app|client-request-id|(parent-)?session-(id|affinity)|(stainless|claude-code|codex|openai|opencode)-.+))$/;
const RESPONSE_HEADERS = /^((x-)?request-id|retry-after(-ms)?|x-should-retry|x-codex-turn-state|x-reasoning-included)$/;
const MAX_ERROR_CHARACTERS = 64 * 1024;
const LINGER_MS = 200;

function picked(headers: IncomingHttpHeaders, names: RegExp): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => (names.test(name) ? [[name, String(value)]] : [])),
  );
}

export interface Route {
  dispatcher: Dispatcher;
  endpoint: Endpoint;
  secrets: (string | undefined)[];
  /** The program's. */
  headers: IncomingHttpHeaders;
  idleMs: number;
  maxCharacters: number;
}

/** How much of a reply has come, and when it last grew. */
class Progress {
  grewAt = performance.now();
  #characters = 0;

  constructor(
    private readonly limit: number,
    private readonly onOutput?: Outlet["onOutput"],
  ) {}

  readonly grow = (characters: number): void => {
    if (characters > 0) this.grewAt = performance.now();
    this.#characters += characters;
    this.onOutput?.(characters);
    if (this.#characters > this.limit) throw new ProviderError("reply_too_long", "The reply is past its size limit");
  };
}

const withoutSecrets = ({ secrets }: Route, text: string): string =>
  createSecretRemover(secrets.flatMap((secret) => secret ?? []))(text);

function parseObject(text: string): JsonObject {
  try {
    return objectOf(parseJson(text));
  } catch {
    throw new ProviderError("unreadable", "The provider's answer is not JSON");
  }
}

/** The error that an event or a whole answer reports, although its status was 200. */
function failIfError(route: Route, event: JsonObject): void {
  const failed = event.type === "response.failed" ? objectOf(event.response) : undefined;
  const isError = event.type === "error" || event.object === "error" || event.error;
  if (!failed && !isError && !objectsOf(event.choices)[0]?.error) return;
  // A failed response lists the calls that it had made so far, which nobody has ruled on.
  const bare = failed ? { ...event, response: { ...failed, output: [] } } : event;
  const { choices, ...clean } = parseObject(withoutSecrets(route, stringifyJson(bare)));
  const error = objectOf(clean.response).error ?? clean.error ?? objectsOf(choices)[0]?.error ?? clean;
  throw new PassedError(streamedError(error as ErrorEvent), { event: choices ? { error } : clean });
}

type Answer = Dispatcher.ResponseData;

/** Gives the body in pieces. A failure of the connection becomes a `ProviderError`. */
async function* piecesOf({ body, statusCode }: Answer): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  try {
    for await (const chunk of body.iterator({ destroyOnReturn: false })) yield decoder.decode(chunk, { stream: true });
  } catch (error) {
    throw connectionFailure(error as Error).taken(statusCode === 200);
  } finally {
    // After the last event the body has nearly ended. Reading on keeps the connection for the next call.
    body.dump({ limit: Number.MAX_SAFE_INTEGER, signal: AbortSignal.timeout(LINGER_MS) }).catch(() => {});
  }
}

async function post(route: Route, body: JsonObject, signal: AbortSignal): Promise<Answer> {
  const { origin, path, headers: own } = route.endpoint;
  const headers = { ...own, ...picked(route.headers, REQUEST_HEADERS) };
  const answer = await route.dispatcher
    .request({ origin, path, method: "POST", headers, body: stringifyJson(body), signal })
    .catch((error: Error) => Promise.reject(connectionFailure(error)));
  if (answer.statusCode === 200) return answer;
  let text = "";
  for await (const piece of piecesOf(answer)) {
    text += piece;
    if (text.length > MAX_ERROR_CHARACTERS) break;
  }
  text = withoutSecrets(route, text);
  const passed = { headers: picked(answer.headers, RESPONSE_HEADERS), text };
  throw new PassedError(refusal(answer.statusCode, text, answer.headers), passed);
}

async function readWhole(route: Route, answer: Answer, progress: Progress): Promise<JsonObject> {
  let text = "";
  for await (const piece of piecesOf(answer)) {
    // Some proxies send blanks to keep the connection open.
    progress.grow(piece.trim() ? piece.length : 0);
    text += text ? piece : piece.trimStart();
  }
  const whole = parseObject(text);
  failIfError(route, whole);
  return whole;
}

/** For answers that have neither text for a user nor calls, such as embeddings. */
export function fetchJson(route: Route, body: JsonObject, signal: AbortSignal): Promise<JsonObject> {
  const progress = new Progress(route.maxCharacters);
  return withIdleLimit(progress, route.idleMs, signal, async (limited) =>
    readWhole(route, await post(route, body, limited), progress),
  );
}

export function fetchReply(
  route: Route,
  api: Api,
  outlet: Outlet,
  body: JsonObject,
  signal: AbortSignal,
): Promise<Reply> {
  const progress = new Progress(route.maxCharacters, outlet.onOutput);

  async function readEvents(answer: Answer, limited: AbortSignal): Promise<Reply> {
    const assembler = api.streams.assembler({
      begin: (envelope) => outlet.begin(envelope),
      pass: (event, index) => outlet.pass(event, index),
      grow: progress.grow,
    });
    let isOver = false;
    const parser = createParser({
      maxBufferSize: MAX_EVENT_CHARACTERS,
      onEvent({ data }) {
        if (isOver || !data) return;
        const event = data === "[DONE]" ? { type: "done" } : parseObject(data);
        failIfError(route, event);
        isOver = assembler.read(event);
      },
      onError({ type, message, field, value }) {
        if (type === "max-buffer-size-exceeded") throw new ProviderError("reply_too_long", message);
        if (field === "error" && value) throw streamedError(withoutSecrets(route, value));
      },
    });
    for await (const piece of piecesOf(answer)) {
      parser.feed(piece);
      if (isOver) break;
      await outlet.drained(limited);
    }
    const reply = assembler.reply();
    if (!reply) throw new ProviderError("no_answer", "The stream ended before the reply did").taken();
    return reply;
  }

  return withIdleLimit(progress, route.idleMs, signal, async (limited) => {
    const answer = await post(route, body, limited);
    outlet.setHeaders(picked(answer.headers, RESPONSE_HEADERS));
    const streams = String(answer.headers["content-type"]).includes("event-stream");
    return streams ? readEvents(answer, limited) : api.replies.read(await readWhole(route, answer, progress));
  });
}
