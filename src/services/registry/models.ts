import { z } from "zod";
import { readDraft } from "../../agents/validation/draft.ts";
import { takesModel } from "../../agents/validation/harness.ts";
import { EngineError } from "../../common/errors.ts";
import type { AgentDialect } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { type ModelChoice, type ModelGateway, providerId, unknownProvider } from "../../domain/model.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import { configuredModels } from "../../models/default-model.ts";
import { SCRIPTED_MODEL } from "../../models/providers/scripted.ts";
import type { Settings } from "../../settings/settings.ts";
import { modelRefusal } from "../../spend/guard.ts";
import type { Rules } from "../../spend/rules.ts";
import type { Spend } from "../../spend/spend.ts";
import type { AgentEditor } from "../agents/editor.ts";
import { required } from "../saving.ts";
import { duplicate, merged, parseFields, type Registered } from "./fields.ts";
import { Registry, type RegistryParts, type Rights, type Save } from "./registry.ts";
import type { ModelOption, ModelView } from "./schemas.ts";

type Listed = Omit<ModelOption, "configured" | "compatible">;

const idField = z.object({
  model_id: required("Model ID").refine(
    (id) => /^([a-zA-Z0-9][a-zA-Z0-9._/:@-]*)?$/.test(id),
    "A model's ID begins with a letter or a digit, and may also have . _ / : @ -",
  ),
});
const modelFields = z.object({
  name: required("Model name", 200),
  provider: required("Model provider").transform(providerId),
  description: z.string().max(10_000).default(""),
});

function registered({ _id, model_id, name, provider, description }: Registered): Omit<Listed, "source"> {
  return {
    model_id: String(model_id ?? _id),
    name: String(name ?? _id),
    provider: String(provider ?? ""),
    description: String(description ?? ""),
  };
}

function unregistered({ id, provider }: ModelChoice, source: Listed["source"]): Listed {
  const name = provider === SCRIPTED_MODEL.provider ? "Built-in scripted model" : id || "Default model";
  return { model_id: id, name, provider, description: "", source };
}

export interface ModelRegistryParts extends RegistryParts {
  editor: Pick<AgentEditor, "find">;
  harnesses: Pick<Harnesses, "find">;
  models: Pick<ModelGateway, "providers" | "resolve">;
  spend: Pick<Spend, "rules">;
  dialect: AgentDialect;
  settings: Settings;
}

/** The models that the editor offers. An agent may also name one that is not here. */
export class ModelRegistry extends Registry<ModelView> {
  constructor(private readonly parts: ModelRegistryParts) {
    super(parts, { type: "llm_model", label: "Model", idField: "model_id" });
  }

  /**
   * By name: the registered models, those that the settings name, and the one that agent `agent_id` has now. An admin's
   * list of allowed models adds to the first two, and narrows them.
   */
  async options(
    caller: Caller,
    { harness_id, agent_id }: { harness_id?: string; agent_id?: string },
  ): Promise<ModelOption[]> {
    const [{ items }, agent, rules] = await Promise.all([
      this.access.list<Registered>(caller, "read", "llm_model", { where: {} }),
      agent_id ? this.parts.editor.find(caller, agent_id, "read") : undefined,
      this.parts.spend.rules.current(),
    ]);
    const current = agent && readDraft(this.parts.dialect, agent).draft.model;
    const offered: Listed[] = [
      ...(rules.allowedModels ?? [])
        .filter(({ id }) => !id.endsWith("*"))
        .map((model) => unregistered(model, "settings")),
      ...configuredModels(this.parts.settings).map((model) => unregistered(model, "settings")),
      ...items.map((item) => ({ ...registered(item), source: "registered" as const })),
    ];
    const candidates = [
      ...(current ? [unregistered(current, "agent")] : []),
      ...offered.filter((model) => this.#isAllowed(rules, model)),
    ];
    // A model that is listed twice keeps its last entry, since only a registered one has a name and a description.
    const distinct = new Map(candidates.map((model) => [`${providerId(model.provider)} ${model.model_id}`, model]));
    return [...distinct.values()]
      .map((model) => ({
        ...model,
        configured: this.#isConfigured(model),
        compatible: harness_id ? this.#suits(harness_id, model) : undefined,
      }))
      .sort((one, other) => one.name.localeCompare(other.name));
  }

  /** The model's own id, as other readers of the collection expect. A second provider's entry gets a suffix. */
  protected async idFor({ caller, changes }: Save): Promise<string> {
    if (!(await this.access.isAdmin(caller))) {
      throw new EngineError(403, "Only an admin may add a model, since everyone sees it", { code: "admin_required" });
    }
    const { model_id } = parseFields(idField, changes);
    const holder = await this.documents.get(model_id);
    const { provider } = parseFields(modelFields, merged(undefined, changes));
    return holder && providerId(registered(holder).provider) !== provider ? `${model_id}@${provider}` : model_id;
  }

  protected async admit({ changes }: Save, id: string, stored: Registered | undefined): Promise<JsonObject> {
    const { providers } = this.parts.models;
    const fields = parseFields(modelFields, merged(stored, changes));
    if (!providers.includes(fields.provider)) {
      throw new EngineError(400, unknownProvider(fields.provider, providers), { data: { field: "provider" } });
    }
    const { model_id } = stored ? registered(stored) : parseFields(idField, changes);
    // An entry that another program wrote may have no `model_id` but its `_id`.
    const namesakes = [await this.documents.get(model_id), ...(await this.documents.find({ where: { model_id } }))];
    if (
      namesakes.some((other) => other && other._id !== id && providerId(registered(other).provider) === fields.provider)
    ) {
      throw duplicate("model_id", `Model with ID '${model_id}' already exists for ${fields.provider}`);
    }
    return { model_id, ...fields };
  }

  protected show(document: Registered, { manage }: Rights): JsonObject {
    return { ...registered(document), permissions: { can_manage: manage } };
  }

  #isConfigured({ model_id: id, provider }: Listed): boolean {
    try {
      return Boolean(this.parts.models.resolve({ id, provider }));
    } catch {
      return false;
    }
  }

  #isAllowed(rules: Rules, model: Listed): boolean {
    const { models } = this.parts;
    const named = { provider: providerId(model.provider), id: model.model_id };
    return !modelRefusal(rules, models, this.#isConfigured(model) ? models.resolve(named) : named);
  }

  #suits(harnessId: string, { provider, model_id: id }: Listed): boolean {
    const harness = this.parts.harnesses.find(harnessId)?.harness;
    return harness !== undefined && takesModel(harness.providers ?? this.parts.models.providers, { provider, id });
  }
}
