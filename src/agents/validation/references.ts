// The servers, skills and subagents that an agent names. Whoever adds one must be allowed to use it.
import type { Access } from "../../access/access.ts";
import type { Caller } from "../../domain/caller.ts";
import { isReplaced, REPLACED, type Referrer } from "../../domain/incarnation.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { SkillPlatform } from "../../tools/skills/platform.ts";
import { findReferred, names, type Referred } from "../bound-references.ts";
import { addedTools } from "../reach.ts";
import type { Draft } from "./draft.ts";
import { type Finding, removal } from "./findings.ts";
import { UNSUPPORTED } from "./harness.ts";
import type { FieldPath } from "./report.ts";

type Referring = Pick<Draft, "allowed_tools" | "skills" | "subagents" | "visibility">;
type Kind = "mcp_server" | "skill" | "agent";

interface Reference {
  id: string;
  path: FieldPath;
  isAdded: boolean;
}

export interface ReferenceCheck {
  caller: Caller;
  /** The agent's own, unless it is new. */
  id?: string;
  stored?: StoredDocument & Referrer;
  before: Referring;
  after: Referring;
  /** Whether the agent's harness can delegate to this stored agent. Left out, it can to any. */
  canDelegateTo?(subagent: StoredDocument): boolean;
}

const LABELS = { mcp_server: "MCP server", skill: "Skill", agent: "Subagent" };

function referencesOf({ before, after }: ReferenceCheck, skills: SkillPlatform): Record<Kind, Reference[]> {
  const hadServers = new Map(Object.entries(before.allowed_tools ?? {}));
  const hadSkills = new Set(before.skills);
  const hadSubagents = new Set(before.subagents?.map(({ agent_id }) => agent_id));
  return {
    mcp_server: Object.entries(after.allowed_tools ?? {}).flatMap(([id, allowed]) => {
      const added = addedTools(hadServers.get(id), allowed);
      return allowed ? [{ id, path: ["allowed_tools", id], isAdded: added === true || added.length > 0 }] : [];
    }),
    // The platform's own skills are open to everyone.
    skill: (after.skills ?? []).flatMap((id, at) =>
      skills.hosts(id) ? [] : [{ id, path: ["skills", at], isAdded: !hadSkills.has(id) }],
    ),
    agent: (after.subagents ?? []).map(({ agent_id: id }, at) => ({
      id,
      path: ["subagents", at],
      isAdded: !hadSubagents.has(id),
    })),
  };
}

export function isRefusal({ code }: Pick<Finding, "code">): boolean {
  return code.endsWith("#use");
}

export async function referenceFindings(
  { store, access, skillPlatform }: { store: Store; access: Access; skillPlatform: SkillPlatform },
  check: ReferenceCheck,
): Promise<Finding[]> {
  const { caller, stored, before, after } = check;

  async function ofKind(kind: Kind, references: Reference[]): Promise<Finding[]> {
    if (references.length === 0) return [];
    const found = await findReferred(
      store,
      kind,
      references.map(({ id }) => id),
    );
    const matching = ({ id }: Reference): Referred[] => found.filter((one) => one._id === id || one.id === id);
    const added = references.filter(({ isAdded }) => isAdded).flatMap(matching);
    const answers = await access.allows(caller, "use", kind, added);
    const refused = new Set(added.filter((_, at) => !answers[at]));
    // Whatever is later stored under a missing id would be usable with no check, so only those who may use all can wait for it.
    const isMissing = references.some((reference) => matching(reference).length === 0);
    const mayWait = isMissing && kind !== "agent" && (caller.viaGateway || (await access.isAdmin(caller)));

    return references.flatMap((reference) => {
      const { id, path, isAdded } = reference;
      const about = `${LABELS[kind]} "${id}"`;
      const finding = (code: string, message: string, warning?: boolean): Finding[] => [
        { code, path, message, warning, fix: removal(path, `Remove ${about}`) },
      ];
      const [document] = matching(reference);
      if (kind === "agent" && id === check.id)
        return finding("invalid_field", "An agent cannot be its own subagent.", !isAdded);
      if (!document) return finding("not_found", `${about} not found`, !isAdded || mayWait);
      const named = { type: kind, id };
      if (stored && names(before, named) && isReplaced(stored, named, document))
        return finding("not_found", `${about} not found. ${REPLACED}`, true);
      if (matching(reference).some((one) => refused.has(one)))
        return finding(`${kind}#use`, `You may not use ${about}.`);
      if (kind === "agent" && check.canDelegateTo?.(document) === false) {
        return finding(UNSUPPORTED, `${about} runs on another harness, which the selected one cannot delegate to.`);
      }
      const { name, visibility = "private" } = document;
      if (kind !== "agent" || after.visibility !== "global" || visibility === "global") return [];
      const message = `Global agents can only use global subagents. "${name}" is ${visibility}.`;
      return finding("subagent_not_global", message, !isAdded && before.visibility === "global");
    });
  }

  const kinds = Object.entries(referencesOf(check, skillPlatform)) as [Kind, Reference[]][];
  return (await Promise.all(kinds.map(([kind, references]) => ofKind(kind, references)))).flat();
}
