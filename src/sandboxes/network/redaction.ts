// Takes the credentials that a request was given out of its answer.
import type { Readable } from "node:stream";
import { EngineError } from "../../common/errors.ts";
import { formsOf, MIN_SECRET_CHARACTERS, removeAll } from "../../common/redact.ts";
import { decompressed } from "../../network/decompress.ts";
import { type HeaderList, headerOf, type SandboxAnswer } from "./host.ts";

const TEXT_TYPE = /^text\/|json|xml|yaml|javascript|urlencoded|^message\//i;
/** Some servers label a `.tar.gz` as encoded. Clients save it as it is, and check its hash. */
const ARCHIVE_TYPE = /^application\/(x-)?(gzip|g?tar|tgz)\b/i;
/** Some APIs page their lists with ranges of other units, which are of whole items. */
const BYTE_RANGE = /^bytes\b|^multipart\/byteranges/i;

/** Where the longest end of `text` begins that more bytes could make into `form`. */
function startOfPartial(text: string, form: string, from: number): number {
  const first = form.charAt(0);
  let at = text.indexOf(first, Math.max(from, text.length - form.length + 1));
  while (at >= 0 && !form.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
  return at < 0 ? text.length : at;
}

/** How much of `text` can be redacted and passed on, whatever follows it. */
function settledLength(text: string, forms: readonly string[], from = 0): number {
  const cut = Math.min(...forms.map((form) => startOfPartial(text, form, from)));
  const ends = forms.map((form) => {
    const at = text.indexOf(form, Math.max(from, cut - form.length + 1));
    return at >= 0 && at < cut ? at + form.length : cut;
  });
  const end = Math.max(...ends);
  return end > cut ? settledLength(text, forms, end) : cut;
}

/** Holds back only what may be the start of a secret, so a stream of events is not delayed. */
export async function* redactBytes(body: AsyncIterable<Buffer>, secrets: readonly string[]): AsyncGenerator<Buffer> {
  // Latin-1 has one character for each byte, so all else passes unchanged.
  const forms = formsOf(secrets).map((form) => Buffer.from(form).toString("latin1"));
  const redacted = (text: string): Buffer => Buffer.from(removeAll(text, forms), "latin1");
  let held = "";
  for await (const piece of body) {
    const text = held + piece.toString("latin1");
    const settled = settledLength(text, forms);
    held = text.slice(settled);
    if (settled > 0) yield redacted(text.slice(0, settled));
  }
  if (held) yield redacted(held);
}

function decoded(body: Readable, encoding: string): Readable {
  const plain = decompressed(body, encoding);
  if (plain) return plain;
  body.destroy();
  throw new EngineError(502, "The host answered in an encoding from which credentials cannot be removed");
}

/** A secret could be fetched in pieces too small to be known, so the host is asked for the whole body, uncompressed. */
export function askForRedactable(headers: HeaderList): HeaderList {
  const whole = headers.filter(([name, value]) => !(name === "range" && BYTE_RANGE.test(value)));
  return [...whole.filter(([name]) => name !== "accept-encoding"), ["accept-encoding", "identity"]];
}

/** `body` is absent if the answer can have none, as that to a HEAD. */
export function redactAnswer(
  { status, headers }: { status: number; headers: HeaderList },
  body: Readable | undefined,
  secrets: readonly string[],
): SandboxAnswer {
  const forms = formsOf(secrets);
  const safe = headers
    .filter(
      ([name]) => !forms.some((form) => form.length >= MIN_SECRET_CHARACTERS && name.includes(form.toLowerCase())),
    )
    .map(([name, value]): HeaderList[number] => [name, name === "accept-ranges" ? "none" : removeAll(value, forms)]);
  if (!body) return { status, headers: safe, body: Buffer.alloc(0) };

  const type = headerOf({ headers }, "content-type") ?? "text/plain";
  // A host may take a range in a header of its own, or in the query.
  if (status === 206 && BYTE_RANGE.test(headerOf({ headers }, "content-range") ?? type)) {
    body.destroy();
    throw new EngineError(502, "The host answered with part of a body, from which credentials cannot be removed");
  }
  const encodings = headers.filter(([name]) => name === "content-encoding").map(([, value]) => value.toLowerCase());
  const encoding = ARCHIVE_TYPE.test(type) ? "" : encodings.filter((each) => each !== "identity").join();
  // A few characters turn up in any large file by chance.
  const sought = TEXT_TYPE.test(type) ? secrets : secrets.filter(({ length }) => length >= MIN_SECRET_CHARACTERS);
  const plain = encoding ? decoded(body, encoding) : body;
  return {
    status,
    headers: safe.filter(([name]) => name !== "content-length" && !(encoding && name === "content-encoding")),
    body: sought.length > 0 ? redactBytes(plain, sought) : plain,
  };
}
