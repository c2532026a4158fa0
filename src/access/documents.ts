// Checking, listing and saving the documents that `resources.ts` guards, whichever authorizer decides.
import { isDeepStrictEqual } from "node:util";
import type { Collection, Query, Store, StoredDocument, Where } from "../store/store.ts";
import type { Access, Change } from "./access.ts";
import type { Authorizer } from "./authorizers/authorizer.ts";
import type { Caller } from "./caller.ts";
import { type Action, grantsFor, holdsAny, OWNER, RESOURCES, type ResourceType, whereHeld } from "./resources.ts";
import type { Teams } from "./teams.ts";

/** Up to this many candidates are all put to an outside authorizer. Past it, only the page asked for is. */
const MAX_CHECKED = 200;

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
function gatewayMay(action: Action, type: ResourceType): boolean {
  return type === "agent" || (type !== "conversation" && (action === "read" || action === "use"));
}

export function createDocumentGuard(
  store: Store,
  authorizer: Authorizer,
  teams: Teams,
): Pick<Access, "allows" | "list"> {
  const allows: Access["allows"] = async (caller, action, type, documents) => {
    const passes = (document: StoredDocument): boolean =>
      (caller.viaGateway && gatewayMay(action, type)) || (type === "conversation" && holdsAny(OWNER, document, caller));
    const doubtful = documents.filter((document) => !passes(document));
    const answers = doubtful.length > 0 ? await authorizer.allows(caller, action, type, doubtful) : [];
    const refused = new Set(doubtful.filter((_, at) => !answers[at]));
    return documents.map((document) => !refused.has(document));
  };

  async function seesAll(caller: Caller, action: Action, type: ResourceType): Promise<boolean> {
    return type !== "conversation" && ((caller.viaGateway && gatewayMay(action, type)) || authorizer.isAdmin(caller));
  }

  async function list<Document extends StoredDocument>(
    caller: Caller,
    action: Action,
    type: ResourceType,
    query: Query<Document>,
  ): Promise<{ items: Document[]; total: number }> {
    const documents = store.collection<Document>(RESOURCES[type].collection);
    const unguarded = await seesAll(caller, action, type);
    const held = unguarded ? {} : whereHeld(grantsFor(type, action), caller, await teams.membershipsOf(caller));
    const where = { $and: [query.where, held] } as Where<Document>;
    if (unguarded || authorizer.followsDocuments) {
      const [items, total] = await Promise.all([
        documents.find({ ...query, where }),
        documents.count(where, query.sort),
      ]);
      return { items, total };
    }

    // A check reads the fields that grant access, whichever ones the query asks for.
    const fields = query.fields && ([...query.fields, ...guardedFields(type)] as Query<Document>["fields"]);
    const allowed = async (page: Pick<Query<Document>, "skip" | "limit">): Promise<Document[]> => {
      const found = await documents.find({ where, sort: query.sort, fields, skip: page.skip, limit: page.limit });
      const answers = await allows(caller, action, type, found);
      return found.filter((_, at) => answers[at]);
    };
    const candidates = await documents.count(where, query.sort);
    if (candidates > MAX_CHECKED && query.limit) return { items: await allowed(query), total: candidates };
    const all = await allowed({});
    return { items: all.slice(query.skip).slice(0, query.limit), total: all.length };
  }

  return { allows, list };
}

function guardedFields(type: ResourceType): string[] {
  const paths = RESOURCES[type].grants.flatMap(({ field, when = {} }) => [field ?? [], Object.keys(when)].flat());
  return ["id", ...paths.map((path) => path.replace(/\..*/, ""))];
}
