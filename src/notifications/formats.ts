// A notice as each kind of receiver takes it. Its words come from users and models, so none of them is read as markup.
import { stringifyJson } from "../common/exact-json.ts";
import { shortened } from "../common/shortened.ts";
import type { NotifyTarget } from "../domain/notify.ts";

/** Something that has happened, for those who asked to be told. */
export interface Notice {
  /** A notice with the same key again adds nothing. */
  key: string;
  /** The name that a target lists in `on`. */
  event: string;
  /** For a `standard` receiver, such as `run.completed`. It gets `data` too, with the link as `url`. */
  type: string;
  data: object;
  at: Date;
  /** Sent with it, such as the one that stops an agent from triggering itself. */
  headers?: Record<string, string>;
  /** For a chat channel, as plain text. Only the title is shown in the list of deliveries. */
  title: string;
  lines: string[];
  /** `path` is a page of the console, such as `/runs`. */
  link: { label: string; path: string };
  /** The run that it tells of, and the journal entry that ended it. Its deliveries are erased with that entry. */
  run?: { id: string; entry: string };
}

/** Slack refuses a header of over 150 characters or a section of over 3,000, and Teams a message of over 28 kB. */
const TITLE_CHARACTERS = 150;
const TEXT_CHARACTERS = 2900;

interface Worded {
  title: string;
  text: string;
  link?: { label: string; url: string };
}

const escapedForSlack = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function slack({ title, text, link }: Worded): object {
  const plain = (words: string): object => ({ type: "plain_text", text: words, emoji: false });
  // A button would need an app that answers its clicks, so this is a link.
  const linked = link && { type: "mrkdwn", text: `<${escapedForSlack(link.url)}|${escapedForSlack(link.label)}>` };
  const sections = [text && plain(text), linked].flatMap((part) => (part ? [{ type: "section", text: part }] : []));
  return { text: escapedForSlack(title), blocks: [{ type: "header", text: plain(title) }, ...sections] };
}

function teams({ title, text, link }: Worded): object {
  // Teams reads a TextBlock as Markdown, and a TextRun as it is.
  const line = (words: string, style = {}): object => ({
    type: "RichTextBlock",
    inlines: [{ type: "TextRun", text: words, ...style }],
  });
  const content = {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.2",
    body: [line(title, { weight: "Bolder", size: "Medium" }), ...(text ? [line(text)] : [])],
    actions: link ? [{ type: "Action.OpenUrl", title: link.label, url: link.url }] : [],
  };
  return { type: "message", attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }] };
}

/** `origin` is where browsers reach the engine. Without it there is no link. */
export function bodyOf(notice: Notice, format: NotifyTarget["format"], origin: string | undefined): string {
  const { type, at, data, title, lines, link } = notice;
  const url = origin && `${origin}/console${link.path}`;
  if (format === "standard") return stringifyJson({ type, timestamp: at.toISOString(), data: { ...data, url } });
  const worded = {
    title: shortened(title, TITLE_CHARACTERS),
    text: shortened(lines.join("\n").trim(), TEXT_CHARACTERS),
    link: url ? { label: link.label, url } : undefined,
  };
  return JSON.stringify(format === "slack" ? slack(worded) : teams(worded));
}
