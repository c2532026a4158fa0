// Decides from the documents alone, by the table in `resources.ts`.
import type { Settings } from "../../settings/settings.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import { type Grant, grantsFor, holdersOf } from "../resources.ts";
import { groupName, type Memberships, membershipsOf } from "../teams.ts";
import type { Authorizer } from "./authorizer.ts";

const NO_TEAMS: Memberships = new Map();

/** The names under which a caller can hold a grant of this kind. */
export function namesOf(caller: Caller, teams: Memberships, holder: Grant["holder"]): string[] {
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

export function createBuiltInAuthorizer(store: Store, settings: Settings): Authorizer {
  const adminGroups = new Set(settings.HARNESS_ENGINE_ADMIN_GROUPS.map(groupName));
  const isAdmin = (caller: Caller): boolean => caller.groups.some((group) => adminGroups.has(groupName(group)));

  return {
    isAdmin: async (caller) => isAdmin(caller),
    async allows(caller, action, type, documents) {
      if (isAdmin(caller)) return documents.map(() => true);
      const grants = grantsFor(type, action);
      const holds = (document: StoredDocument, teams: Memberships): boolean =>
        grants.some((grant) => {
          const holders = holdersOf(grant, document);
          return namesOf(caller, teams, grant.holder).some((name) => holders.includes(name));
        });
      // Most turns are on the caller's own agent or a global one, and need no read.
      const answers = documents.map((document) => holds(document, NO_TEAMS));
      if (answers.every(Boolean)) return answers;
      const teams = await membershipsOf(store, caller);
      return documents.map((document) => holds(document, teams));
    },
  };
}
