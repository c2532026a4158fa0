import type { Db } from "mongodb";

interface Privilege {
  resource: { db?: string; collection?: string; anyResource?: true };
  actions: string[];
}

/** The `readWrite` role may not run `collMod`. On a server without logins, anyone may. */
export async function mayModify(db: Db, collection: string): Promise<boolean> {
  const { authInfo } = await db.command({ connectionStatus: 1, showPrivileges: true });
  const covers = ({ resource, actions }: Privilege): boolean =>
    actions.some((action) => action === "collMod" || action === "anyAction") &&
    (resource.anyResource ??
      ([db.databaseName, ""].some((name) => name === resource.db) &&
        [collection, ""].some((name) => name === resource.collection)));
  return authInfo.authenticatedUsers.length === 0 || authInfo.authenticatedUserPrivileges.some(covers);
}
