import { z } from "zod";
import { mapValues } from "../../common/map-values.ts";
import { contextEditing } from "./context-editing.ts";
import { modelCallLimit, toolCallLimit } from "./limits.ts";
import type { Middleware } from "./middleware.ts";
import { pii } from "./pii.ts";
import { modelFallback, modelRetry, toolRetry } from "./retries.ts";
import { toolSelector } from "./tool-selector.ts";

export const MIDDLEWARE: readonly Middleware[] = [
  modelRetry,
  toolRetry,
  modelCallLimit,
  toolCallLimit,
  contextEditing,
  pii,
  toolSelector,
  modelFallback,
];

/** `number`, or the choices with `|` between them. */
function describeParam(param: z.ZodDefault): string {
  const inner = param.unwrap();
  return inner instanceof z.ZodEnum ? inner.options.join("|") : "number";
}

export const middlewareViewSchema = z.object({
  key: z.string(),
  label: z.string(),
  description: z.string(),
  enabled_by_default: z.boolean(),
  allow_multiple: z.boolean(),
  default_params: z.record(z.string(), z.unknown()),
  model_params: z.boolean().describe("It also takes a model."),
  param_schema: z.record(z.string(), z.string()).describe("Each is `number`, or the choices with `|` between them."),
});

/** The middleware as editors list it. */
export function middlewareCatalog(): z.output<typeof middlewareViewSchema>[] {
  return MIDDLEWARE.map(({ key, label, description, params, enabledByDefault, allowMultiple, takesModel }) => ({
    key,
    label,
    description,
    enabled_by_default: enabledByDefault ?? false,
    allow_multiple: allowMultiple ?? false,
    default_params: params.parse({}),
    model_params: takesModel ?? false,
    param_schema: mapValues(params.shape, describeParam),
  }));
}
