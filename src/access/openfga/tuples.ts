// Documents and callers, in OpenFGA's terms.
import { digest } from "../../common/hash.ts";
import type { StoredDocument } from "../../store/store.ts";
import { type Grant, holdersOf, RESOURCES, type ResourceType } from "../resources.ts";

export interface Tuple {
  user: string;
  relation: string;
  object: string;
}

const SAFE_ID = /^(?!b64_)[A-Za-z0-9][A-Za-z0-9._~@|*+=,/-]{0,191}$/;

/** An id that could be read as syntax, such as `*` or `x#admin`, is encoded. */
export function objectName(type: string, id: string): string {
  if (SAFE_ID.test(id)) return `${type}:${id}`;
  const encoded = Buffer.from(id).toString("base64url");
  return `${type}:b64_${encoded.length > 188 ? digest([id]) : encoded}`;
}

const USERS: Record<Grant["holder"], (name: string) => string> = {
  everyone: () => "user:*",
  subject: (subject) => objectName("user", subject),
  email: (email) => `${objectName("email", email)}#holder`,
  team: (slug) => `${objectName("team", slug)}#member`,
  team_admin: (slug) => `${objectName("team", slug)}#admin`,
};

const keyOf = ({ user, relation, object }: Tuple): string => `${user} ${relation} ${object}`;

/** The tuples of `all` that are not in `excluded`, each once. */
export function without(all: readonly Tuple[], excluded: readonly Tuple[]): Tuple[] {
  const left = new Map(all.map((tuple) => [keyOf(tuple), tuple]));
  for (const tuple of excluded) left.delete(keyOf(tuple));
  return [...left.values()];
}

export function sameTuples(one: readonly Tuple[], other: readonly Tuple[]): boolean {
  return without(one, other).length === 0 && without(other, one).length === 0;
}

function toolsOf(agent: StoredDocument & { allowed_tools?: Record<string, boolean | string[]> }): string[] {
  return Object.entries(agent.allowed_tools ?? {}).flatMap(([server, tools]) => {
    if (!tools) return [];
    return (tools === true || tools.length === 0 ? ["*"] : tools).map((tool) =>
      objectName("tool", `${server}/${tool}`),
    );
  });
}

/** What OpenFGA must hold for a document. */
export function tuplesOf(type: ResourceType, document: StoredDocument | undefined, organization: string): Tuple[] {
  if (!document) return [];
  const object = objectName(type, String(document._id));
  const granted = RESOURCES[type].grants.flatMap((grant) =>
    holdersOf(grant, document).map((name) => ({ user: USERS[grant.holder](name), relation: grant.relation, object })),
  );
  if (type === "conversation") return granted.filter(({ relation }) => relation !== "owner");
  const admins = { user: `${objectName("organization", organization)}#admin`, relation: "manager", object };
  const tools = type === "agent" ? toolsOf(document) : [];
  return [...granted, admins, ...tools.map((tool) => ({ user: object, relation: "caller", object: tool }))];
}
