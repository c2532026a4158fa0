// Tells of a budget that has reached 80% or 100%: in the log, at the budget's own targets, and at those of its agent.
import type { Log } from "../common/log.ts";
import { formatUsd } from "../common/usd.ts";
import type { Notice } from "../notifications/formats.ts";
import type { Notifications } from "../notifications/notifications.ts";
import type { BudgetAlert } from "./alerts.ts";
import { describeAllowance, describeReset } from "./guard.ts";
import { endOf } from "./periods.ts";

export interface NoticeParts {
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

/** It is safe to repeat, also on several replicas. */
export async function announce({ notifications, log }: NoticeParts, alert: BudgetAlert): Promise<void> {
  const { budget, whose, event } = alert;
  const notice = noticeOf(alert);
  log.warn({ budget: budget._id, whose, event }, "A budget is running out");
  await notifications.enqueue("budget", budget._id, notice);
  if ("agent" in budget.scope) await notifications.enqueue("agent", budget.scope.agent, { ...notice, event: "budget" });
}

/** `name` is how the notices call a user: by email address, or else by subject. */
export async function forgetNoticesOf({ notifications }: NoticeParts, name: string): Promise<void> {
  await notifications.deliveries.delete({ holder_type: "budget", body: { $includes: `the user ${name},` } });
}
