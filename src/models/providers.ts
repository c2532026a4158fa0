// Where each provider is, how it is signed in to, and which format it speaks.
import type { Dispatcher } from "undici";
import type { Settings } from "../settings/settings.ts";
import { type Endpoint, endpoint, postForEvents } from "./event-stream.ts";
import { anthropicMessages } from "./formats/anthropic-messages.ts";
import { chatCompletions } from "./formats/chat-completions.ts";
import type { Provider, WireFormat } from "./provider.ts";
import { SCRIPTED_MODEL, scriptedProvider } from "./scripted.ts";

type Connect = (format: WireFormat, target: Endpoint) => Provider["stream"];

const bearer = (key: string | undefined): string | undefined => key && `Bearer ${key}`;

function openAi(settings: Settings, connect: Connect): Provider {
  const { OPENAI_API_KEY: key, OPENAI_DEFAULT_HEADERS: extraHeaders = {} } = settings;
  const baseUrl = settings.OPENAI_BASE_URL ?? settings.OPENAI_ENDPOINT;
  const headers = { authorization: bearer(key), ...extraHeaders };
  return {
    defaultModel: settings.OPENAI_MODEL_NAME,
    temperature: settings.OPENAI_TEMPERATURE,
    missing: key || baseUrl ? undefined : "OPENAI_API_KEY",
    secrets: [key, ...Object.values(extraHeaders)],
    stream: connect(chatCompletions, endpoint(`${baseUrl ?? "https://api.openai.com/v1"}/chat/completions`, headers)),
  };
}

function anthropic(settings: Settings, connect: Connect): Provider {
  const { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: baseUrl } = settings;
  const headers = { "x-api-key": key, "anthropic-version": "2023-06-01" };
  return {
    defaultModel: settings.ANTHROPIC_MODEL_NAME,
    temperature: settings.ANTHROPIC_TEMPERATURE,
    missing: key || baseUrl ? undefined : "ANTHROPIC_API_KEY",
    secrets: [key],
    stream: connect(anthropicMessages, endpoint(`${baseUrl ?? "https://api.anthropic.com"}/v1/messages`, headers)),
  };
}

export function createProviders(settings: Settings, dispatcher: Dispatcher): ReadonlyMap<string, Provider> {
  const connect: Connect = (format, target) => (request, reply) =>
    postForEvents(dispatcher, target, format.encode(request), request.signal, format.reader(reply));
  return new Map([
    ["openai", openAi(settings, connect)],
    ["anthropic-claude", anthropic(settings, connect)],
    [SCRIPTED_MODEL.provider, scriptedProvider],
  ]);
}
