// Who may open an agent to others, hand it to a team, or give it what only admins can.
import { isDeepStrictEqual } from "node:util";
import type { Access } from "../../access/access.ts";
import type { Team } from "../../access/teams.ts";
import { reachesPrivateHosts } from "../../agents/reach.ts";
import type { Draft } from "../../agents/validation/draft.ts";
import { lacksTeam, NO_TEAM } from "../../agents/validation/sharing.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { StoredDocument } from "../../store/store.ts";

const NOUNS = { agent: "agent", mcp_server: "MCP server", skill: "skill" };

export interface OwnershipChange {
  /** MCP servers and skills are opened and handed on by the same rules. */
  type: keyof typeof NOUNS;
  caller: Caller;
  stored: StoredDocument | undefined;
  before: Draft;
  after: Draft;
  /** The caller knows that they are not in the team that they hand the agent to. */
  confirmNotMember?: boolean;
}

type Sharing = Pick<Draft, "owner_team_slug" | "shared_with_teams"> & { owner_team_id?: string };

const refusal = (status: number, code: string, message: string, field?: string): EngineError =>
  new EngineError(status, message, { code, data: field ? { field } : undefined });

async function checkOwnerTeam(
  access: Access,
  change: OwnershipChange,
  team: Team | undefined,
  isAdmin: boolean,
): Promise<void> {
  const { type, caller, stored, after } = change;
  if (stored && !(await access.allows(caller, "manage", type, [stored]))[0]) {
    throw refusal(403, "TRANSFER_FORBIDDEN", `Only those who manage this ${NOUNS[type]} can hand it to another team`);
  }
  if (!after.owner_team_slug) return;
  if (!team) throw refusal(404, "OWNER_TEAM_NOT_FOUND", `${stored ? "Destination" : "Owner"} team not found`);
  if (team.user_role) return;
  if (!stored && !isAdmin)
    throw refusal(403, "OWNER_TEAM_FORBIDDEN", `You must belong to the owner team to create this ${NOUNS[type]}`);
  if (stored && !change.confirmNotMember) {
    throw refusal(
      409,
      "TRANSFER_NOT_MEMBER_UNCONFIRMED",
      "You are not in that team. Confirm with `confirm_not_member`.",
    );
  }
}

/** Refuses what the caller may not change. Resolves to the team fields to store, since a team may be named by its id. */
export async function checkOwnership(access: Access, change: OwnershipChange): Promise<Sharing> {
  const { type, caller, before, after } = change;
  const isAdmin = (caller.viaGateway && type === "agent") || (await access.isAdmin(caller));
  if (!isAdmin && after.visibility === "global" && before.visibility !== "global") {
    throw refusal(
      403,
      `GLOBAL_${type.toUpperCase()}_FORBIDDEN`,
      `Only platform admins can create global ${NOUNS[type]}s`,
    );
  }
  if (!isAdmin && reachesPrivateHosts(before, after)) {
    throw refusal(
      403,
      "admin_required",
      "Only admins can set builtin_tools.curl.allow_non_public_urls, or widen a curl that has it",
    );
  }
  if (lacksTeam(after) && !lacksTeam(before)) throw refusal(400, NO_TEAM.code, NO_TEAM.message, "visibility");
  const teamsOf = (agent: Draft): unknown[] => [agent.owner_team_slug || undefined, agent.shared_with_teams ?? []];
  if (isDeepStrictEqual(teamsOf(before), teamsOf(after))) return {};

  const teams = await access.teams(caller);
  const find = (name: string | undefined): Team | undefined =>
    teams.find(({ slug, _id }) => name === slug || name === _id);
  const team = find(after.owner_team_slug);
  const owner = team?.slug ?? (after.owner_team_slug || undefined);
  const isTransfer = owner !== (before.owner_team_slug || undefined);
  if (isTransfer) await checkOwnerTeam(access, change, team, isAdmin);
  // A team may exist only as a group in others' tokens. An admin may name such a team, and anyone may keep its share.
  function slugOf(name: string): string {
    const slug = find(name)?.slug ?? (isAdmin || before.shared_with_teams?.includes(name) ? name : undefined);
    if (slug === undefined) throw refusal(404, "TEAM_NOT_FOUND", `Team "${name}" not found`, "shared_with_teams");
    return slug;
  }
  const shared = [...new Set(after.shared_with_teams?.filter(Boolean).map(slugOf))].filter((slug) => slug !== owner);
  return { owner_team_slug: owner, shared_with_teams: shared, ...(isTransfer && { owner_team_id: team?._id }) };
}
