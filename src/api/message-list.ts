// The clients of AG-UI, OpenAI and the AI SDK keep their own history, and send all of it with each message.
import { type InputFile, inputFiles } from "../attachments/screening.ts";
import { EngineError } from "../common/errors.ts";
import type { Start } from "../runtime/run-request.ts";
import type { ListedMessage } from "../services/runs/stateless-chats.ts";
import { contextSchema, messageSchema } from "./turn-fields.ts";
import { parseRequest } from "./validation.ts";

export const MAX_MESSAGES = 5000;

/** Each of `parts` is a text or a file. */
export function listedMessage(role: string, parts: (string | InputFile)[]): ListedMessage {
  const text = parts.filter((part) => typeof part === "string").join("\n");
  return { role, text, files: parts.filter((part) => typeof part !== "string") };
}

/** A file that is given by a URL. A `data:` URL holds its bytes, and any other only names it. */
export function fileAt(url: string, mimeType: string, name?: string | null): InputFile {
  const [prefix, ownType] = /^data:([^,]*);base64,/.exec(url) ?? [];
  return prefix
    ? { mime_type: ownType || mimeType, data: url.slice(prefix.length), name }
    : { mime_type: mimeType, uri: url, name };
}

/** OpenAI's `file_data` is a `data:` URL, or a PDF in bare base64. */
export function documentOf(data: string, name?: string | null): InputFile {
  return data.startsWith("data:")
    ? fileAt(data, "application/pdf", name)
    : { mime_type: "application/pdf", data, name };
}

export const isInstruction = ({ role }: ListedMessage): boolean => role === "system" || role === "developer";

/** What the user and the agent said. Providers refuse empty messages, and a history that begins with the agent's. */
function dialogueOf(messages: readonly ListedMessage[]): NonNullable<Start["earlier"]> {
  const spoken = messages.flatMap(({ role, text }) =>
    (role === "user" || role === "assistant") && text.trim() ? [{ role, text } as const] : [],
  );
  const first = spoken.findIndex(({ role }) => role === "user");
  return first < 0 ? [] : spoken.slice(first);
}

export function sinceAgentSpoke<Message extends { role: string }>(messages: readonly Message[]): Message[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
}

/** The client's instructions. They follow the agent's own prompt, and never replace it. */
export function contextOf(
  messages: readonly ListedMessage[],
  more: string[] = [],
  field = "messages",
): string | undefined {
  const text = [...messages.filter(isInstruction).map(({ text }) => text), ...more].join("\n\n");
  return parseRequest(contextSchema, text, ["body", field]) || undefined;
}

export function startOf(messages: readonly ListedMessage[], field = "messages"): Start {
  const at = messages.findLastIndex((message) => !isInstruction(message));
  const last = messages[at];
  if (last?.role !== "user" || !(last.text.trim() || last.files.length > 0)) {
    throw new EngineError(400, "The last message must be the user's, and not empty", { code: "invalid_messages" });
  }
  const location = ["body", field, String(at), "content"];
  return {
    kind: "start",
    message: { role: "user", text: parseRequest(messageSchema, last.text, location) },
    files: parseRequest(inputFiles, last.files, location),
    earlier: dialogueOf(messages.slice(0, at)),
  };
}
