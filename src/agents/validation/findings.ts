// What a check finds, before it is put in a report's words.
import type { FieldPath, Fix, StepId } from "./report.ts";

export interface Finding {
  code: string;
  path: FieldPath;
  message: string;
  /** It does not stop a save. */
  warning?: boolean;
  fix?: Fix;
}

/** A warning about a setting that is valid, and that does nothing. */
export function noEffect(path: FieldPath, message: string, fix?: Fix): Finding {
  return { code: "no_effect", path, message, warning: true, fix };
}

const STEPS: [prefix: string, step: StepId][] = [
  ["system_prompt", "instructions"],
  ["prompt_variables", "instructions"],
  ["allowed_tools", "tools"],
  ["builtin_tools", "tools"],
  ["datasource_ids", "tools"],
  ["rag_collection_ids", "tools"],
  ["skills", "skills"],
  ["program", "instructions"],
  ["output_schema", "instructions"],
  ...[
    "subagents",
    "interrupt_on",
    "features",
    "memory",
    "backend",
    "limits",
    "workspace",
    "approval_policy",
    "approvers",
    "notify",
    "overridable",
    "triggers",
    "on_crash",
    "require_cases",
    "client_tools",
    "harness.options",
  ].map((prefix): [string, StepId] => [prefix, "advanced"]),
];

/** The step of the editor that shows a field. */
export function stepOf(fieldPath: string): StepId {
  return STEPS.find(([prefix]) => fieldPath.startsWith(prefix))?.[1] ?? "basic";
}

export function describeFindings(findings: readonly Finding[]): string {
  return findings.map(({ path, message }) => `${path.join(".")}: ${message}`).join(" ");
}

function fix(operation: Fix["operation"], path: FieldPath, description: string, value?: unknown): Fix {
  const field = path.join(".");
  return {
    id: `${operation}:${field}`,
    field_path: field,
    path,
    operation,
    value,
    description,
    requires_confirmation: true,
  };
}

export const removal = (path: FieldPath, description = `Remove ${path.join(".")}`): Fix =>
  fix("remove", path, description);

export const replacement = (path: FieldPath, value: unknown, description: string): Fix =>
  fix("replace", path, description, value);
