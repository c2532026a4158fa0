// Faults that an agent has on any harness, and that its schema cannot see.
import { MIDDLEWARE } from "../../models/policies/catalog.ts";
import { unknownParams } from "../../models/policies/misspelt.ts";
import { middlewareFaults } from "../../models/policies/sources.ts";
import type { Settings } from "../../settings/settings.ts";
import { builtinFindings } from "./builtin-tools.ts";
import { workspaceFindings } from "./coding.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect, removal, replacement } from "./findings.ts";
import { programFindings } from "./program.ts";
import { promptFindings } from "./prompt.ts";

function middlewareFindings({ features }: Draft): Finding[] {
  const entries = features?.middleware ?? [];
  const faults = middlewareFaults(entries);
  const invalid = faults.map(({ path, message, isMisspelt }) => ({
    code: "invalid_field",
    path,
    message: `${message}.`,
    // To remove a misspelt name would be to drop the guard that it stands for.
    fix: isMisspelt ? undefined : removal(path, `Use the default ${path.at(-1)}`),
  }));
  const misspelt = new Set(faults.flatMap(({ path, isMisspelt }) => (isMisspelt ? [path[2]] : [])));
  const skipped = (path: Finding["path"], what: string): Finding =>
    noEffect(path, `Unknown ${what}. It is skipped.`, removal(path));
  const unknown = entries.flatMap((entry, at) => {
    const path = ["features", "middleware", at];
    if (misspelt.has(at)) return [];
    if (!MIDDLEWARE.some(({ key }) => key === entry.type)) return [skipped(path, "middleware")];
    return unknownParams(entry).map((name) => skipped([...path, "params", name], "parameter"));
  });
  return [...invalid, ...unknown];
}

function memoryFindings({ memory }: Draft, settings: Settings): Finding[] {
  if (!memory?.enabled || memory.write_policy === "disabled") return [];
  const refused = (field: string, usual: string, message: string): Finding => {
    const path = ["memory", field];
    return { code: "memory_policy_forbidden", path, message, fix: replacement(path, usual, `Use '${usual}'`) };
  };
  const mayWrite = memory.write_scope === "user" || settings.HARNESS_ENGINE_MEMORY_SHARED_LEARNING;
  const isDefined = settings.HARNESS_ENGINE_MEMORY_RETENTION_DAYS.has(memory.retention_policy);
  return [
    ...(mayWrite ? [] : [refused("write_scope", "user", "The operator has not turned on shared learning.")]),
    ...(isDefined ? [] : [refused("retention_policy", "standard", "The operator has not defined this policy.")]),
  ];
}

export function fieldFindings(draft: Draft, settings: Settings, hasOpenUser: boolean): Finding[] {
  return [
    ...promptFindings(draft, hasOpenUser),
    ...programFindings(draft),
    ...workspaceFindings(draft),
    ...builtinFindings(draft),
    ...middlewareFindings(draft),
    ...memoryFindings(draft, settings),
  ];
}
