// Settings that are valid, and that a turn would pass over without a word.

import type { ModelChoice } from "../../domain/model.ts";
import { MIDDLEWARE } from "../../models/policies/catalog.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect, removal, replacement } from "./findings.ts";

/** Why the deployment cannot call a model, if it cannot. */
type ModelFault = (model: ModelChoice) => string | undefined;

function idleMemory({ memory }: Draft): Finding[] {
  if (!memory?.enabled) return [];
  if (memory.kinds.length === 0) {
    const path = ["memory", "kinds"];
    const fix = replacement(path, ["semantic"], "Keep semantic memories");
    return [noEffect(path, "With no kind chosen, the agent remembers nothing.", fix)];
  }
  if (memory.read_scopes.length === 0) {
    const path = ["memory", "read_scopes"];
    const fix = replacement(path, [memory.write_scope], `Read the ${memory.write_scope}'s memories`);
    return [noEffect(path, "With no scope to read, the agent recalls nothing.", fix)];
  }
  return [];
}

function idleMiddleware({ features }: Draft, modelFault: ModelFault): Finding[] {
  const seen = new Set<string>();
  return (features?.middleware ?? []).flatMap(({ type, enabled, params }, at) => {
    const kind = MIDDLEWARE.find(({ key }) => key === type);
    if (!kind || !enabled) return [];
    const path = ["features", "middleware", at];
    if (seen.has(type) && !kind.allowMultiple) return [noEffect(path, `Only the first ${kind.label} applies.`)];
    seen.add(type);
    if (!kind.takesModel) return [];

    const [id, provider] = [String(params.model_id ?? "").trim(), String(params.model_provider ?? "").trim()];
    if (id && provider) {
      const fault = modelFault({ id, provider });
      return fault ? [{ code: "model_misconfigured", path, message: `${kind.label}: ${fault}`, warning: true }] : [];
    }
    if (type === "model_fallback") {
      const message = `${kind.label} does nothing until it has a model provider and a model ID.`;
      return [noEffect(path, message, removal(path, `Remove ${kind.label}`))];
    }
    const message = `${kind.label} uses the agent's model until it has both a model provider and a model ID.`;
    return id || provider ? [noEffect(path, message)] : [];
  });
}

export function idleSettingFindings(draft: Draft, modelFault: ModelFault): Finding[] {
  return [...idleMemory(draft), ...idleMiddleware(draft, modelFault)];
}
