// Puts files back on their messages, on the way to the model.
import type { ByteBudget, Hold } from "../common/byte-budget.ts";
import type { Attachment, Message } from "../domain/messages.ts";
import type { DeltaSink, ModelCall, ModelReply, ModelRequest } from "../domain/model.ts";
import type { PolicySource } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import { Attempts } from "../models/attempts.ts";
import { fileLabel, unreadNote } from "../models/files.ts";
import { firstUnsummarized } from "../models/policies/summarization.ts";
import type { Settings } from "../settings/settings.ts";
import type { Attachments } from "./attachments.ts";
import { isText, maxAttachmentBytes, unreadWarning } from "./screening.ts";
import { decodeText } from "./text.ts";
import { fileLoss, lossNote, toolWarnings } from "./tool-files.ts";

const REFUSED_NOTE = "refused attachments";
const GARBLED_NOTE = "garbled attachments";
const REFUSED = "the model's provider refused it";
const DISPLACED = "newer files have taken its place";
/** A browser tool returns a screenshot at every step, and providers limit the images of one request. */
const MAX_EARLIER_TOOL_FILES = 10;

/** A file, and the message that brought it. */
interface Carried {
  file: Attachment;
  message: Message;
}

const idOf = ({ key, uri }: Attachment): string => key ?? uri ?? "";
const hasFiles = (message: Message): boolean => message.role !== "assistant" && message.attachments !== undefined;
const filesOf = (message: Message): Carried[] =>
  (message.role !== "assistant" && message.attachments?.map((file) => ({ file, message }))) || [];

function noteOn({ file, message }: Carried, why: string): string {
  return message.role === "tool" ? lossNote(fileLoss(file, why)) : unreadNote(file, why);
}

function warningsOn({ file, message }: Carried, why: string): string[] {
  return message.role === "tool" ? toolWarnings(message.name, [fileLoss(file, why)]) : [unreadWarning(file, why)];
}

export const joinedText = (file: Attachment, text: string): string =>
  `\n\n[The user attached ${fileLabel(file)}:]\n${text}\n[End of the file.]`;

/** Text is checked when it is attached, but not that of a history which was imported. */
function readText(scope: Scope, carried: Carried, bytes: Buffer): string {
  const { file } = carried;
  const { text, fault } = decodeText(bytes);
  if (fault === undefined) return joinedText(file, text);
  const warned = (scope.notes.get(GARBLED_NOTE) ?? []) as string[];
  if (!warned.includes(idOf(file))) {
    scope.notes.set(GARBLED_NOTE, [...warned, idOf(file)]);
    for (const warning of warningsOn(carried, fault)) scope.warn(warning);
  }
  return noteOn(carried, fault);
}

export function attachmentSource(attachments: Attachments, budget: ByteBudget, settings: Settings): PolicySource {
  /** Text joins its message, so every model reads it. Newer files come first when not all fit in one request. */
  async function load(
    scope: Scope,
    messages: readonly Message[],
    refused: readonly string[],
    hold: Hold,
  ): Promise<Message[]> {
    const loaded = [...messages];
    const from = firstUnsummarized(scope, messages);
    const lastAnswer = messages.findLastIndex(({ role }) => role === "assistant");
    let room = settings.MAX_INPUT_TURN_BYTES || Number.POSITIVE_INFINITY;
    let toolFiles = 0;
    let held = 0;
    async function read(key: string): Promise<Buffer | undefined> {
      // A file's size is known only once it is read.
      await hold.resize(held + maxAttachmentBytes(settings), scope.signal);
      const bytes = await attachments.read(key);
      held += bytes?.length ?? 0;
      await hold.resize(held, scope.signal);
      return bytes;
    }
    for (let index = messages.length - 1; index >= from; index--) {
      const message = messages[index];
      if (!message || message.role === "assistant" || !message.attachments) continue;
      const isNewest = room === settings.MAX_INPUT_TURN_BYTES;
      const isUnseen = index > lastAnswer;
      const sent: Attachment[] = [];
      let { text } = message;
      for (const carried of filesOf(message)) {
        const { file } = carried;
        const isSurplus = message.role === "tool" && !isUnseen && ++toolFiles > MAX_EARLIER_TOOL_FILES;
        const bytes = file.key && !isSurplus && (isNewest || room > 0) ? await read(file.key) : undefined;
        room -= bytes?.length ?? 0;
        if (refused.includes(idOf(file))) text += noteOn(carried, REFUSED);
        else if (!file.key) sent.push(file);
        else if (isSurplus || (room <= 0 && !isNewest)) {
          text += noteOn(carried, DISPLACED);
          // The results of calls side by side can be too large together, and the model then never sees some.
          if (isUnseen && message.role === "tool")
            for (const warning of warningsOn(carried, DISPLACED)) scope.warn(warning);
        } else if (!bytes) text += noteOn(carried, "it is no longer stored");
        else if (isText(file)) text += readText(scope, carried, bytes);
        else sent.push({ ...file, data: bytes.toString("base64") });
      }
      loaded[index] = { ...message, text, attachments: sent };
    }
    return loaded;
  }

  /** A damaged image or a dead address would fail every later call, so files that the provider refuses are left out. */
  async function call(scope: Scope, request: ModelRequest, sink: DeltaSink, next: ModelCall): Promise<ModelReply> {
    const { messages } = request;
    const from = firstUnsummarized(scope, messages);
    const refused = (scope.notes.get(REFUSED_NOTE) ?? []) as string[];
    const suspectsFrom = (start: number): Carried[] =>
      messages
        .slice(start)
        .flatMap(filesOf)
        .filter(({ file }) => !isText(file) && !refused.includes(idOf(file)));
    const all = suspectsFrom(from);
    const unanswered = suspectsFrom(
      Math.max(
        from,
        messages.findLastIndex(({ role }) => role === "assistant"),
      ),
    );
    const attempts = new Attempts(sink, next);

    for (let leftOut: Carried[] = []; ; ) {
      const without = [...refused, ...leftOut.map(({ file }) => idOf(file))];
      const hold = budget.hold(scope.caller.subject);
      try {
        const reply = await attempts.make({ ...request, messages: await load(scope, messages, without, hold) });
        if (leftOut.length > 0) scope.notes.set(REFUSED_NOTE, without);
        for (const warning of leftOut.flatMap((carried) => warningsOn(carried, REFUSED))) scope.warn(warning);
        return reply;
      } catch (error) {
        const { kind } = attempts.recoverable(error);
        const wider = [unanswered, all].find((suspects) => suspects.length > leftOut.length);
        if (!wider || (kind !== "invalid_request" && kind !== "context_overflow")) throw error;
        leftOut = wider;
      } finally {
        hold.release();
      }
    }
  }

  return (scope) => [
    {
      model: (request, sink, next) =>
        request.messages.some(hasFiles) ? call(scope, request, sink, next) : next(request, sink),
    },
  ];
}
