// The report on a draft, for an editor and before every save. It calls no model or tool and writes nothing.

import { randomUUID } from "node:crypto";
import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import type { Binder, BindingPlan } from "../../access/secrets/binder.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { ModelChoice } from "../../domain/model.ts";
import { activeRollout } from "../../domain/rollout.ts";
import { isSupplied } from "../../harnesses/capabilities.ts";
import type { RunRecords } from "../../journal/records.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Spend } from "../../spend/spend.ts";
import type { AgentReader } from "../../store/agent-reader.ts";
import type { StoredDocument } from "../../store/store.ts";
import type { SkillPlatform } from "../../tools/skills/platform.ts";
import { fingerprint } from "../fingerprint.ts";
import { allowedModelFindings } from "./allowed-models.ts";
import { conversationFindings, conversationImpact } from "./conversations.ts";
import { type Draft, type Outline, readDraft } from "./draft.ts";
import { fieldFindings } from "./fields.ts";
import { type Finding, stepOf } from "./findings.ts";
import { idleSettingFindings } from "./idle-settings.ts";
import { misspeltKeyFindings } from "./misspelt-keys.ts";
import { planNetwork } from "./network.ts";
import { oversightFindings } from "./oversight.ts";
import { referenceFindings } from "./references.ts";
import type { Issue, Report } from "./report.ts";
import { capabilityUses, resolution, type SelectionParts, selectionFindings } from "./selection.ts";
import { sharingFindings } from "./sharing.ts";
import { type ToolNameParts, toolNameFindings } from "./tool-names.ts";
import { type TriggerCheckParts, triggerFindings } from "./triggers.ts";

export interface ValidatorParts extends SelectionParts, ToolNameParts, TriggerCheckParts {
  access: Access;
  accounts: Accounts;
  binder: Binder;
  agents: AgentReader;
  skillPlatform: SkillPlatform;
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
