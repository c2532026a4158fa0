// Puts files back on their messages, on the way to the model.
import type { Attachment, Message } from "../conversations/messages.ts";
import { Attempts } from "../models/attempts.ts";
import { fileLabel, unreadNote } from "../models/files.ts";
import type { DeltaSink, ModelCall, ModelReply, ModelRequest } from "../models/model.ts";
import { summarizedCount } from "../models/policies/summarization.ts";
import type { PolicySource } from "../runs/policy.ts";
import type { Scope } from "../runs/scope.ts";
import type { Settings } from "../settings/settings.ts";
import type { Attachments } from "./attachments.ts";
import { isText, unreadWarning } from "./screening.ts";

const REFUSED_NOTE = "refused attachments";
const REFUSED = "the model's provider refused it";

const idOf = ({ key, uri }: Attachment): string => key ?? uri ?? "";
const filesOf = (message: Message): Attachment[] => (message.role === "user" && message.attachments) || [];

export function attachmentSource(attachments: Attachments, settings: Settings): PolicySource {
  /** Text joins its message, so every model reads it. Newer files come first when not all fit in one request. */
  async function load(messages: readonly Message[], from: number, refused: readonly string[]): Promise<Message[]> {
    const loaded = [...messages];
    let room = settings.MAX_INPUT_TURN_BYTES || Number.POSITIVE_INFINITY;
    for (let index = messages.length - 1; index >= from; index--) {
      const message = messages[index];
      if (message?.role !== "user" || !message.attachments) continue;
      const isNewest = room === settings.MAX_INPUT_TURN_BYTES;
      const sent: Attachment[] = [];
      let { text } = message;
      for (const file of message.attachments) {
        const bytes = file.key && (isNewest || room > 0) ? await attachments.read(file.key) : undefined;
        room -= bytes?.length ?? 0;
        if (refused.includes(idOf(file))) text += unreadNote(file, REFUSED);
        else if (!file.key) sent.push(file);
        else if (room <= 0 && !isNewest) text += unreadNote(file, "newer files have taken its place");
        else if (!bytes) text += unreadNote(file, "it is no longer stored");
        else if (isText(file)) text += `\n\n[The user attached ${fileLabel(file)}:]\n${bytes}\n[End of the file.]`;
        else sent.push({ ...file, data: bytes.toString("base64") });
      }
      loaded[index] = { ...message, text, attachments: sent };
    }
    return loaded;
  }

  /** A damaged image or a dead address would fail every later call, so files that the provider refuses are left out. */
  async function call(scope: Scope, request: ModelRequest, sink: DeltaSink, next: ModelCall): Promise<ModelReply> {
    const { messages } = request;
    const from = summarizedCount(scope);
    const refused = (scope.notes.get(REFUSED_NOTE) ?? []) as string[];
    const suspectsFrom = (start: number): Attachment[] =>
      messages
        .slice(start)
        .flatMap(filesOf)
        .filter((file) => !isText(file) && !refused.includes(idOf(file)));
    const all = suspectsFrom(from);
    const unanswered = suspectsFrom(
      Math.max(
        from,
        messages.findLastIndex(({ role }) => role === "assistant"),
      ),
    );
    const attempts = new Attempts(sink, next);

    for (let leftOut: Attachment[] = []; ; ) {
      const without = [...refused, ...leftOut.map(idOf)];
      try {
        const reply = await attempts.make({ ...request, messages: await load(messages, from, without) });
        if (leftOut.length > 0) scope.notes.set(REFUSED_NOTE, without);
        for (const file of leftOut) scope.warn(unreadWarning(file, REFUSED));
        return reply;
      } catch (error) {
        const { kind } = attempts.recoverable(error);
        const wider = [unanswered, all].find((suspects) => suspects.length > leftOut.length);
        if (!wider || (kind !== "invalid_request" && kind !== "context_overflow")) throw error;
        leftOut = wider;
      }
    }
  }

  return (scope) => [
    {
      model: (request, sink, next) =>
        request.messages.some((message) => message.role === "user" && message.attachments)
          ? call(scope, request, sink, next)
          : next(request, sink),
    },
  ];
}
