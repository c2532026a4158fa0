// Whether sharing an agent does what it seems to: that it reaches someone, and that they can use all of it.
import type { Access } from "../../access/access.ts";
import { grantsFor, holdersOf } from "../../access/resources.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { SkillPlatform } from "../../tools/skills/platform.ts";
import { findReferred } from "../bound-references.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect, replacement } from "./findings.ts";

type Sharing = Pick<Draft, "visibility" | "owner_team_slug" | "shared_with_teams">;

const EVERYONE = "*";

export const NO_TEAM = {
  code: "OWNER_TEAM_REQUIRED",
  message: "Choose a team. With none, only its owner could use it.",
};

const teamsOf = ({ owner_team_slug, shared_with_teams = [] }: Sharing): string[] =>
  [owner_team_slug ?? "", ...shared_with_teams].filter(Boolean);

/** It is open to teams, and names none. */
export const lacksTeam = (sharing: Sharing): boolean => sharing.visibility === "team" && teamsOf(sharing).length === 0;

/** The slugs of the teams that may use a thing, and `*` if everyone may. */
function audienceOf(type: "agent" | "skill", document: object): string[] {
  return grantsFor(type, "use")
    .filter(({ holder }) => holder === "team" || holder === "everyone")
    .flatMap((grant) => holdersOf(grant, document as StoredDocument));
}

async function teamFindings(access: Access, caller: Caller, before: Sharing, after: Sharing): Promise<Finding[]> {
  const path = ["visibility"];
  if (lacksTeam(after)) return [{ ...NO_TEAM, path, warning: lacksTeam(before) }];
  const added = teamsOf(after).filter((name) => !teamsOf(before).includes(name));
  if (added.length === 0) return [];
  if (after.visibility === "private") {
    const message = "While it is private, its teams cannot use it.";
    return [noEffect(path, message, replacement(path, "team", "Open it to its teams"))];
  }
  const known = new Set((await access.teams(caller)).flatMap(({ slug, _id }) => [slug, _id]));
  return (after.shared_with_teams ?? []).flatMap((name, at) => {
    if (known.has(name) || !added.includes(name)) return [];
    const message = `No team "${name}" is known here. Check its spelling.`;
    return [{ code: "unknown_team", path: ["shared_with_teams", at], message, warning: true }];
  });
}

/** An agent lends its MCP servers to its users. Its skills and subagents they must be allowed to use themselves. */
async function unsharedFindings(
  { store, access, skillPlatform }: SharingParts,
  caller: Caller,
  agent: Draft,
): Promise<Finding[]> {
  const audience = audienceOf("agent", agent);
  if (audience.length === 0) return [];

  async function ofField(field: string, type: "agent" | "skill", noun: string, ids: string[]): Promise<Finding[]> {
    if (ids.length === 0) return [];
    const found = await findReferred(store, type, ids);
    const mayRead = await access.allows(caller, "read", type, found);
    return ids.flatMap((id, at) => {
      const document = found.find((one) => one._id === id || one.id === id);
      if (!document || (type === "skill" && skillPlatform.hosts(id))) return [];
      const theirs = audienceOf(type, document);
      const left = theirs.includes(EVERYONE) ? [] : audience.filter((name) => !theirs.includes(name));
      if (left.length === 0) return [];
      const who = left.includes(EVERYONE) ? "everyone" : left.join(", ");
      const name = (mayRead[found.indexOf(document)] && document.name) || id;
      const message = `${noun} "${name}" is not shared with ${who}, so it will not work for all who use this agent.`;
      return [{ code: "not_shared", path: [field, at], message, warning: true }];
    });
  }

  // A global agent's subagents must be global, which the check of references already requires.
  const subagents = agent.visibility === "global" ? [] : (agent.subagents ?? []).map(({ agent_id }) => agent_id);
  const findings = await Promise.all([
    ofField("skills", "skill", "Skill", agent.skills ?? []),
    ofField("subagents", "agent", "Subagent", subagents),
  ]);
  return findings.flat();
}

interface SharingParts {
  store: Store;
  access: Access;
  skillPlatform: SkillPlatform;
}

export async function sharingFindings(
  parts: SharingParts,
  caller: Caller,
  before: Draft,
  after: Draft,
): Promise<Finding[]> {
  // Where another service owns the grants, the documents do not say who may use what.
  if (parts.access.readOnly) return [];
  return [
    ...(await teamFindings(parts.access, caller, before, after)),
    ...(await unsharedFindings(parts, caller, after)),
  ];
}
