// Lines of a command's output or of a diff. A long one shows only its start until more is asked for.
import "./coding.css";
import { type ReactNode, useState } from "react";
import { count, withVisibleBidi } from "../../ui/format.ts";

const LINES_PER_CLICK = 2000;
/** Such as the one line of a minified file. */
const MOST_CHARACTERS = 5000;
const HUNK = /^@@ -(\d+)\S* \+(\d+)/;
const TAGS = { "+": "ins", "-": "del" } as const;
// biome-ignore lint/suspicious/noControlCharactersInRegex: the escape sequences that colour a terminal
const COLOURS = /\x1b\[[\d;?]*[A-Za-z]/g;

export interface Line {
  text: string;
  tag?: "ins" | "del";
  gutter?: string;
  /** It is about the lines, as a hunk's heading is. */
  isRemark?: boolean;
}

export function linesOfOutput(output: string): Line[] {
  const plain = output.replace(COLOURS, "").trimEnd();
  return plain ? plain.split(/\r?\n/).map((text) => ({ text })) : [];
}

/** `hunks` are the lines of a unified diff, without the file's header. */
export function linesOfDiff(hunks: string[], { isNumbered = false } = {}): Line[] {
  let [before, after] = [0, 0];
  return hunks.map((line) => {
    const [, from, to] = HUNK.exec(line) ?? [];
    if (from) [before, after] = [Number(from), Number(to)];
    const sign = line.charAt(0);
    if (sign !== "+" && sign !== "-" && sign !== " ") return { text: line, isRemark: true };
    const number = sign === "-" ? before : after;
    if (sign !== "+") before++;
    if (sign !== "-") after++;
    const gutter = isNumbered ? `${String(number).padStart(4)} ${sign}` : sign;
    return { text: line.slice(1), tag: sign === " " ? undefined : TAGS[sign], gutter };
  });
}

/** How many lines a diff adds and removes. */
export function Tally({ lines }: { lines: Line[] }): ReactNode {
  const total = (wanted: Line["tag"]): number => lines.filter(({ tag }) => tag === wanted).length;
  return (
    <span className="tally">
      <span>+{total("ins")}</span> <span>−{total("del")}</span>
    </span>
  );
}

function Row({ text, tag, gutter, isRemark }: Line): ReactNode {
  const Tag = tag ?? "div";
  return (
    <Tag data-gutter={gutter} data-remark={isRemark}>
      {withVisibleBidi(text.slice(0, MOST_CHARACTERS))}
      {text.length > MOST_CHARACTERS && ` … and ${count(text.length - MOST_CHARACTERS, "more character")}`}
    </Tag>
  );
}

interface Props {
  heading?: ReactNode;
  lines: Line[];
  /** How many lines it shows at first. */
  first: number;
}

export function Listing({ heading, lines, first }: Props): ReactNode {
  const [limit, setLimit] = useState(first);
  const hidden = lines.length - limit;
  if (!heading && lines.length === 0) return null;
  return (
    <div className="listing">
      {heading && <div className="listing-head">{heading}</div>}
      {lines.length > 0 && (
        <div className="listing-lines">
          {[...lines.slice(0, limit).entries()].map(([at, line]) => (
            <Row key={at} {...line} />
          ))}
        </div>
      )}
      {hidden > 0 && (
        <button type="button" className="side-link" onClick={() => setLimit(limit + LINES_PER_CLICK)}>
          Show {count(Math.min(hidden, LINES_PER_CLICK), "more line")}
        </button>
      )}
    </div>
  );
}
