// A caller's teams: one for each group in their token, and those that a directory has recorded for them.

import { z } from "zod";
import type { Caller } from "../domain/caller.ts";

const teamRole = z.enum(["member", "admin"]);
type TeamRole = z.output<typeof teamRole>;
/** By team slug. */
export type Memberships = ReadonlyMap<string, TeamRole>;

export const teamSchema = z.object({
  _id: z.string(),
  slug: z.string(),
  name: z.string(),
  description: z.string(),
  user_role: teamRole.nullable().describe("Null if the caller is not in the team."),
});

export type Team = z.output<typeof teamSchema>;

/** Where teams and their members are recorded, besides the groups in tokens. */
export interface TeamDirectory {
  rolesOf(caller: Caller): Promise<{ slug: string; role: TeamRole }[]>;
  list(): Promise<(Omit<Team, "user_role"> & { isDeleted: boolean })[]>;
}

/** Keycloak writes a group as a path. */
export const groupName = (group: string): string => group.replace(/^\//, "");

export interface Teams {
  membershipsOf(caller: Caller): Promise<Memberships>;
  /** The recorded teams, the caller's own, and one for each of `otherGroups`. */
  list(caller: Caller, otherGroups: readonly string[]): Promise<Team[]>;
}

export function createTeams(directory: TeamDirectory): Teams {
  async function membershipsOf(caller: Caller): Promise<Memberships> {
    const roles = new Map<string, TeamRole>(caller.groups.map((group) => [groupName(group), "member"]));
    for (const { slug, role } of await directory.rolesOf(caller)) {
      if (roles.get(slug) !== "admin") roles.set(slug, role);
    }
    return roles;
  }

  async function list(caller: Caller, otherGroups: readonly string[]): Promise<Team[]> {
    const [roles, recorded] = await Promise.all([membershipsOf(caller), directory.list()]);
    const groups = [...roles.keys(), ...otherGroups.map(groupName)].map((slug) => ({
      _id: slug,
      slug,
      name: slug,
      description: "",
      isDeleted: false,
    }));
    const bySlug = new Map([...groups, ...recorded].map((team) => [team.slug, team]));
    return [...bySlug.values()]
      .flatMap(({ isDeleted, ...team }) => (isDeleted ? [] : [{ ...team, user_role: roles.get(team.slug) ?? null }]))
      .sort((one, other) => one.name.localeCompare(other.name));
  }

  return { membershipsOf, list };
}
