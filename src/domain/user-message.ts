// A user's message on its way into the journal, and back out to people.
import type { Attachment, UserMessage } from "./messages.ts";
import type { MessageView } from "./views.ts";

/** The message as `screen`, which applies an agent's PII rules to a text, lets it be stored. */
export function screenedMessage(message: UserMessage, screen: (text: string) => string): UserMessage {
  const { text, note, refused } = message;
  return {
    ...message,
    text: screen(text),
    ...(note && { note: screen(note) }),
    ...(refused && { refused: refused.map((file) => ({ ...file, name: file.name && screen(file.name) })) }),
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
