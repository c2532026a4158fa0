// The teams that a caller is in, or may act for.
import type { Caller } from "../domain/caller.ts";
import type { Access } from "./access.ts";
import type { Team } from "./teams.ts";

/** The slugs of the teams that the caller is in. */
export async function teamsOf(access: Pick<Access, "teams">, caller: Caller): Promise<string[]> {
  return (await access.teams(caller)).flatMap(({ slug, user_role }) => (user_role ? [slug] : []));
}

/** The teams that the caller may give something to: their own, or every known team for an admin. */
export async function teamsOpenTo(access: Pick<Access, "teams" | "isAdmin">, caller: Caller): Promise<Team[]> {
  const [teams, isAdmin] = await Promise.all([access.teams(caller), access.isAdmin(caller)]);
  return teams.filter((team) => isAdmin || team.user_role);
}
