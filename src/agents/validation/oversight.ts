// `approvers` and `notify` that are valid, and will not do what their author expects.
import type { Settings } from "../../settings/settings.ts";
import type { Draft } from "./draft.ts";
import type { Finding } from "./findings.ts";

const NO_RULES = "Approvers decide only on calls that wait, and this agent has no rule in `interrupt_on`.";
const NO_LINK = "Notifications will have no link, since HARNESS_ENGINE_PUBLIC_URL is not set.";

export function oversightFindings(draft: Draft, settings: Pick<Settings, "HARNESS_ENGINE_PUBLIC_URL">): Finding[] {
  const { approvers, notify = [], interrupt_on = {}, approval_policy, workspace, program } = draft;
  const hasSandbox = program || (workspace && workspace.persistence !== "none");
  const gates = Object.keys(interrupt_on).length > 0 || approval_policy === "sensitive_only" || hasSandbox;
  const warning = (field: string, message: string): Finding[] => [
    { code: "no_effect", path: [field], message, warning: true },
  ];
  return [
    ...(approvers && !gates ? warning("approvers", NO_RULES) : []),
    ...(notify.length > 0 && !settings.HARNESS_ENGINE_PUBLIC_URL ? warning("notify", NO_LINK) : []),
  ];
}
