// A user's message on its way into the journal, and back out to people.
import type { NewEvent } from "./events.ts";
import type { Steered } from "./facts.ts";
import type { Attachment, UserMessage } from "./messages.ts";
import type { Screen } from "./screen.ts";
import type { MessageView } from "./views.ts";

/** The message as an agent's PII rules let it be stored. */
export function screenedMessage(message: UserMessage, screen: Screen): UserMessage {
  const { text, note } = message;
  return {
    ...message,
    text: screen(text),
    ...(note && { note: screen(note) }),
  };
}

/** The digest that a stored file's key ends with. The rest of the key is the operator's prefix. */
export function attachmentId({ key }: Attachment): string | null {
  return key?.slice(key.lastIndexOf("/") + 1) ?? null;
}

export function viewMessage({ text = "", attachments = [], refused = [] }: Partial<UserMessage> = {}): MessageView {
  const view = (file: Attachment) => ({ id: attachmentId(file), name: file.name ?? null, mime_type: file.mimeType });
  return {
    text,
    attachments: [...attachments.map(view), ...refused.map((file) => ({ ...view(file), refused: file.why }))],
  };
}

export function steeringEvent({ id, by, message }: Steered): NewEvent {
  return { type: "steering.received", data: { id, by, ...viewMessage(message) } };
}
