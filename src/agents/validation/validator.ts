// The report on a draft, for an editor and before every save. It calls no model or tool and writes nothing.

import { randomUUID } from "node:crypto";
import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { RESOURCES } from "../../access/resources.ts";
import type { Binder, BindingPlan } from "../../access/secrets/binder.ts";
import { messageOf } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { ModelChoice, ModelGateway } from "../../domain/model.ts";
import { PROGRAM } from "../../domain/program.ts";
import { activeRollout } from "../../domain/rollout.ts";
import { isSupplied } from "../../harnesses/capabilities.ts";
import type { Descriptor } from "../../harnesses/catalog.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import type { RunRecords } from "../../journal/records.ts";
import { defaultModel } from "../../models/default-model.ts";
import { NO_PROVIDER } from "../../models/gateway.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Spend } from "../../spend/spend.ts";
import type { AgentReader } from "../../store/agent-reader.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { SkillPlatform } from "../../tools/skills/platform.ts";
import { fingerprint } from "../fingerprint.ts";
import { allowedModelFindings } from "./allowed-models.ts";
import { NEEDS } from "./capabilities.ts";
import { conversationFindings, conversationImpact } from "./conversations.ts";
import { type Draft, type Outline, readDraft } from "./draft.ts";
import { fieldFindings } from "./fields.ts";
import { type Finding, replacement, stepOf } from "./findings.ts";
import { harnessFindings, lossWarnings, WRONG_PROVIDER } from "./harness.ts";
import { idleSettingFindings } from "./idle-settings.ts";
import { misspeltKeyFindings } from "./misspelt-keys.ts";
import { planNetwork } from "./network.ts";
import { checkOptions } from "./options.ts";
import { oversightFindings } from "./oversight.ts";
import { referenceFindings } from "./references.ts";
import type { CapabilityUse, Issue, Report } from "./report.ts";
import { sharingFindings } from "./sharing.ts";
import { type ToolNameParts, toolNameFindings } from "./tool-names.ts";
import { type TriggerCheckParts, triggerFindings } from "./triggers.ts";

const NO_DEFAULT_MODEL = "There is no default model, since LLM_PROVIDER is not set. Choose a model for this agent.";

export interface ValidatorParts extends ToolNameParts, TriggerCheckParts {
  store: Store;
  access: Access;
  accounts: Accounts;
  binder: Binder;
  agents: AgentReader;
  skillPlatform: SkillPlatform;
  harnesses: Harnesses;
  models: ModelGateway;
  spend: Pick<Spend, "rules">;
  records: RunRecords;
  settings: Settings;
}

export interface Edit {
  /** Each replaces that field of the stored agent. A null clears it. */
  fields: JsonObject;
  /** Where the fields were translated from another format: the faults and the fingerprint of the original. */
  findings?: Finding[];
  fingerprint?: string;
}

export interface Proposal extends Edit {
  caller: Caller;
  /** The agent as it is stored, unless it is new. */
  stored?: StoredDocument;
}

const MAX_ISSUES = 200;
const HARNESS_ID = ["harness", "id"];

function availabilityFindings({ id, availability, certification, operator_action }: Descriptor): Finding[] {
  const refusal = (code: string, state: string): Finding[] => [
    { code, path: HARNESS_ID, message: `This harness is ${state}. ${operator_action}` },
  ];
  if (availability === "disabled") return refusal("harness_disabled", "disabled");
  if (certification === "blocked") return refusal("harness_contract_incompatible", "for another engine version");
  if (availability !== "available") return refusal("harness_unavailable", "unavailable");
  // A program has no adapter to certify.
  if (certification === "certified" || id === PROGRAM) return [];
  const message = "This harness has no recorded pass of the conformance kit.";
  return [{ code: "harness_experimental", path: HARNESS_ID, message, warning: true }];
}

/** The model that the agent's harness would call for `model`, or why the deployment cannot call it. */
function resolution(
  { harnesses, models }: ValidatorParts,
  { harness }: Outline,
  model: ModelChoice,
): { resolved?: ModelChoice; fault?: string } {
  try {
    return { resolved: harnesses.resolveModel({ harness, model }, models) };
  } catch (error) {
    const message = messageOf(error);
    return { fault: message === NO_PROVIDER ? NO_DEFAULT_MODEL : message };
  }
}

/** The first model that the harness takes and the deployment can call: a listed one, or else a default. */
async function compatibleModel(
  parts: ValidatorParts,
  agent: Outline,
  providers: readonly string[],
): Promise<ModelChoice> {
  const listed = await parts.store
    .collection<{ _id: string; name: string; provider: string; model_id?: string }>(RESOURCES.llm_model.collection)
    .find({
      where: { provider: { $in: providers } },
      sort: { name: 1, _id: 1 },
      fields: ["provider", "model_id"],
      limit: 100,
    });
  const candidates = [
    ...listed.map(({ _id, model_id = _id, provider }) => ({ provider, id: model_id })),
    defaultModel(parts.settings),
    ...providers.map((provider) => ({ provider, id: "" })),
  ].filter(({ provider }) => providers.includes(provider));
  return candidates.find((model) => !resolution(parts, agent, model).fault) ?? (candidates[0] as ModelChoice);
}

async function selectionFindings(parts: ValidatorParts, agent: Outline, descriptor?: Descriptor): Promise<Finding[]> {
  if (!descriptor) {
    const unknown = { code: "harness_unknown", path: HARNESS_ID, message: "Unknown harness" };
    return [unknown, ...checkOptions(agent.harness.options, undefined).findings];
  }
  const installed = parts.harnesses.get(descriptor.id);
  const found = harnessFindings(agent, installed, parts.models.providers);
  const findings = [
    ...availabilityFindings(descriptor),
    ...found.filter((finding) => finding !== WRONG_PROVIDER),
    ...lossWarnings(agent, installed),
  ];
  if (found.includes(WRONG_PROVIDER)) {
    const model = await compatibleModel(parts, agent, descriptor.model_providers ?? parts.models.providers);
    const fix = replacement(["model"], model, `Use ${model.id || "the default model"} of ${model.provider}`);
    return [...findings, { ...WRONG_PROVIDER, fix: { ...fix, id: "select-compatible-model" } }];
  }
  // An operator may add the provider's key later.
  const message = agent.model && resolution(parts, agent, agent.model).fault;
  return message ? [...findings, { code: "model_misconfigured", path: ["model"], message, warning: true }] : findings;
}

function capabilityUses({ harnesses, models }: ValidatorParts, agent: Outline, findings: Finding[]): CapabilityUse[] {
  const installed = harnesses.get(agent.harness.id);
  const capabilities = installed.capabilitiesOf(agent.harness.profile_id);
  const allowed = installed.harness.providers ?? models.providers;
  const isWrong = findings.some(({ path }) => path === WRONG_PROVIDER.path);
  const usual = allowed.length > 0 ? "The engine calls the model." : "The harness calls a model of its own.";
  const model: CapabilityUse = {
    name: "model_provider",
    required: allowed.length > 0,
    level: isWrong ? "unsupported" : allowed.length > 0 ? "emulated" : "native",
    field_path: "model.provider",
    step_id: "basic",
    severity: isWrong ? "error" : "info",
    constraints: { allowed_provider_ids: allowed },
    message: isWrong ? WRONG_PROVIDER.message : usual,
  };
  const uses = NEEDS.filter(({ path, isUsed }) => path[0] !== "workspace" || isUsed(agent)).map(
    ({ name, path, isUsed }): CapabilityUse => {
      const capability = capabilities[name];
      const { level, constraints, explanation: message } = capability;
      const [required, field] = [Boolean(isUsed(agent)), path.join(".")];
      const severity = required && !isSupplied(capability) ? "error" : "info";
      return { name, required, level, field_path: field, step_id: stepOf(field), severity, constraints, message };
    },
  );
  return [model, ...uses];
}

function rolloutFindings(stored: object | undefined): Finding[] {
  const rollout = stored && activeRollout(stored);
  if (!rollout) return [];
  const message = `A save that goes live ends the rollout of version ${rollout.version}.`;
  return [{ code: "rollout_ends", path: ["version"], message, warning: true }];
}

function toIssue({ code, path, message, fix }: Finding): Issue {
  const field = path.join(".");
  return { code, field_path: field, step_id: stepOf(field), message, fix_id: fix?.id };
}

export interface Validation {
  report: Report;
  /** The fields that could be read, with their defaults. */
  draft: Draft;
  /** The same of the stored agent. */
  before: Draft;
  binding: BindingPlan;
}

export async function validate(parts: ValidatorParts, proposal: Proposal): Promise<Validation> {
  const { caller, stored, fields } = proposal;
  const { dialect } = parts.agents;
  const base = stored ? { ...stored } : { visibility: fields.owner_team_slug ? "team" : "private" };
  const { draft, findings: faults } = readDraft(dialect, dialect.merge(base, fields));
  const before = stored ? readDraft(dialect, stored).draft : {};
  const agent = draft.harness && (draft as Outline);
  const catalog = await parts.harnesses.catalog();
  const descriptor = catalog.harnesses.find(({ id }) => id === agent?.harness.id);
  const canDelegateTo = (subagent: StoredDocument): boolean =>
    !descriptor ||
    isSupplied(descriptor.capabilities["subagents.mixed_harness"]) ||
    readDraft(dialect, subagent).draft.harness?.id === descriptor.id;
  const [selection, references, toolNames, sharing, impact, triggers, oversight, binding] = await Promise.all([
    agent ? selectionFindings(parts, agent, descriptor) : [],
    referenceFindings(parts, { caller, id: stored?._id, stored, before, after: draft, canDelegateTo }),
    toolNameFindings(parts, draft, caller, stored?._id),
    sharingFindings(parts, caller, before, draft),
    conversationImpact(parts, stored, before, draft),
    triggerFindings(parts, before, draft),
    oversightFindings(parts, caller, draft),
    planNetwork(parts.binder, { caller, stored, before: stored && dialect.read(stored), after: draft }),
  ]);
  const called = (model: ModelChoice): ModelChoice | undefined => {
    const resolved = agent && resolution(parts, agent, model).resolved;
    return resolved && parts.models.providers.includes(resolved.provider) ? resolved : undefined;
  };
  const { allowedModels } = await parts.spend.rules.current();
  const findings: Finding[] = [
    ...(proposal.findings ?? []),
    ...faults,
    ...misspeltKeyFindings(fields),
    ...selection,
    ...fieldFindings(draft, parts.settings, parts.access.readOnly),
    ...oversight,
    ...allowedModelFindings(allowedModels, { before, draft }, called),
    ...toolNames,
    ...references,
    ...binding.findings,
    ...sharing,
    ...triggers,
    ...(agent && descriptor ? idleSettingFindings(draft, (model) => resolution(parts, agent, model).fault) : []),
    ...conversationFindings(before, draft, impact),
    ...rolloutFindings(stored),
  ];
  // A harness can be asked about before the rest of the agent is written.
  const isSelectionAlone = !stored && Object.keys(fields).join() === "harness";
  const errors = findings
    .filter(({ warning, code }) => !warning && !(isSelectionAlone && code === "missing_field"))
    .slice(0, MAX_ISSUES);
  const warnings = findings.filter(({ warning }) => warning).slice(0, MAX_ISSUES);
  const fixes = new Map([...errors, ...warnings].flatMap(({ fix }) => (fix ? [[fix.id, fix]] : [])));
  const report: Report = {
    request_id: `validation-${randomUUID()}`,
    valid: errors.length === 0,
    harness_id: agent?.harness.id ?? null,
    certification: descriptor?.certification ?? "blocked",
    catalog_revision: catalog.catalog_revision,
    config_fingerprint: proposal.fingerprint ?? fingerprint(draft),
    capabilities: agent && descriptor ? capabilityUses(parts, agent, selection) : [],
    resolved_model: (agent?.model && resolution(parts, agent, agent.model).resolved) ?? null,
    errors: errors.map(toIssue),
    warnings: warnings.map(toIssue),
    allowed_fixes: [...fixes.values()],
    conversation_impact: impact,
  };
  return { report, draft, before, binding };
}
