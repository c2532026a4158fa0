// What the audit log says of a change to a guarded document, and of an act upon a run or a user.
import { isDeepStrictEqual } from "node:util";
import { SHARING_FIELDS } from "../../domain/agent.ts";
import type { AuditAction } from "../../domain/audit.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { StoredDocument } from "../../store/store.ts";
import type { Change } from "../access.ts";
import type { User } from "../accounts/accounts.ts";
import type { ResourceType } from "../resources.ts";
import type { Act } from "./row.ts";

/** These say who is let in, so their new values are recorded. Of any other field only the name is. */
const ADMITTING_FIELDS = [...SHARING_FIELDS, "sharing"];
const BOOKKEEPING = /^(version|updated_at|harness_.*)$/;

type Saved = StoredDocument & JsonObject & { owner_subject?: string };

/** Undefined for a change to a conversation that leaves its sharing as it is. */
export function actOfSave(type: ResourceType, change: Change<StoredDocument>): Act | undefined {
  const { before, after } = change as Change<Saved>;
  const { _id: target, owner_subject: owner, version } = (after ?? before) as Saved;
  const changed = Object.keys(after ? { ...before, ...after } : {}).filter(
    (field) => !BOOKKEEPING.test(field) && !isDeepStrictEqual(before?.[field], after?.[field]),
  );
  const shared = changed.filter((field) => ADMITTING_FIELDS.includes(field));
  const sharing = Object.fromEntries(shared.map((field) => [field, after?.[field] ?? null]));
  if (type === "conversation") {
    if (!before || shared.length === 0) return undefined;
    return { action: "conversation.share", target, owner, conversation_id: target, details: sharing };
  }
  return {
    action: `${type}.${before ? (after ? "update" : "delete") : "create"}`,
    target,
    owner,
    agent_id: type === "agent" ? target : undefined,
    details: { version, changed: before && after && changed, ...sharing },
  };
}

type RunNames = Record<"run_id" | "agent_id" | "conversation_id" | "owner_subject", string>;

export function actOnRun(action: AuditAction, { run_id, agent_id, conversation_id, owner_subject }: RunNames): Act {
  return { action, target: run_id, owner: owner_subject, agent_id, conversation_id, run_id };
}

type Account = Pick<User, "_id" | "email" | "handle">;

export function actOnUser(action: AuditAction, { _id, email, handle }: Account, details?: object): Act {
  return { action, target: _id, target_name: email ?? handle, owner: _id, details };
}

/** What a user may do, as `details`. */
export const rightsOf = ({ admin, groups }: User): object => ({ role: admin ? "admin" : "user", teams: groups });
