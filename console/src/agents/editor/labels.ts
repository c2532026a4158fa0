// The editor's words for its steps, and for the fields that a report names.
import type { Issue } from "../../api.ts";
import { plain } from "../../ui/faults.ts";
import { inWords } from "../../ui/format.ts";

export type StepId = Issue["step_id"];

export const STEP_LABELS: Record<StepId, string> = {
  basic: "Basic Info",
  instructions: "Instructions",
  tools: "Tools",
  skills: "Skills",
  advanced: "Advanced",
};
export const STEP_IDS = Object.keys(STEP_LABELS) as StepId[];

const FIELD_LABELS = Object.entries({
  "harness.options": "Harness options",
  "harness.profile_id": "Profile",
  "builtin_tools.request_user_input": "Forms",
  allowed_tools: "MCP tools",
  builtin_tools: "Built-in tools",
  interrupt_on: "Approvals",
  notify: "Notifications",
  features: "Middleware",
  owner_team_slug: "Owner team",
  ui: "Theme",
  overridable: "Overrides",
  require_cases: "Required cases",
  client_tools: "Tools of a client",
  shared_with_teams: "Shared with",
});

export const isWithin = (path: string, field: string): boolean => path === field || path.startsWith(`${field}.`);

export function fieldLabel(path: string): string {
  return FIELD_LABELS.find(([field]) => isWithin(path, field))?.[1] ?? inWords(path.split(".")[0] ?? "");
}

/** One value of a field, such as `Approvals: tickets, close`. */
export function valueLabel(path: string): string {
  const field = FIELD_LABELS.find(([name]) => isWithin(path, name))?.[0] ?? path.split(".")[0] ?? "";
  const keys = path
    .slice(field.length + 1)
    .split(".")
    .filter((key) => !["", "middleware", "params"].includes(key));
  return fieldLabel(path) + (keys.length > 0 ? `: ${keys.join(", ")}` : "");
}

/** A report quotes the agent's schema where a value does not fit it. */
export function issueText({ message }: Issue): string {
  const quoted = message.replace(/\.$/, "");
  return plain(quoted) === quoted ? message : plain(quoted);
}

/** Names the key too where a section has many, such as `Harness options (max_turns)`. */
export function issueLabel({ field_path: path }: Issue): string {
  const key = /^(?:harness\.options|allowed_tools|memory|limits|features.*params)\.([^.]+)/.exec(path)?.[1];
  return fieldLabel(path) + (key ? ` (${key})` : "");
}
