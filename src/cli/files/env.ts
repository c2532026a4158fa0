// `.env` files. Node's own parser skips a line that it cannot read, which would leave a setting off unnoticed.
import { FileMistakes, readText } from "./text.ts";

export interface Variable {
  value: string;
  line: number;
}

const BLANK = /[^\S\n]*(?:#[^\n]*)?(?:\n|$)/y;
const NAME = /[^\S\n]*(?:export[^\S\n]+)?([A-Za-z_][\w.-]*)[^\S\n]*=/y;
const QUOTED = /[^\S\n]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`)/sy;
const BARE = /[^\n]*\n?/y;
const ESCAPES: Record<string, string> = { n: "\n", '"': '"', "\\": "\\", $: "$" };

/** The last of several values counts, and none is expanded. */
export function readEnvFile(file: string): Map<string, Variable> {
  const text = readText(file);
  const variables = new Map<string, Variable>();
  let [offset, line] = [0, 1];

  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = offset;
    const match = pattern.exec(text);
    offset += match?.[0].length ?? 0;
    line += match ? match[0].split("\n").length - 1 : 0;
    return match;
  }

  while (offset < text.length) {
    if (take(BLANK)) continue;
    const start = line;
    const field = take(NAME)?.[1];
    const refuse = (message: string): FileMistakes => new FileMistakes([{ file, line: start, field, message }]);
    if (!field) throw refuse("Expected NAME=value.");
    const [quoted, escaped, ...literal] = take(QUOTED) ?? [];
    if (quoted && !take(BLANK)) throw refuse("Text follows the closing quote, or a quote is missing.");
    const bare = quoted ? undefined : take(BARE)?.[0].split(/\s#/, 1)[0]?.trim();
    if (bare && /^["'`]/.test(bare)) throw refuse("The quote is not closed.");
    if (bare && /^[“”„‘’]/.test(bare)) throw refuse("These are typographic quotes. Use straight ones, or none.");
    const value = escaped?.replace(/\\(.)/g, (whole, letter) => ESCAPES[letter] ?? whole);
    variables.set(field, { value: value ?? literal[0] ?? literal[1] ?? bare ?? "", line: start });
  }
  return variables;
}
