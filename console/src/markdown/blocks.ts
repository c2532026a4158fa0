// Cuts Markdown where a block ends, so that only the last piece of a growing text is parsed again.

export interface Block {
  start: number;
  text: string;
  /** Too costly to parse: the parser's time grows with the square of such text. */
  isPlain: boolean;
}

/** Up to this length a finished text stays whole, so that its lists, references and footnotes do too. */
const WHOLE_CHARACTERS = 8000;
const MOST_MARKS = 5000;
const NESTED_TOO_DEEP = /^\s*(?:>\s*|(?:[-+*]|\d+[.)])\s+){30}/;
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})(.*)/;

export function splitBlocks(text: string, streaming = false): Block[] {
  const least = streaming ? 0 : WHOLE_CHARACTERS;
  const blocks: Block[] = [];
  let [start, at, marks] = [0, 0, 0];
  let fence: string | undefined;
  let isAfterBlank = false;

  function cut(): void {
    blocks.push({ start, text: text.slice(start, at), isPlain: marks > MOST_MARKS });
    [start, marks] = [at, 0];
  }

  for (const line of text.split("\n")) {
    if (!fence && isAfterBlank && /^\S/.test(line) && at - start > least) cut();
    const [, mark, rest] = FENCE.exec(line) ?? [];
    if (!fence) {
      fence = mark;
      marks += NESTED_TOO_DEEP.test(line) ? Infinity : 1 + (line.match(/[*_~[\]`|]/g)?.length ?? 0);
    } else if (mark?.startsWith(fence) && !rest?.trim()) fence = undefined;
    isAfterBlank = !line.trim();
    at += line.length + 1;
  }
  cut();
  return blocks;
}
