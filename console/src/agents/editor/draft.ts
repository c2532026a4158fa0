// The agent as it is being edited.
import { stringifyJson } from "@engine/common/exact-json.ts";
import { hasTool, STANDARD_TOOL_NAMES, type StandardTool, switched } from "@engine/tools/builtin/standard.ts";
import type { AgentFields, AgentPatch, AgentView } from "../../api.ts";

type Always = "name" | "description" | "system_prompt" | "model" | "harness" | "enabled";
type Lists = "allowed_tools" | "interrupt_on" | "subagents" | "skills";

export type EditedAgent = AgentPatch & Pick<AgentFields, Always | Lists>;
export type Selection = EditedAgent["harness"];

export const selectionOf = (id: string): Selection => ({
  id,
  contract_version: 1,
  conversation_policy: "pin",
  options: {},
});

/** A null is sent for what is not set, since a save leaves alone any field that it does not name. */
const BLANK: Required<EditedAgent> = {
  name: "",
  description: "",
  system_prompt: "",
  prompt_variables: null,
  triggers: null,
  on_crash: null,
  require_cases: null,
  output_schema: null,
  model: { id: "", provider: "" },
  harness: selectionOf("deepagents"),
  program: null,
  allowed_tools: {},
  builtin_tools: null,
  interrupt_on: {},
  approval_policy: "rules_only",
  approvers: null,
  notify: null,
  subagents: [],
  skills: [],
  overridable: null,
  client_tools: null,
  datasource_ids: null,
  rag_collection_ids: null,
  features: null,
  backend: null,
  memory: null,
  limits: null,
  workspace: { persistence: "none" },
  ui: null,
  owner_team_slug: null,
  visibility: "private",
  shared_with_teams: [],
  enabled: true,
};

const FIELDS = Object.keys(BLANK) as (keyof EditedAgent)[];

export function draftOf(agent: AgentPatch = {}): EditedAgent {
  const draft = Object.fromEntries(FIELDS.map((name) => [name, agent[name] ?? BLANK[name]])) as EditedAgent;
  return { ...draft, harness: { ...BLANK.harness, ...draft.harness } };
}

/** A new agent has only the tools that its author picks. */
export function newDraft(): EditedAgent {
  return draftOf({ harness: selectionOf("native"), builtin_tools: switched(STANDARD_TOOL_NAMES, false) });
}

/** The change that gives the draft a tool, if it lacks it. */
export function withTool(draft: EditedAgent, name: StandardTool): Partial<EditedAgent> {
  return hasTool(draft, name) ? {} : { builtin_tools: { ...draft.builtin_tools, ...switched([name], true) } };
}

/**
 * A clone is its maker's alone at first, and keeps its files and history apart from the original's. Its triggers are
 * off, or each of the original's scheduled turns would be done twice.
 */
export function cloneOf(agent: AgentView, name: string): EditedAgent {
  const own = { visibility: null, owner_team_slug: null, shared_with_teams: null, backend: null };
  const triggers = agent.triggers?.map((trigger) => ({ ...trigger, enabled: false }));
  return draftOf({ ...agent, ...own, triggers, name });
}

export function changedFields(before: EditedAgent, after: EditedAgent): (keyof EditedAgent)[] {
  return FIELDS.filter((name) => stringifyJson(before[name]) !== stringifyJson(after[name]));
}

/** `object` with `key` set, or without it if there is no value. */
export function withKey<Value>(
  object: Record<string, Value> | null | undefined,
  key: string,
  value: Value | undefined,
): Record<string, Value> {
  const { [key]: _old, ...rest } = object ?? {};
  return value === undefined ? rest : { ...object, [key]: value };
}
