// Tells of a budget that has reached 80% or 100%: in the log, at the budget's own targets, and at those of its agents.
import type { Log } from "../common/log.ts";
import { formatUsd } from "../common/usd.ts";
import type { BudgetScope } from "../domain/spend.ts";
import type { Notice } from "../notifications/formats.ts";
import type { Notifications } from "../notifications/notifications.ts";
import { AGENTS_COLLECTION } from "../store/agent-reader.ts";
import type { Store } from "../store/store.ts";
import type { BudgetAlert } from "./alerts.ts";
import { describeAllowance, describeReset } from "./guard.ts";
import { endOf } from "./periods.ts";

export interface NoticeParts {
  store: Store;
  notifications: Pick<Notifications, "enqueue" | "deliveries">;
  log: Log;
}

function noticeOf(alert: BudgetAlert): Notice {
  const { key, event, budget, spent, subject, period } = alert;
  const { _id: budget_id, scope, usd } = budget;
  const resets_at = endOf(period).toISOString();
  return {
    key,
    event,
    type: `budget.${event}`,
    at: new Date(),
    data: { budget_id, scope, usd, period: budget.period, spent_usd: spent, resets_at, user: subject },
    title: `The ${describeAllowance(alert)}, is ${event === "warning" ? "nearly " : ""}used up`,
    lines: [`${formatUsd(spent)} is spent. ${describeReset(alert)}.`],
    link: { label: "See the usage", path: "/usage" },
  };
}

/** The ids of the agents whose owners may want to hear of a budget with this scope. */
async function agentsUnder(store: Store, scope: BudgetScope): Promise<string[]> {
  if (!("team" in scope)) return "agent" in scope ? [scope.agent] : [];
  const agents = store.collection<{ _id: string; owner_team_slug?: string; notify?: unknown }>(AGENTS_COLLECTION);
  const found = await agents.find({ where: { owner_team_slug: scope.team, notify: { $exists: true } }, fields: [] });
  return found.map(({ _id }) => _id);
}

/** It is safe to repeat, also on several replicas. */
export async function announce({ store, notifications, log }: NoticeParts, alert: BudgetAlert): Promise<void> {
  const { budget, whose, event } = alert;
  const notice = noticeOf(alert);
  log.warn({ budget: budget._id, whose, event }, "A budget is running out");
  await notifications.enqueue("budget", budget._id, notice);
  for (const id of await agentsUnder(store, budget.scope)) {
    await notifications.enqueue("agent", id, { ...notice, event: "budget" });
  }
}

/** `name` is how the notices call a user: by email address, or else by subject. */
export async function forgetNoticesOf({ notifications }: NoticeParts, name: string): Promise<void> {
  await notifications.deliveries.delete({ holder_type: "budget", body: { $includes: `the user ${name},` } });
}
