// Serves a plain request on a provider that does not speak its format, through the engine's own gateway.
import { ZodError, type z } from "zod";
import { stringifyJson } from "../../common/exact-json.ts";
import { objectOf } from "../../common/json-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { ModelGateway } from "../../domain/model.ts";
import type { PlainRequest, Reply } from "./api.ts";
import { Unserved } from "./failures.ts";
import type { ProgramCall } from "./gate.ts";
import { mapTexts } from "./json.ts";

const API_NAMES = { chat: "chat completions", responses: "the Responses API", messages: "Anthropic's Messages API" };

function nameOf(issue: z.core.$ZodIssue, body: JsonObject): string {
  const { path } = issue;
  const field = (steps: PropertyKey[]): string => `\`${steps.join(".").slice(0, 200)}\``;
  if (issue.code === "unrecognized_keys") return issue.keys.map((key) => field([...path, key])).join(", ");
  const value = path.reduce<unknown>((part, step) => Object(part)[step], body);
  const shown = typeof value === "object" ? objectOf(value).type : value;
  if (value === undefined) return `${field(path)} missing`;
  return shown === undefined ? `this ${field(path)}` : `${field(path)} of ${stringifyJson(shown).slice(0, 100)}`;
}

function readPlain({ api, host, model }: ProgramCall, body: JsonObject): PlainRequest {
  try {
    return api.translation.read(body, (message) => host.warn(message));
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    const names = error.issues.slice(0, 5).map((issue) => nameOf(issue, body));
    throw new Unserved(
      `A request with ${names.join(", ")} cannot be translated for '${model.id}' on ${model.provider}, which does ` +
        `not take it in ${API_NAMES[api.name]}. Only text, images, function tools, a tool choice and a JSON schema can.`,
    );
  }
}

export async function translate(
  models: Pick<ModelGateway, "call" | "readsFile">,
  call: ProgramCall,
  body: JsonObject,
  signal: AbortSignal,
): Promise<Reply> {
  const { api, model, outlet } = call;
  const { translation, replies } = api;
  const request = readPlain(call, body);
  const files = request.messages.flatMap((message) => (message.role !== "assistant" && message.attachments) || []);
  const unread = files.find((file) => !models.readsFile(model, file));
  if (unread) {
    const kind = `${unread.mimeType}${unread.uri ? " by its address" : ""}`;
    throw new Unserved(`The request has a file that '${model.id}' on ${model.provider} does not read: ${kind}`);
  }

  const opening = { ...translation.opening(), model: model.id };
  const blank = translation.textItem("");
  let write: ((delta: string) => void) | undefined;
  function text(delta: string): void {
    if (!write) outlet.begin(replies.envelope(opening, {}, call.body));
    write ??= outlet.openText(blank);
    write(delta);
  }
  const reply = await models.call({ ...request, model, signal, onOutput: outlet.onOutput }, { text, reasoning() {} });

  const { message, usage } = reply;
  const said = mapTexts(blank, () => message.text);
  if (write) outlet.closeText(said);
  // Not every provider can be told to make one call at a time.
  const calls = (message.calls ?? [])
    .slice(0, request.options?.parallelCalls === false ? 1 : undefined)
    .map(({ id, name, args, malformedArgs }) => translation.callItem(id, name, malformedArgs ?? stringifyJson(args)));
  return {
    envelope: replies.envelope({ ...opening, ...translation.ending(reply) }, usage, call.body),
    items: message.text || calls.length === 0 ? [said, ...calls] : calls,
  };
}
