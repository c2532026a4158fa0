import type { EngineError } from "../../common/errors.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { errorBody } from "../formats/openai-error.ts";
import type { Api } from "./api.ts";
import { translation as chatTranslation } from "./chat/plain.ts";
import { replies as chatReplies } from "./chat/replies.ts";
import { requests as chatRequests } from "./chat/requests.ts";
import { streams as chatStreams } from "./chat/streams.ts";
import { translation as messagesTranslation } from "./messages/plain.ts";
import { replies as messagesReplies } from "./messages/replies.ts";
import { requests as messagesRequests } from "./messages/requests.ts";
import { streams as messagesStreams } from "./messages/streams.ts";
import { translation as responsesTranslation } from "./responses/plain.ts";
import { replies as responsesReplies } from "./responses/replies.ts";
import { requests as responsesRequests } from "./responses/requests.ts";
import { streams as responsesStreams } from "./responses/streams.ts";

const ANTHROPIC_ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

function anthropicError({ status, message }: EngineError): JsonObject {
  const type = ANTHROPIC_ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
  return { type: "error", error: { type, message } };
}

export const chat: Api = {
  name: "chat",
  requests: chatRequests,
  replies: chatReplies,
  streams: chatStreams,
  translation: chatTranslation,
  errorBody,
};

export const responses: Api = {
  name: "responses",
  requests: responsesRequests,
  replies: responsesReplies,
  streams: responsesStreams,
  translation: responsesTranslation,
  errorBody,
};

export const messages: Api = {
  name: "messages",
  requests: messagesRequests,
  replies: messagesReplies,
  streams: messagesStreams,
  translation: messagesTranslation,
  errorBody: anthropicError,
};
