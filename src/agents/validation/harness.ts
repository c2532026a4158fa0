// Whether a harness can run an agent. It reads only the two of them, so a run can keep the answer.

import { type ModelChoice, providerId } from "../../domain/model.ts";
import { type CapabilityKey, isSupplied } from "../../harnesses/capabilities.ts";
import { CONTRACT_VERSION } from "../../harnesses/contract.ts";
import type { InstalledHarness } from "../../harnesses/installed.ts";
import { NEEDS } from "./capabilities.ts";
import { codingFindings } from "./coding.ts";
import type { Outline } from "./draft.ts";
import { type Finding, removal, replacement } from "./findings.ts";
import { checkOptions } from "./options.ts";
import type { FieldPath } from "./report.ts";

export const UNSUPPORTED = "harness_capability_unsupported";
export const WRONG_PROVIDER: Finding = {
  code: UNSUPPORTED,
  path: ["model", "provider"],
  message: "The selected harness does not support this model provider.",
};

/** A blank provider stands for the harness's own. A harness that lists none ignores the agent's model. */
export function takesModel(providers: readonly string[] | undefined, { provider }: ModelChoice): boolean {
  return !providers?.length || !provider.trim() || providers.includes(providerId(provider));
}

function selectionFindings({ harness: selection, workspace }: Outline, installed: InstalledHarness): Finding[] {
  const findings: Finding[] = [];
  if (selection.contract_version !== CONTRACT_VERSION) {
    const path = ["harness", "contract_version"];
    const fix = replacement(path, CONTRACT_VERSION, `Use contract version ${CONTRACT_VERSION}`);
    const message = `Only contract version ${CONTRACT_VERSION} is supported.`;
    findings.push({ code: "harness_contract_incompatible", path, message, fix });
  }
  if (!installed.profileId(selection.profile_id)) {
    const path = ["harness", "profile_id"];
    const usual = installed.profileId(undefined);
    const fix = usual ? replacement(path, usual, `Use the profile '${usual}'`) : undefined;
    findings.push({ code: "harness_unavailable", path, message: "The selected operator profile is unavailable", fix });
  }
  const { persistence = "none", sandbox_profile: asked } = workspace ?? {};
  const given = installed.installation.placement?.profileId;
  if (persistence !== "none" && asked && given && asked !== given) {
    const path = ["workspace", "sandbox_profile"];
    const message = `The operator runs the selected harness in the sandbox profile '${given}'.`;
    findings.push({ code: UNSUPPORTED, path, message, fix: replacement(path, given, `Use the profile '${given}'`) });
  }
  return findings;
}

/** The options and the adapter's own verdict. */
function optionFindings({ harness: selection, model }: Outline, installed: InstalledHarness): Finding[] {
  const { findings, parsed } = checkOptions(selection.options, installed.harness);
  const profileId = installed.profileId(selection.profile_id);
  if (!parsed || !profileId || !model) return findings;
  const problems = installed.harness.check({ model, profileId, options: parsed }).map(({ path: field, message }) => {
    const path = field.split(".");
    const option = field.startsWith("harness.options.") ? path[2] : undefined;
    const rest = option && installed.harness.options.safeParse({ ...selection.options, [option]: undefined }).data;
    const isCured =
      rest && installed.harness.check({ model, profileId, options: rest }).every((left) => left.path !== field);
    return { code: UNSUPPORTED, path, message, fix: isCured ? removal(path.slice(0, 3)) : undefined };
  });
  return [...findings, ...problems];
}

/** `providers` narrows the providers of a harness that takes any. */
export function harnessFindings(agent: Outline, installed: InstalledHarness, providers?: readonly string[]): Finding[] {
  const capabilities = installed.capabilitiesOf(agent.harness.profile_id);
  const lacking = NEEDS.filter(({ name, isUsed }) => isUsed(agent) && !isSupplied(capabilities[name]));
  return [
    ...selectionFindings(agent, installed),
    ...(agent.model && !takesModel(installed.harness.providers ?? providers, agent.model) ? [WRONG_PROVIDER] : []),
    ...optionFindings(agent, installed),
    ...codingFindings(agent, installed),
    ...lacking.map(({ name, path, fix }) => {
      const { level, explanation } = capabilities[name];
      return { code: UNSUPPORTED, path, message: `'${name}' is ${level} on the selected harness. ${explanation}`, fix };
    }),
  ];
}

/** What every agent gets without asking for it, and so would not expect to lose on this harness. */
export function lossWarnings(agent: Outline, installed: InstalledHarness): Finding[] {
  const capabilities = installed.capabilitiesOf(agent.harness.profile_id);
  const loss = (name: CapabilityKey, path: FieldPath, what: string): Finding[] =>
    isSupplied(capabilities[name])
      ? []
      : [{ code: UNSUPPORTED, path, message: `${what} ${capabilities[name].explanation}`, warning: true }];
  const defaults = "The default retries, model call limit and summaries do not apply.";
  return [
    ...loss("input.images", ["harness", "id"], "A message with an image will be refused."),
    ...loss("input.documents", ["harness", "id"], "A message with a document will be refused."),
    ...(agent.features?.middleware.length ? [] : loss("middleware.portable", ["features", "middleware"], defaults)),
  ];
}
