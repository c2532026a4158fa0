// What a coding harness did in a call, as lines for a terminal.
import type { ToolDetail } from "../client/index.ts";
import { shortened } from "../common/shortened.ts";
import type { Style } from "./terminal.ts";

const OUTPUT_LINES = 20;
const DIFF_LINES = 200;
const LINE_CHARACTERS = 500;
const MARKS = { pending: "[ ]", in_progress: "[>]", completed: "[x]" };
const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "dim", d: "bold" };

export type Line = [text: string, style?: Style];

export const styleOfDiffLine = (line: string): Style | undefined => DIFF_STYLES[line.charAt(0)];

/** Its start and its end, where a test runner or a compiler sums up. */
function excerpt(text: string, most: number, styleOf: (line: string) => Style | undefined): Line[] {
  const shown = (line: string): Line => [`  ${shortened(line, LINE_CHARACTERS)}`, styleOf(line)];
  const lines = text.trim() ? text.trimEnd().split("\n") : [];
  if (lines.length <= most + 1) return lines.map(shown);
  const gap: Line = [`  … ${lines.length - most} more lines`, "dim"];
  return [...lines.slice(0, most / 2).map(shown), gap, ...lines.slice(-most / 2).map(shown)];
}

export const outputLines = (output: string): Line[] => excerpt(output, OUTPUT_LINES, () => "dim");

/** `before` is an earlier report of the same command, which has been shown. */
export function detailLines(detail: ToolDetail, before?: ToolDetail): Line[] {
  if (detail.kind === "edit") {
    return [[`Edited ${detail.path}`, "bold"], ...excerpt(detail.diff, DIFF_LINES, styleOfDiffLine)];
  }
  if (detail.kind === "plan") {
    return [["Plan", "bold"], ...detail.entries.map(({ status, content }): Line => [`  ${MARKS[status]} ${content}`])];
  }
  const { command, output = "", exit_code } = detail;
  const start: Line[] = before?.kind === "command" && before.command === command ? [] : [[`$ ${command}`, "bold"]];
  const failure: Line[] = exit_code ? [[`  Exit code ${exit_code}`, "red"]] : [];
  return [...start, ...outputLines(output), ...failure];
}
