// A server's questions during a call. Before revision 2026-07-28 it sends them as requests of its own, while the call
// stays open. From then on it ends the call with them, and is called again with the answers.
import { type Client, type ElicitResult, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/client";
import { type Deferred, deferred } from "../../common/deferred.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { mapTexts } from "../../common/map-json.ts";
import type { ServerForm } from "../../domain/input-request.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { elicitedForm } from "../builtin/elicited-form.ts";
import { RELATED_CALL } from "./wire.ts";

const MAX_FORM_CHARACTERS = 64 * 1024;

export type Question = Omit<ServerForm, "state">;

/** Undefined if the request is for anything but a form that can be shown. */
export function questionOf(params: unknown, redact: (text: string) => string): Question | undefined {
  if (stringifyJson(params ?? null).length > MAX_FORM_CHARACTERS) return undefined;
  const shown = mapTexts(params, redact) as { requestedSchema: JsonObject };
  try {
    return { ...elicitedForm(shown), schema: shown.requestedSchema };
  } catch {
    return undefined;
  }
}

export const responseWith = (values: JsonObject | undefined): ElicitResult =>
  values ? ({ action: "accept", content: values } as ElicitResult) : { action: "decline" };

export type Step<Answer> = { answer: Answer; question?: undefined } | { question: Question; answer?: undefined };

interface Asked {
  question: Question;
  response: Deferred<ElicitResult>;
  /** Aborts once the server has stopped waiting. */
  signal: AbortSignal;
}

const callsOf = new WeakMap<Client, Map<string, OpenCall<unknown>>>();
let serial = 0;

/** A call that has been sent, and whose server may ask questions before it answers. */
export class OpenCall<Answer> {
  readonly id: string = `call-${serial++}`;
  readonly controller = new AbortController();
  readonly #answer: Promise<{ answer: Answer }>;
  readonly #asked: Asked[] = [];
  #arrival = deferred();
  #hasEnded = false;

  constructor(
    send: (call: OpenCall<Answer>) => Promise<Answer>,
    private readonly redact: (text: string) => string,
  ) {
    this.#answer = send(this)
      .then((answer) => ({ answer }))
      .finally(() => {
        this.#hasEnded = true;
      });
    // It may fail during a pause, when nobody is waiting.
    this.#answer.catch(() => {});
  }

  get isAsking(): boolean {
    return this.#asked.some(({ signal }) => !signal.aborted);
  }

  /** Takes the questions that `client` gets for this call, until `work` settles. */
  async listen<Value>(client: Client, work: () => Promise<Value>): Promise<Value> {
    const calls = callsOf.get(client) ?? new Map();
    callsOf.set(client, calls.set(this.id, this));
    try {
      return await work();
    } finally {
      calls.delete(this.id);
    }
  }

  ask(params: unknown, signal: AbortSignal): Promise<ElicitResult> {
    const question = questionOf(params, this.redact);
    if (!question) throw new ProtocolError(ProtocolErrorCode.InvalidParams, "The form is too large, or not valid");
    const response = deferred<ElicitResult>();
    this.#asked.push({ question, response, signal });
    this.#arrival.resolve();
    return response.promise;
  }

  /** The server's answer, or else the oldest question that has had no reply. */
  async next(): Promise<Step<Answer>> {
    const [first] = this.#asked;
    if (this.#hasEnded) return this.#answer;
    if (first) return { question: first.question };
    this.#arrival = deferred();
    return (await Promise.race([this.#answer, this.#arrival.promise])) ?? this.next();
  }

  /** False if the server no longer waited for it. */
  reply(values: JsonObject | undefined): boolean {
    const asked = this.#asked.shift();
    asked?.response.resolve(responseWith(values));
    return !this.#hasEnded && asked?.signal.aborted === false;
  }
}

/** Only streamable HTTP can say which call a question is about. Elsewhere it is taken if just one call can have asked. */
export function takeQuestions(client: Client): void {
  client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => {
    const calls = callsOf.get(client) ?? new Map<string, OpenCall<unknown>>();
    const working = [...calls.values()].filter((call) => !call.isAsking);
    const related = calls.get(String((params._meta as JsonObject | undefined)?.[RELATED_CALL]));
    const call = related ?? (working.length === 1 ? working[0] : undefined);
    if (call) return call.ask(params, mcpReq.signal);
    throw new ProtocolError(ProtocolErrorCode.InvalidRequest, "The client cannot tell which call this question is for");
  });
}
