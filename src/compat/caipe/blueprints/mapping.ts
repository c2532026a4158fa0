// Shows an agent as a blueprint, and turns a blueprint into an edit of the agent.
import { isDeepStrictEqual } from "node:util";
import { fingerprint } from "../../../agents/fingerprint.ts";
import { type Draft, readDraft, storageFault } from "../../../agents/validation/draft.ts";
import type { Finding } from "../../../agents/validation/findings.ts";
import { UNSUPPORTED } from "../../../agents/validation/harness.ts";
import type { Edit } from "../../../agents/validation/validator.ts";
import { type Agent, agentSchema, DEFAULT_HARNESS, HIGHEST_LIMITS, memoryPolicySchema } from "../../../domain/agent.ts";
import { isSupplied } from "../../../harnesses/capabilities.ts";
import type { Harnesses } from "../../../harnesses/harnesses.ts";
import type { AgentReader } from "../../../store/agent-reader.ts";
import type { StoredDocument } from "../../../store/store.ts";
import { type Blueprint, blueprintNotesSchema, blueprintSchema } from "./schema.ts";
import { type NotedAgent, toolFields, viewTools } from "./tools.ts";

interface Parts {
  harnesses: Harnesses;
  agents: AgentReader;
}

const { shape } = blueprintSchema;

/** A stored agent, without any field that is invalid. */
function readable({ agents: { dialect } }: Parts, stored: StoredDocument): NotedAgent {
  const fields = dialect.read(stored);
  const agent = agentSchema.safeParse(fields).data ?? readDraft(dialect, stored).draft;
  return { ...agent, blueprint: blueprintNotesSchema.safeParse(fields.blueprint).data };
}

const modelOf = ({ id, provider }: Blueprint["model"]): Agent["model"] => ({ id: id ?? "", provider: provider ?? "" });

function viewModel({ model = { id: "", provider: "" }, blueprint }: NotedAgent): Blueprint["model"] {
  if (blueprint?.model && isDeepStrictEqual(modelOf(blueprint.model), model)) return blueprint.model;
  const policy = model.id || model.provider ? "configured" : "harness_default";
  return { policy, id: model.id || null, provider: model.provider || null };
}

export function viewBlueprint(parts: Parts, stored: StoredDocument): Blueprint {
  const agent = readable(parts, stored);
  const { id = DEFAULT_HARNESS, profile_id, options = {} } = agent.harness ?? {};
  const { retention_policy, consolidation: _, ...memory } = agent.memory ?? memoryPolicySchema.parse({});
  const notes = agent.blueprint ?? {};
  return {
    id: stored._id,
    name: agent.name ?? "",
    description: agent.description ?? "",
    harness: { id, profile_id: profile_id ?? parts.harnesses.find(id)?.profileId(undefined) ?? "default", options },
    prompt: {
      system: agent.system_prompt ?? "",
      variables: agent.prompt_variables ?? {},
      context_sources: notes.context_sources ?? [],
    },
    model: viewModel(agent),
    tools: viewTools(agent),
    thread: shape.thread.parse(notes.thread),
    memory: { ...memory, retention_profile: retention_policy },
    workspace: shape.workspace
      .unwrap()
      .strip()
      .parse(agent.workspace ?? {}),
    streaming: shape.streaming.parse(notes.streaming),
    delegation: {
      ...shape.delegation.parse(notes.delegation),
      agents: (agent.subagents ?? []).map(({ agent_id }) => agent_id),
    },
    // A blueprint cannot say "no limit", so it shows the highest limit that it allows.
    limits: {
      max_run_seconds: agent.limits?.max_run_seconds ?? HIGHEST_LIMITS.max_run_seconds,
      max_tool_calls: agent.limits?.max_tool_calls ?? HIGHEST_LIMITS.max_tool_calls,
    },
  };
}

async function subagentOf({ agents }: Parts, id: string, before: Draft): Promise<Agent["subagents"][number]> {
  const kept = before.subagents?.find(({ agent_id }) => agent_id === id);
  if (kept) return kept;
  // No error here: validation reports a missing subagent, and a run reports an invalid one.
  const agent = await agents.get(id).catch(() => undefined);
  return { agent_id: id, name: agent?.name ?? id, description: agent?.description || (agent?.name ?? id) };
}

/** Warnings for the settings that are stored but have no effect in this engine. */
function idleSettings({ prompt, thread, delegation }: Blueprint): Finding[] {
  const idle: [isSet: boolean, field: string, message: string][] = [
    [prompt.context_sources.length > 0, "prompt.context_sources", "Not loaded. Send `context` with each run."],
    [thread.persistence === "ephemeral", "thread.persistence", "Conversations are always stored."],
    [thread.retention_profile !== "standard", "thread.retention_profile", "Retention is the deployment's setting."],
    [
      delegation.agents.length > 0 && delegation.max_depth !== 1,
      "delegation.max_depth",
      "Delegation is one level deep.",
    ],
  ];
  return idle
    .filter(([isSet]) => isSet)
    .map(([, field, message]) => ({
      code: "no_effect",
      path: ["blueprint", ...field.split(".")],
      message,
      warning: true,
    }));
}

/** What only a blueprint can require of a harness. */
function unmetNeeds({ harnesses }: Parts, { harness, thread, streaming }: Blueprint): Finding[] {
  const capabilities = harnesses.find(harness.id)?.capabilitiesOf(harness.profile_id);
  const needs = [
    { name: "thread.durable_commit", path: ["thread", "persistence"], isUsed: thread.persistence === "durable" },
    { name: "stream.replay", path: ["streaming", "replay"], isUsed: streaming.replay === "required" },
  ] as const;
  return needs.flatMap(({ name, path, isUsed }) => {
    if (!capabilities || !isUsed || isSupplied(capabilities[name])) return [];
    const { level, explanation } = capabilities[name];
    const message = `'${name}' is ${level} on the selected harness. ${explanation}`;
    return [{ code: UNSUPPORTED, path: ["blueprint", ...path], message }];
  });
}

/** Only the groups that differ from the stored agent's view are written, so all else about the agent stays. */
export async function blueprintEdit(
  parts: Parts,
  blueprint: Blueprint,
  stored: StoredDocument | undefined,
): Promise<Edit> {
  const before = stored ? readable(parts, stored) : {};
  const shown = stored && viewBlueprint(parts, stored);
  const differs = (group: keyof Blueprint): boolean => !isDeepStrictEqual(blueprint[group], shown?.[group]);
  const { name, description, harness, prompt, model, tools, thread, workspace, streaming, delegation } = blueprint;
  const { retention_profile, ...memory } = blueprint.memory;
  const hasVariables = !stored || before.prompt_variables || Object.keys(prompt.variables).length > 0;
  const fields = {
    name,
    description,
    system_prompt: prompt.system,
    model: modelOf(model),
    ...(hasVariables && { prompt_variables: prompt.variables }),
    ...(differs("harness") && { harness: { ...before.harness, ...harness } }),
    workspace: { ...before.workspace, ...workspace },
    approval_policy: before.approval_policy,
    ...(differs("tools") && toolFields(tools, before)),
    ...(differs("memory") && { memory: { ...memory, retention_policy: retention_profile } }),
    ...(differs("limits") && { limits: { ...before.limits, ...blueprint.limits } }),
    subagents: await Promise.all(delegation.agents.map((id) => subagentOf(parts, id, before))),
    blueprint: {
      ...{ model, thread, streaming, delegation, context_sources: prompt.context_sources },
      tools: differs("tools") ? tools : before.blueprint?.tools,
    },
  };
  // Options that are too deep to hash are refused by validation.
  const hashed = storageFault(harness.options) ? undefined : fingerprint(blueprint);
  return { fields, findings: [...idleSettings(blueprint), ...unmetNeeds(parts, blueprint)], fingerprint: hashed };
}

const PATHS: [agentField: RegExp, blueprintField: string, capability: string][] = [
  [/^harness\.profile_id/, "$&", "profile"],
  [/^harness\.options.*/s, "harness.options", "configuration"],
  [/^system_prompt/, "prompt.system", "prompt"],
  [/^prompt_variables/, "prompt.variables", "prompt"],
  [/^allowed_tools.*/s, "tools.bindings", "tools.broker"],
  [/^interrupt_on.*/s, "tools.approval_policy", "human_input"],
  [/^subagents.*/s, "delegation.agents", "multi_agent.delegation"],
  [/^memory.*/s, "memory", "memory.long_term"],
  [/^model\b.*/s, "$&", "model_provider"],
  [/^blueprint\.(thread\.persistence)/, "$1", "thread.persistence"],
  [/^blueprint\.(streaming\.replay)/, "$1", "stream.replay"],
  [/^workspace\.\w+/, "$&", "sandbox.workspace"],
  [/^blueprint\./, "", "configuration"],
];

/** For a blueprint's report: the path that a field of the agent has there, and the capability that it belongs to. */
export function blueprintPlace(fieldPath: string): { path: string; capability: string } {
  const [field = "", place = "", capability = "configuration"] = PATHS.find(([field]) => field.test(fieldPath)) ?? [];
  return { path: fieldPath.replace(field, place), capability };
}
