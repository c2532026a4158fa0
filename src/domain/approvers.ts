// `approvers`: who may decide on a call that waits, on an agent or on an MCP server.
import { z } from "zod";

const names = (longest: number): z.ZodArray<z.ZodString> => z.array(z.string().trim().min(1).max(longest)).max(100);

export const approversSchema = z.strictObject({
  teams: names(256).optional().describe("Slugs. Any person in one of them may decide."),
  users: names(320).optional().describe("Emails or subjects. A service account counts only if it is named here."),
  self: z.boolean().optional().describe("Whether the requester may decide too. By default they may."),
  expires_seconds: z.int().min(1).max(31_536_000).optional().describe("After so long, the call is rejected."),
});

export type Approvers = z.output<typeof approversSchema>;
/** Who must agree to a call. One approval from any of them meets it. */
export type ApprovalRule = Omit<Approvers, "expires_seconds">;

/** Someone who answers, with the teams that they are in as they do. */
export interface Approver {
  subject: string;
  email?: string;
  teams?: readonly string[];
}

/** A turn's caller. Whoever set a trigger off has asked for its turn as well. */
export interface Requester {
  subject: string;
  trigger?: { sender?: string };
}

export const namesAnyone = ({ teams = [], users = [] }: ApprovalRule): boolean => teams.length + users.length > 0;

export function isNamedBy({ teams = [], users = [] }: ApprovalRule, person: Approver): boolean {
  const isThem = (name: string): boolean =>
    name === person.subject || name.toLowerCase() === person.email?.toLowerCase();
  return users.some(isThem) || teams.some((team) => person.teams?.includes(team));
}

/** A rule that names nobody leaves the decision to those who may write to the conversation, which is not checked here. */
export function meets(rule: ApprovalRule, person: Approver, requester: Requester | undefined): boolean {
  if (person.subject === requester?.subject) return rule.self !== false;
  if (rule.self === false && person.subject === requester?.trigger?.sender) return false;
  return !namesAnyone(rule) || isNamedBy(rule, person);
}

/** Those that limit who decides, once each. The stricter come first, since an answer to one may meet the others too. */
export function rulesAmong(all: readonly Approvers[]): ApprovalRule[] {
  const strictness = (rule: ApprovalRule): number => 2 * Number(namesAnyone(rule)) + Number(rule.self === false);
  const rules = all.map(({ teams, users, self }) => ({ teams, users, self })).filter(strictness);
  const distinct = new Map(rules.map((rule) => [JSON.stringify(rule), rule]));
  return [...distinct.values()].sort((one, other) => strictness(other) - strictness(one));
}
