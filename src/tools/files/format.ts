import { createScanner } from "jsonc-parser";
import { z } from "zod";
import type { Pace } from "../../common/pace.ts";
import { type FileCall, fileTool, readingAdvice, refuse, requireFile } from "./file-tool.ts";
import { countNewlines } from "./lines.ts";
import { absolutePath } from "./workspace.ts";

const SHORTEST = 1000;
const MAX_OUTPUT_CHARACTERS = 128 * 1024 * 1024;
const BATCH_TOKENS = 10_000;
const BATCH_ROWS = 1000;
const JSON_TOKEN = /^(?:[-\d"{}[\],:]|(?:true|false|null)$)/;

/** Moves tokens and rewrites none, since parsing would round long numbers such as ids. Undefined if it is no JSON. */
async function indent(json: string, { pace, reserve }: FileCall): Promise<string | undefined> {
  const scanner = createScanner(json);
  const batches: string[] = [];
  let pieces: string[] = [];
  let size = 0;
  let depth = 0;
  let last = "";
  for (scanner.scan(); scanner.getTokenOffset() < json.length; scanner.scan()) {
    const token = json.slice(scanner.getTokenOffset(), scanner.getPosition());
    if (token.trim() === "") continue;
    if (scanner.getTokenError() || !JSON_TOKEN.test(token)) return undefined;
    const [opened, closes] = [last === "{" || last === "[", token === "}" || token === "]"];
    depth += Number(opened) - Number(closes);
    if (depth < 0) return undefined;
    const breaks = opened !== closes || last === ",";
    // Two values with nothing between them are no JSON, and must not run together.
    if (last && !breaks && !/^[,:]/.test(token) && last !== ":" && !opened) return undefined;
    const space = breaks ? `\n${"  ".repeat(depth)}` : last === ":" ? " " : "";
    size += space.length + token.length;
    if (size > MAX_OUTPUT_CHARACTERS) refuse("The formatted file would be too large");
    last = token;
    if (pieces.push(space + token) < BATCH_TOKENS) continue;
    batches.push(pieces.join(""));
    pieces = [];
    await reserve(json.length + size);
    await pace();
  }
  return depth === 0 ? batches.join("") + pieces.join("") : undefined;
}

async function wrap(line: string, pace: Pace): Promise<string> {
  const rows: string[] = [];
  for (const [row] of line.matchAll(/.{1,200}/gsu)) {
    if (rows.push(row) % BATCH_ROWS === 0) await pace();
  }
  return rows.join("\n");
}

export const formatFile = fileTool({
  name: "format_file",
  description: "Copies a file that is one long line, such as minified JSON, to one with lines that can be searched.",
  parameters: { file_path: z.string() },
  repeatable: true,
  async run({ file_path }, call) {
    const { workspace, agent } = call;
    const line = (await requireFile(call, file_path)).content.trim();
    if (line.includes("\n")) return "File already has several lines — no reformatting needed.";
    if (line.length < SHORTEST) return `File is only ${line.length} characters — no reformatting needed.`;
    const json = /^[{[]/.test(line) ? await indent(line, call) : undefined;
    const formatted = json ?? (await wrap(line, call.pace));
    const path = `${absolutePath(file_path)}_formatted${json ? ".json" : ""}`;
    await workspace.overwrite(path, formatted);
    const lines = countNewlines(formatted) + 1;
    return `Created formatted file at ${path} (${lines} lines). ${readingAdvice(agent)}`.trimEnd();
  },
});
