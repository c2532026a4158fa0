import type { BindingPlan } from "../access/secrets/binder.ts";
import { isRefusal } from "../agents/validation/references.ts";
import { EngineError } from "../common/errors.ts";
import type { NotifyTarget } from "../domain/notify.ts";
import { targetFindings } from "../notifications/targets.ts";

/**
 * Refuses the save of a document whose secrets or `notify` have a fault: with 403 if the caller lacks a right, and
 * otherwise with `invalidStatus`. The findings of the plan that it returns are all warnings.
 */
export function requireSavable(
  plan: BindingPlan,
  notify: readonly NotifyTarget[] | undefined,
  invalidStatus: 400 | 422,
): BindingPlan {
  const findings = [...plan.findings, ...targetFindings(notify)];
  const fault = findings.find(({ warning }) => !warning);
  if (!fault) return { ...plan, findings };
  const field = fault.path.join(".");
  const details = { code: fault.code, data: { field } };
  throw new EngineError(isRefusal(fault) ? 403 : invalidStatus, `${field}: ${fault.message}`, details);
}
