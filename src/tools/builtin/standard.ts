// The tools that an agent has unless its `builtin_tools` turns them off. The console imports this file, so it imports
// nothing that needs Node.js.
import { isCoding } from "../../domain/coding.ts";

/** Each with what an agent's author is told of it. */
export const STANDARD_TOOLS = {
  ls: "Lists a folder of its files.",
  read_file: "Reads its files, its skills, and tool results that are too large to show.",
  write_file: "Creates a file.",
  edit_file: "Changes a file.",
  glob: "Finds files by name.",
  grep: "Searches files for text.",
  format_file: "Copies a file of one long line, such as minified JSON, to one with many.",
  write_todos: "Keeps a to-do list that the user sees.",
  task: "Hands work to one of its subagents, or to a general-purpose copy of itself.",
};

export type StandardTool = keyof typeof STANDARD_TOOLS;

export const STANDARD_TOOL_NAMES = Object.keys(STANDARD_TOOLS) as StandardTool[];

/** The engine's tools that its catalog of built-in tools does not list. */
export const UNCATALOGUED_TOOLS: readonly string[] = [
  ...STANDARD_TOOL_NAMES,
  "execute",
  "search_tools",
  "search_memory",
  "save_memory",
  "delete_memory",
  "start_workflow_run",
  "get_workflow_run_status",
  "list_workflow_runs",
];

const FILE_TOOLS = ["ls", "read_file", "write_file", "edit_file", "glob", "grep"] as const;

interface Equipped {
  builtin_tools?: Record<string, unknown> | null;
  harness?: { id?: unknown } | null;
  subagents?: readonly unknown[] | null;
}

/** A malformed setting, such as `false` or `{ enable: false }`, was most likely meant to turn the tool off. */
function isOn(setting: unknown): boolean {
  if (typeof setting !== "object" || Array.isArray(setting)) return false;
  return Object.entries(setting as object).every(([key, value]) => key === "enabled" && (value ?? true) === true);
}

export function hasTool(agent: Equipped, name: StandardTool): boolean {
  const setting = agent.builtin_tools?.[name];
  if (setting != null) return isOn(setting);
  // It has tools of its own for all of this, and they work on the files that its commands see.
  if (isCoding(agent)) return name === "task" && Boolean(agent.subagents?.length);
  if (name !== "format_file") return true;
  // It reads and writes files, so it goes when any file tool does.
  return agent.builtin_tools != null && FILE_TOOLS.every((other) => hasTool(agent, other));
}

/** The entries of `builtin_tools` that turn these tools on or off. */
export function switched(names: readonly StandardTool[], enabled: boolean): Record<string, { enabled: boolean }> {
  return Object.fromEntries(names.map((name) => [name, { enabled }]));
}
