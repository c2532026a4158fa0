// It also runs in browsers, so it imports only types.
import type { ApprovalRule } from "./approvers.ts";

/** Such as "team oncall or dana@example.com, other than the requester". */
export function describeApprovers({ teams = [], users = [], self }: ApprovalRule): string {
  const named = [...teams.map((team) => `team ${team}`), ...users];
  if (self === false) return `${named.join(" or ") || "someone in the conversation"}, other than the requester`;
  return [...named, "the requester"].join(" or ");
}
