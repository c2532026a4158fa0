// What can be guarded, and whom its document lets in. The built-in rules, the narrowing of lists and the tuples in
// OpenFGA all follow from this one table.

import { valueAt } from "../common/json-values.ts";
import type { Caller } from "../domain/caller.ts";
import { AGENTS_COLLECTION } from "../store/agent-reader.ts";
import type { Comparison, StoredDocument, Where } from "../store/store.ts";
import type { Memberships } from "./teams.ts";

export type ResourceType = "agent" | "mcp_server" | "llm_model" | "skill" | "conversation";
export type Action = "read" | "use" | "schedule" | "write" | "share" | "manage" | "delete";

/** By field: the values that it may hold, or `null` if it must be absent. */
type Condition = Readonly<Record<string, readonly (string | boolean)[] | null>>;

export interface Grant {
  /** The relation in OpenFGA, which gives the actions that `ACTIONS` lists for it. */
  relation: Relation;
  holder: "subject" | "email" | "team" | "team_admin" | "everyone";
  /** The field that names the holder, or the list of them. */
  field?: string;
  list?: true;
  when?: Condition;
}

type Relation = "owner" | "manager" | "writer" | "user" | "reader";

const EVERY_ACTION = ["read", "use", "schedule", "write", "share", "manage", "delete"] as const;

const ACTIONS: Record<Relation, readonly Action[]> = {
  owner: EVERY_ACTION,
  manager: EVERY_ACTION,
  writer: ["read", "use", "schedule", "write"],
  user: ["read", "use", "schedule"],
  reader: ["read"],
};

export const OWNER: Grant[] = [
  { relation: "owner", holder: "subject", field: "owner_subject" },
  { relation: "owner", holder: "email", field: "owner_id", when: { owner_subject: null } },
];
const NOT_PRIVATE = { visibility: ["team", "global"] };
const GLOBAL: Grant = { relation: "user", holder: "everyone", when: { visibility: ["global"] } };
const BY_VISIBILITY: Grant[] = [
  ...OWNER,
  GLOBAL,
  { relation: "manager", holder: "team", field: "owner_team_slug", when: NOT_PRIVATE },
  { relation: "user", holder: "team", field: "shared_with_teams", list: true, when: NOT_PRIVATE },
];

export const RESOURCES: Record<ResourceType, { collection: string; grants: readonly Grant[] }> = {
  agent: { collection: AGENTS_COLLECTION, grants: BY_VISIBILITY },
  skill: {
    collection: "agent_skills",
    grants: [...BY_VISIBILITY, { relation: "user", holder: "everyone", when: { is_system: [true] } }],
  },
  mcp_server: {
    collection: "mcp_servers",
    grants: [
      ...OWNER,
      GLOBAL,
      { relation: "user", holder: "everyone", when: { config_driven: [true] } },
      { relation: "user", holder: "team", field: "owner_team_slug" },
      { relation: "manager", holder: "team_admin", field: "owner_team_slug" },
    ],
  },
  llm_model: { collection: "llm_models", grants: [...OWNER, { relation: "user", holder: "everyone" }] },
  conversation: {
    collection: "conversations",
    grants: [
      ...OWNER,
      { relation: "reader", holder: "email", field: "sharing.shared_with", list: true },
      { relation: "reader", holder: "team", field: "sharing.shared_with_teams", list: true },
      { relation: "writer", holder: "email", field: "sharing.writers", list: true },
      { relation: "writer", holder: "team", field: "sharing.writer_teams", list: true },
    ],
  },
};

/** Whom a grant lets into this document: subjects, emails or team slugs, or `*` for everyone. */
export function holdersOf(grant: Grant, document: StoredDocument): string[] {
  const applies = Object.entries(grant.when ?? {}).every(([field, wanted]) => {
    const value = valueAt(document, field);
    return wanted ? wanted.includes(value as string) : value == null;
  });
  if (!applies) return [];
  if (!grant.field) return ["*"];
  const holders = [valueAt(document, grant.field)].flat().filter((name) => typeof name === "string" && name !== "");
  return (holders as string[]).map((name) => (grant.holder === "email" ? name.toLowerCase() : name));
}

export function grantsFor(type: ResourceType, action: Action): Grant[] {
  return RESOURCES[type].grants.filter((grant) => ACTIONS[grant.relation].includes(action));
}

/** The names under which a caller can hold a grant of this kind. */
function namesOf(caller: Caller, teams: Memberships, holder: Grant["holder"]): string[] {
  switch (holder) {
    case "everyone":
      return ["*"];
    case "subject":
      return [caller.subject];
    case "email":
      return caller.email ? [caller.email] : [];
    case "team":
      return [...teams.keys()];
    case "team_admin":
      return [...teams.keys()].filter((slug) => teams.get(slug) === "admin");
  }
}

export function holdsAny(
  grants: readonly Grant[],
  document: StoredDocument,
  caller: Caller,
  teams: Memberships = new Map(),
): boolean {
  return grants.some((grant) => {
    const names = namesOf(caller, teams, grant.holder);
    return holdersOf(grant, document).some((holder) => names.includes(holder));
  });
}

/** The documents for which `holdsAny` is true, as a query. */
export function whereHeld(grants: readonly Grant[], caller: Caller, teams: Memberships): Where<StoredDocument> {
  const branches = grants.flatMap(({ holder, field, list, when = {} }) => {
    const names = namesOf(caller, teams, holder);
    if (names.length === 0) return [];
    const conditions = Object.entries(when).map(([name, wanted]): [string, Comparison] => [
      name,
      wanted ? { $in: wanted } : { $exists: false },
    ]);
    if (field) conditions.push([field, list ? { $hasAny: names } : { $in: names }]);
    return [Object.fromEntries(conditions)];
  });
  return { $or: branches };
}
