import type { Access } from "../../access/access.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { type ModelGateway, unknownProvider } from "../../domain/model.ts";
import type { SpendRules } from "../../spend/rules.ts";
import type { AllowedModelList } from "./schemas.ts";

export interface AllowedModelParts {
  access: Pick<Access, "requireAdmin" | "audit">;
  rules: Pick<SpendRules, "allowedModels" | "allowModels">;
  models: Pick<ModelGateway, "providers">;
}

/** The models that agents and overrides can name. Everyone may read the list, since it binds them. */
export class AllowedModels {
  constructor(private readonly parts: AllowedModelParts) {}

  async get(): Promise<AllowedModelList> {
    return { models: (await this.parts.rules.allowedModels()) ?? null };
  }

  async set(caller: Caller, { models: listed }: AllowedModelList): Promise<AllowedModelList> {
    const { access, rules, models } = this.parts;
    await access.requireAdmin(caller);
    const unknown = listed?.find(({ provider }) => !models.providers.includes(provider));
    if (unknown) {
      const message = unknownProvider(unknown.provider, models.providers);
      throw new EngineError(400, message, { code: "invalid_field", data: { field: "models" } });
    }
    const act = { action: "allowed_models.set", details: { models: listed } } as const;
    await access.audit.recordChange(caller, act, () => rules.allowModels(listed ?? undefined));
    return { models: listed };
  }
}
