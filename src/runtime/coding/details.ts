// Reads commands, edits and plans out of what a program reports over the Agent Client Protocol.
import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { structuredPatch } from "diff";
import { z } from "zod";
import { hunkHeader } from "../../common/hunk-header.ts";
import type { ToolDetail } from "../../domain/views.ts";
import { WORKSPACE } from "../../harnesses/coding/descriptor.ts";

const MAX_CHARACTERS = 100_000;
const MAX_CALLS_AT_ONCE = 256;
const MAX_PLAN_ENTRIES = 200;
/** In lines that differ. Comparing takes time in proportion to its square. */
const MAX_EDIT_LENGTH = 1000;

const command = z.object({ command: z.string() });
const written = z.object({ filePath: z.string(), content: z.string() });
const planEntry = z.object({
  content: z.string(),
  status: z.enum(["pending", "in_progress", "completed"]).catch("completed"),
});
const todos = z.object({ todos: z.array(planEntry) });
const exited = z.object({ metadata: z.object({ exit: z.number() }) });
const piece = z.object({ data: z.string() }).optional().catch(undefined);
const terminal = z.object({
  terminal_output: piece,
  terminal_output_delta: piece,
  terminal_exit: z.object({ exit_code: z.number() }).optional().catch(undefined),
});

type Change = { path: string; oldText?: string | null; newText: string };

/** What has been reported of a call that has not ended. */
interface Report {
  command?: string;
  output: string;
  exitCode?: number;
  changes: Change[];
  plan?: z.output<typeof planEntry>[];
}

const cut = (text: string, most = MAX_CHARACTERS): string =>
  text.length > most ? `${text.slice(0, most).toWellFormed()}\n[…]` : text;

function editOf({ path, oldText, newText }: Change, id: string): ToolDetail {
  const before = oldText ?? "";
  const patch = structuredPatch("", "", before, newText, "", "", { context: 3, maxEditLength: MAX_EDIT_LENGTH });
  const signed = (sign: string, text: string): string[] =>
    (text.match(/.*\n|.+/g) ?? []).map((line) => sign + line.replace(/\n$/, ""));
  const [gone, come] = patch ? [[], []] : [signed("-", before), signed("+", newText)];
  const whole = { oldStart: 1, oldLines: gone.length, newStart: 1, newLines: come.length, lines: [...gone, ...come] };
  const lines = (patch?.hunks ?? [whole]).flatMap((hunk) => [
    hunkHeader(hunk),
    // A passage that was replaced seldom ends with its line.
    ...hunk.lines.filter((line) => !line.startsWith("\\")),
  ]);
  const shown = path.startsWith(`${WORKSPACE}/`) ? path.slice(WORKSPACE.length + 1) : path;
  return { kind: "edit", id, path: cut(shown, 1000), diff: cut(lines.join("\n")) };
}

function planOf(entries: readonly z.output<typeof planEntry>[]): ToolDetail {
  const shown = entries
    .slice(0, MAX_PLAN_ENTRIES)
    .map(({ content, status }) => ({ content: cut(content, 500), status }));
  return { kind: "plan", id: "plan", entries: shown };
}

export class Details {
  readonly #reports = new Map<string, Report>();

  /** `hasResult` if the call is one that the model made, whose result shows a command's output. */
  read(update: SessionUpdate, hasResult: boolean): ToolDetail[] {
    if (update.sessionUpdate === "plan") return [planOf(update.entries)];
    if (update.sessionUpdate !== "tool_call" && update.sessionUpdate !== "tool_call_update") return [];
    const id = update.toolCallId.slice(0, 200);
    const report = this.#reports.get(id) ?? { output: "", changes: [] };
    const known = report.command;
    add(report, update);
    const hasEnded = update.status === "completed" || update.status === "failed";
    if (hasEnded) this.#reports.delete(id);
    else if (this.#reports.size < MAX_CALLS_AT_ONCE) this.#reports.set(id, report);

    const details: ToolDetail[] = [];
    if (report.command !== undefined && (hasEnded || report.command !== known)) {
      const end = hasEnded && { exit_code: report.exitCode, output: hasResult ? undefined : cut(report.output) };
      details.push({ kind: "command", id, command: cut(report.command), ...end });
    }
    if (update.status !== "completed") return details;
    const edits = report.changes.map((change, at) => editOf(change, `${id} ${at}`));
    return [...details, ...edits, ...(report.plan ? [planOf(report.plan)] : [])];
  }
}

function add(report: Report, { rawInput, rawOutput, content, _meta }: ToolCallUpdate): void {
  const meta = terminal.safeParse(_meta).data;
  report.command = command.safeParse(rawInput).data?.command ?? report.command;
  report.plan = todos.safeParse(rawInput).data?.todos ?? report.plan;
  report.exitCode =
    meta?.terminal_exit?.exit_code ?? exited.safeParse(rawOutput).data?.metadata.exit ?? report.exitCode;
  if (report.output.length <= MAX_CHARACTERS)
    report.output += (meta?.terminal_output ?? meta?.terminal_output_delta)?.data ?? "";
  const diffs = content?.filter((each) => each.type === "diff").slice(0, MAX_CALLS_AT_ONCE) ?? [];
  // OpenCode reports no diff of a file that it writes whole.
  const file = written.safeParse(rawInput).data;
  if (diffs.length > 0) report.changes = diffs;
  else if (file) report.changes = [{ path: file.filePath, newText: file.content }];
}
