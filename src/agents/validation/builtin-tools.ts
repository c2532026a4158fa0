// Faults in an agent's `builtin_tools`, and what a tool that is turned off leaves unusable.
import { isCoding } from "../../domain/coding.ts";
import { BUILTIN_CATALOG, builtinsOf } from "../../tools/builtin/catalog.ts";
import { keysOf } from "../../tools/builtin/keys.ts";
import { hasTool, STANDARD_TOOL_NAMES } from "../../tools/builtin/standard.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect, removal, replacement } from "./findings.ts";

const KNOWN_KEYS = new Set([...STANDARD_TOOL_NAMES, ...BUILTIN_CATALOG.flatMap(({ id }) => keysOf(id)), "workflows"]);
const NEEDED_TOOLS = [
  ["skills", "read_file"],
  ["subagents", "task"],
] as const;

/** There is no fix: the default of a setting such as `allowed_domains` may allow more than was meant. */
function invalidSettings({ builtin_tools = {} }: Draft): Finding[] {
  return builtinsOf(builtin_tools).faults.map(({ field, message }) => ({
    code: "invalid_field",
    path: field.split("."),
    message: `${message}.`,
  }));
}

/** A misspelt name would leave on a tool that was meant to be off. */
function unknownTools({ builtin_tools = {} }: Draft): Finding[] {
  const unknown = Object.keys(builtin_tools).filter((key) => builtin_tools[key] != null && !KNOWN_KEYS.has(key));
  return unknown.map((key) => {
    const path = ["builtin_tools", key];
    return noEffect(path, `There is no built-in tool '${key}'.`, removal(path));
  });
}

function missingTools(draft: Draft): Finding[] {
  const needed = NEEDED_TOOLS.filter(([field]) => draft[field]?.length && !(field === "skills" && isCoding(draft)));
  return needed
    .filter(([, tool]) => !hasTool(draft, tool))
    .map(([field, tool]) =>
      noEffect(
        [field],
        `The agent cannot use its ${field} while the tool ${tool} is turned off.`,
        replacement(["builtin_tools", tool], { enabled: true }, `Turn on ${tool}`),
      ),
    );
}

export function builtinFindings(draft: Draft): Finding[] {
  return [...invalidSettings(draft), ...unknownTools(draft), ...missingTools(draft)];
}
