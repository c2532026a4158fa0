// A caller's teams: one for each group in their token, and those that CAIPE has recorded for them.
import type { Store, Where } from "../store/store.ts";
import type { Caller } from "./caller.ts";

export type TeamRole = "member" | "admin";
/** By team slug. */
export type Memberships = ReadonlyMap<string, TeamRole>;

interface MembershipRecord {
  _id: string;
  team_slug: string;
  user_subject?: string;
  user_email?: string;
  relationship: string;
  status: string;
}

/** Keycloak writes a group as a path. */
export const groupName = (group: string): string => group.replace(/^\//, "");

export async function membershipsOf(store: Store, caller: Caller): Promise<Memberships> {
  const mine: Where<MembershipRecord>[] = [{ user_subject: caller.subject }];
  if (caller.email) mine.push({ user_email: caller.email, user_subject: { $exists: false } });
  const records = await store
    .collection<MembershipRecord>("team_membership_sources")
    .find({ where: { status: "active", $or: mine }, fields: ["team_slug", "relationship"] });
  const roles = new Map<string, TeamRole>(caller.groups.map((group) => [groupName(group), "member"]));
  for (const { team_slug: slug, relationship } of records) {
    if (roles.get(slug) !== "admin") roles.set(slug, relationship === "admin" ? "admin" : "member");
  }
  return roles;
}
