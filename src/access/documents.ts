// Checking and saving the documents that `resources.ts` guards, whichever authorizer decides.
import { isDeepStrictEqual } from "node:util";
import type { Collection, StoredDocument } from "../store/store.ts";
import type { Access, Change } from "./access.ts";
import type { Authorizer } from "./authorizers/authorizer.ts";
import { type Action, holdsAny, OWNER, type ResourceType } from "./resources.ts";

interface Revised extends StoredDocument {
  version?: number;
  updated_at?: Date | string;
}

/** Changes a stored document from `before` to `after`, if it still is `before`. */
export async function swap(documents: Collection<Revised>, { before, after }: Change<Revised>): Promise<boolean> {
  if (!before) return documents.insert(after as Revised);
  const absent = { $exists: false };
  const unchanged = { _id: before._id, version: before.version ?? absent, updated_at: before.updated_at ?? absent };
  if (!after) return (await documents.delete(unchanged)) === 1;
  const changes = (Object.keys({ ...before, ...after }) as (keyof Revised)[])
    .filter((field) => !isDeepStrictEqual(before[field], after[field]))
    .map((field) => [field, after[field]]);
  return changes.length === 0 || (await documents.update(unchanged, Object.fromEntries(changes))) === 1;
}

/** A gateway has checked the agent itself, and with it what the agent uses. */
export function gatewayMay(action: Action, type: ResourceType): boolean {
  return type === "agent" || (type !== "conversation" && (action === "read" || action === "use"));
}

export function createDocumentGuard(authorizer: Authorizer): Access["allows"] {
  return async (caller, action, type, documents) => {
    const passes = (document: StoredDocument): boolean =>
      (caller.viaGateway && gatewayMay(action, type)) || (type === "conversation" && holdsAny(OWNER, document, caller));
    const doubtful = documents.filter((document) => !passes(document));
    const answers = doubtful.length > 0 ? await authorizer.allows(caller, action, type, doubtful) : [];
    const refused = new Set(doubtful.filter((_, at) => !answers[at]));
    return documents.map((document) => !refused.has(document));
  };
}
