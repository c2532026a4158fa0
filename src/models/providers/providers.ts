// Where each provider is, how it is signed in to, and which format it speaks.
import type { Dispatcher } from "undici";
import type { Settings } from "../../settings/settings.ts";
import { endpoint, type Post, postForEvents } from "../event-stream.ts";
import { IMAGES, PDF } from "../files.ts";
import { anthropicMessages } from "../formats/anthropic-messages.ts";
import { chatCompletions } from "../formats/chat-completions.ts";
import { openAiResponses } from "../formats/openai-responses.ts";
import { type Provider, unset } from "../provider.ts";
import { requestBody } from "../request-body.ts";
import { bedrock } from "./bedrock.ts";
import { geminiApi, vertexAi } from "./google.ts";
import { SCRIPTED_MODEL, scriptedProvider } from "./scripted.ts";

const OPENAI_FILES = { inline: [...IMAGES, PDF], linked: IMAGES };

const bearer = (key: string | undefined): string | undefined => key && `Bearer ${key}`;

function openAi(settings: Settings, post: Post): Provider {
  const { OPENAI_API_KEY: key, OPENAI_DEFAULT_HEADERS: extraHeaders = {} } = settings;
  const ownUrl = settings.OPENAI_BASE_URL ?? settings.OPENAI_ENDPOINT;
  const baseUrl = ownUrl ?? "https://api.openai.com/v1";
  const headers = { authorization: bearer(key), ...extraHeaders };
  const chat = endpoint(`${baseUrl}/chat/completions`, headers);
  const responses = endpoint(`${baseUrl}/responses`, headers);
  return {
    defaultModel: settings.OPENAI_MODEL_NAME,
    temperature: settings.OPENAI_TEMPERATURE,
    fault: ownUrl ? undefined : unset(settings, "OPENAI_API_KEY"),
    files: OPENAI_FILES,
    secrets: [key, ...Object.values(extraHeaders)],
    stream: (request, reply) =>
      (settings.OPENAI_USE_RESPONSES ?? /^gpt-[5-9]/.test(request.model.id))
        ? post(openAiResponses, responses, request, reply)
        : post(chatCompletions, chat, request, reply),
  };
}

function azureOpenAi(settings: Settings, post: Post): Provider {
  const { AZURE_OPENAI_API_KEY: key, AZURE_OPENAI_USE_RESPONSES: useResponses } = settings;
  const query = new URLSearchParams({ "api-version": settings.AZURE_OPENAI_API_VERSION });
  return {
    defaultModel: settings.AZURE_OPENAI_DEPLOYMENT,
    temperature: settings.AZURE_TEMPERATURE,
    fault: unset(settings, "AZURE_OPENAI_ENDPOINT") ?? unset(settings, "AZURE_OPENAI_API_KEY"),
    files: OPENAI_FILES,
    secrets: [key],
    stream(request, reply) {
      const path = useResponses ? "responses" : `deployments/${encodeURIComponent(request.model.id)}/chat/completions`;
      const target = endpoint(`${settings.AZURE_OPENAI_ENDPOINT}/openai/${path}?${query}`, { "api-key": key });
      return post(useResponses ? openAiResponses : chatCompletions, target, request, reply);
    },
  };
}

function anthropic(settings: Settings, post: Post): Provider {
  const { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: ownUrl } = settings;
  const headers = { "x-api-key": key, "anthropic-version": "2023-06-01" };
  const target = endpoint(`${ownUrl ?? "https://api.anthropic.com"}/v1/messages`, headers);
  return {
    defaultModel: settings.ANTHROPIC_MODEL_NAME,
    temperature: settings.ANTHROPIC_TEMPERATURE,
    fault: ownUrl ? undefined : unset(settings, "ANTHROPIC_API_KEY"),
    files: { inline: [...IMAGES, PDF], linked: [...IMAGES, PDF] },
    secrets: [key],
    stream: (request, reply) => post(anthropicMessages, target, request, reply),
  };
}

function groq(settings: Settings, post: Post): Provider {
  const key = settings.GROQ_API_KEY;
  const target = endpoint(`${settings.GROQ_BASE_URL}/openai/v1/chat/completions`, { authorization: bearer(key) });
  return {
    defaultModel: settings.GROQ_MODEL_NAME,
    temperature: settings.GROQ_TEMPERATURE,
    fault: unset(settings, "GROQ_API_KEY"),
    files: { inline: IMAGES, linked: IMAGES },
    secrets: [key],
    stream: (request, reply) => post(chatCompletions, target, request, reply),
  };
}

export function createProviders(settings: Settings, dispatcher: Dispatcher): ReadonlyMap<string, Provider> {
  const post: Post = async (format, target, request, reply) =>
    postForEvents(dispatcher, target, await requestBody(format, request), request.signal, format.reader(reply));
  return new Map([
    ["openai", openAi(settings, post)],
    ["azure-openai", azureOpenAi(settings, post)],
    ["anthropic-claude", anthropic(settings, post)],
    ["aws-bedrock", bedrock(settings, dispatcher)],
    ["google-gemini", geminiApi(settings, post)],
    ["gcp-vertexai", vertexAi(settings, post)],
    ["groq", groq(settings, post)],
    [SCRIPTED_MODEL.provider, scriptedProvider],
  ]);
}
