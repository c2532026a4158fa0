// Finds the models that an agent names and that an admin has not allowed. Each call is checked as well.
import type { ModelChoice } from "../../domain/model.ts";
import { isAllowed } from "../../domain/spend.ts";
import { notAllowed } from "../../spend/guard.ts";
import type { Draft } from "./draft.ts";
import type { Finding } from "./findings.ts";

/** Gives the model that a call would go to, or undefined if it is not one of the engine's providers'. */
type Resolve = (model: ModelChoice) => ModelChoice | undefined;

function modelsIn(
  { model, program, features }: Draft,
  resolve: Resolve,
): { path: Finding["path"]; model: ModelChoice }[] {
  const own = model && resolve(model);
  const mapped = Object.entries(program?.models ?? {}).map(([name, target]) => ({
    path: ["program", "models", name],
    model: resolve(typeof target === "string" ? { provider: own?.provider ?? "", id: target } : target),
  }));
  const ofMiddleware = (features?.middleware ?? []).map(({ enabled, params }, index) => {
    const { model_id: id, model_provider: provider } = params;
    const model = enabled && id && provider ? resolve({ provider: String(provider), id: String(id) }) : undefined;
    return { path: ["features", "middleware", index, "params", "model_id"], model };
  });
  return [{ path: ["model"], model: own }, ...mapped, ...ofMiddleware].flatMap(({ path, model }) =>
    model ? [{ path, model }] : [],
  );
}

/** A model that the agent already had is only a warning, so that the agent's other fields can still be edited. */
export function allowedModelFindings(
  allowed: readonly ModelChoice[] | undefined,
  { before, draft }: { before: Draft; draft: Draft },
  resolve: Resolve,
): Finding[] {
  if (!allowed) return [];
  const had = modelsIn(before, resolve).map(({ model }) => model);
  return modelsIn(draft, resolve)
    .filter(({ model }) => !isAllowed(allowed, model))
    .map(({ path, model }) => ({
      code: "model_not_allowed",
      path,
      message: notAllowed(model),
      warning: had.some(({ provider, id }) => provider === model.provider && id === model.id),
    }));
}
