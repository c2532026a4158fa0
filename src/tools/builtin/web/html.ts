import type { Pace } from "../../../common/pace.ts";

const SLICE_CHARACTERS = 256 * 1024;
const UNSEEN = new Set(["script", "style"]);
/** These sit inside a line of text. Any other tag ends one. */
const INLINE = new Set("a abbr b cite code del em i ins kbd mark q s small span strong sub sup time u".split(" "));

/** A page's text, a line for each block. It reads tokens and builds no tree, so nesting costs nothing. */
export async function htmlText(html: string, pace: Pace): Promise<string> {
  const { Tokenizer } = await import("htmlparser2");
  const lines: string[] = [];
  let line = "";
  let unseen = false;
  let preformatted = false;

  function endLine(): void {
    const text = preformatted ? line.trimEnd() : line.replace(/\s+/g, " ").trim();
    if (text) lines.push(text);
    line = "";
  }
  function add(text: string): void {
    if (!unseen) line += text;
  }
  const onTag = (opens: boolean) => (start: number, end: number) => {
    const name = html.slice(start, end).toLowerCase();
    if (INLINE.has(name)) return;
    endLine();
    unseen = opens && UNSEEN.has(name);
    if (name === "pre") preformatted = opens;
  };
  const ignore = (): void => {};

  const tokenizer = new Tokenizer(
    {},
    {
      ontext: (start, end) => add(html.slice(start, end)),
      ontextentity: (codePoint) => add(String.fromCodePoint(codePoint)),
      onopentagname: onTag(true),
      onclosetag: onTag(false),
      onselfclosingtag: () => {
        unseen = false;
      },
      onend: endLine,
      onopentagend: ignore,
      onattribname: ignore,
      onattribdata: ignore,
      onattribentity: ignore,
      onattribend: ignore,
      oncdata: ignore,
      oncomment: ignore,
      ondeclaration: ignore,
      onprocessinginstruction: ignore,
    },
  );
  for (let at = 0; at < html.length; at += SLICE_CHARACTERS) {
    tokenizer.write(html.slice(at, at + SLICE_CHARACTERS));
    await pace();
  }
  tokenizer.end();
  return lines.join("\n");
}
