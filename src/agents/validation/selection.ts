// Whether this deployment can run the harness and the model that a draft selects.
import { RESOURCES } from "../../access/resources.ts";
import { messageOf } from "../../common/errors.ts";
import type { ModelChoice, ModelGateway } from "../../domain/model.ts";
import { PROGRAM } from "../../domain/program.ts";
import { isSupplied } from "../../harnesses/capabilities.ts";
import type { Descriptor } from "../../harnesses/catalog.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import { defaultModel } from "../../models/default-model.ts";
import { NO_PROVIDER } from "../../models/gateway.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Store } from "../../store/store.ts";
import { NEEDS } from "./capabilities.ts";
import type { Outline } from "./draft.ts";
import { type Finding, replacement, stepOf } from "./findings.ts";
import { harnessFindings, lossWarnings, WRONG_PROVIDER } from "./harness.ts";
import { checkOptions } from "./options.ts";
import type { CapabilityUse } from "./report.ts";

const NO_DEFAULT_MODEL = "There is no default model, since LLM_PROVIDER is not set. Choose a model for this agent.";
const HARNESS_ID = ["harness", "id"];

export interface SelectionParts {
  store: Store;
  harnesses: Harnesses;
  models: ModelGateway;
  settings: Settings;
}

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
export function resolution(
  { harnesses, models }: SelectionParts,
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
  parts: SelectionParts,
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

export async function selectionFindings(
  parts: SelectionParts,
  agent: Outline,
  descriptor?: Descriptor,
): Promise<Finding[]> {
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

export function capabilityUses(
  { harnesses, models }: SelectionParts,
  agent: Outline,
  findings: Finding[],
): CapabilityUse[] {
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
