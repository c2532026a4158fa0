// Who pays for a model call, and the rules that admins set on spending.

import { z } from "zod";
import { digest } from "../common/hash.ts";
import type { Caller } from "./caller.ts";
import { comesWithDeployment, incarnationOf, type Origin } from "./incarnation.ts";
import { type ModelChoice, providerId } from "./model.ts";
import type { Ruled, Scope } from "./scope.ts";

export interface Payer {
  user: Pick<Caller, "subject" | "email">;
  /** The agent that makes the call, then those that delegated to it. Empty for a call outside any turn. */
  agents: { key: string; id: string; owner?: string; team?: string }[];
}

/**
 * What the ledger knows an agent by. It differs from that of others that have had the id, so that none inherits their
 * spending or budget. It is a digest, since an id is made of a user's words and the ledger outlives their erasure.
 */
export function agentKey(agent: Origin & { _id: string }): string {
  return digest([agent._id, comesWithDeployment(agent) ? 0 : incarnationOf(agent)], "base64url").slice(0, 16);
}

export function payerOf({ caller, agent, edited, parent }: Ruled & Pick<Scope, "caller">): Payer {
  const { owner_subject: owner, owner_team_slug: team } = edited ?? agent;
  const own = { key: agentKey(agent), id: agent._id, owner, team };
  return { user: caller, agents: [own, ...(parent ? payerOf(parent).agents : [])] };
}

const name = z.string().trim().min(1).max(320);

export const budgetScopeSchema = z.union(
  [
    z.strictObject({ user: name.describe("An email address or a subject.") }),
    z.strictObject({ team: name.describe("A team's slug. It covers the agents that the team owns.") }),
    z.strictObject({ agent: name.describe("An agent's id. It covers the agent's subagents too.") }),
    z.strictObject({ each_user: z.literal(true).describe("Every user has this much, separately.") }),
  ],
  "Expected exactly one of {user}, {team}, {agent} and {each_user: true}",
);

export const budgetPeriodSchema = z.enum(["day", "month"]).describe("It resets at midnight UTC.");

export type BudgetScope = z.output<typeof budgetScopeSchema>;
export type BudgetPeriod = z.output<typeof budgetPeriodSchema>;

export const BUDGET_EVENTS = ["warning", "exhausted"] as const;

export type BudgetEvent = (typeof BUDGET_EVENTS)[number];

/** The share of a budget at which its owners are warned. */
export const WARNING_SHARE = 0.8;

export const allowedModelSchema = z.strictObject({
  provider: z.string().transform(providerId).pipe(z.string().min(1)),
  id: name.regex(/^[^*]*\*?$/, "A * may only come last").describe("A final `*` matches any ending."),
});

/** Without a list, every model is allowed. */
export function isAllowed(allowed: readonly ModelChoice[] | undefined, model: ModelChoice): boolean {
  const matches = (id: string): boolean => (id.endsWith("*") ? model.id.startsWith(id.slice(0, -1)) : id === model.id);
  return allowed?.some(({ provider, id }) => provider === model.provider && matches(id)) ?? true;
}
