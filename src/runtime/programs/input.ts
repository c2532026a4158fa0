// What a program reads on standard input, and the files that come with it.
import { z } from "zod";
import type { Attachments } from "../../attachments/attachments.ts";
import { joinedText } from "../../attachments/policy.ts";
import { isText, unreadWarning } from "../../attachments/screening.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { Attachment, Message } from "../../domain/messages.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { AttachedFile } from "../../sandboxes/programs/protocol.ts";
import { askedOutput } from "../typed-output.ts";
import type { Serving } from "./serving.ts";

/** Of the earlier messages' text files. Newer ones come first, and the others are still in the workspace. */
const MAX_EARLIER_TEXT_BYTES = 16 * 1024 * 1024;

const pathSchema = z.string().max(1024);
const filesOf = (message: Message | undefined): Attachment[] => (message?.role === "user" && message.attachments) || [];

/** Puts the message's files in the workspace, and lists them. */
async function placeFiles(
  link: WorkerLink,
  { scope }: Serving,
  attachments: Pick<Attachments, "read">,
  files: Attachment[],
): Promise<object[]> {
  const placed: object[] = [];
  for (const file of files) {
    const listed = { name: file.name ?? null, mime_type: file.mimeType };
    const bytes = file.key ? await attachments.read(file.key) : undefined;
    if (bytes) {
      const attached: AttachedFile = { name: file.name ?? "file", base64: bytes.toString("base64") };
      placed.push({ ...listed, path: await link.ask("attach", attached, pathSchema) });
    } else if (file.uri) placed.push({ ...listed, uri: file.uri });
    else scope.warn(unreadWarning(file, "it is no longer stored"));
  }
  return placed;
}

/** Text files join their messages, as they do for any agent, so a program that knows nothing of files reads them. */
async function contentsOf(messages: Message[], attachments: Pick<Attachments, "read">): Promise<string[]> {
  const contents: string[] = [];
  let room = MAX_EARLIER_TEXT_BYTES;
  for (const message of messages.toReversed()) {
    let text = message.role === "user" ? message.text.slice(0, message.noteFrom) : message.text;
    for (const file of filesOf(message).filter(isText)) {
      const bytes = file.key && room > 0 ? await attachments.read(file.key) : undefined;
      if (bytes) text += joinedText(file, bytes.toString());
      if (bytes && contents.length > 0) room -= bytes.length;
    }
    contents.push(text);
  }
  return contents.reverse();
}

export async function inputOf(
  link: WorkerLink,
  serving: Serving,
  attachments: Pick<Attachments, "read">,
): Promise<string> {
  const { run, scope } = serving;
  const all = run.transcript.messages(scope.namespace);
  const said = all
    .slice(0, all.findLastIndex(({ role }) => role === "user") + 1)
    .filter(({ role, text }) => role === "user" || (role === "assistant" && text));
  const contents = await contentsOf(said, attachments);
  const { subject, email, groups, profile } = scope.caller;
  return stringifyJson({
    message: contents.at(-1),
    messages: said.map(({ role }, at) => ({ role, content: contents[at] })),
    files: await placeFiles(link, serving, attachments, filesOf(said.at(-1))),
    context: (!scope.parent && run.plan.turn.context) || null,
    output_schema: askedOutput(run, scope)?.schema ?? null,
    client_context: scope.clientContext ?? null,
    user: { id: subject, email: email ?? null, name: profile.name ?? null, groups },
  });
}
