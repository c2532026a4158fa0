// OpenFGA as the authorizer, and as the keeper of grants when a document is saved.
import { messageOf } from "../../common/errors.ts";
import { lazy } from "../../common/lazy.ts";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { Change } from "../access.ts";
import type { Authorizer } from "../authorizers/authorizer.ts";
import { authorizerUnavailable } from "../refusals.ts";
import { holdersOf, RESOURCES, type ResourceType } from "../resources.ts";
import type { Memberships, Teams } from "../teams.ts";
import type { Connection } from "./connection.ts";
import { Ledger } from "./ledger.ts";
import { objectName, type Tuple } from "./tuples.ts";

const REPAIR_EVERY_MILLISECONDS = 2000;
const MAX_CONTEXTUAL_TUPLES = 100;

export interface OpenFgaParts {
  url: string;
  store: Store;
  teams: Teams;
  /** Knows the admins that the settings and the `users` command name. */
  builtIn: Authorizer;
  settings: Settings;
  log: Log;
}

/** Changes the stored document from `before` to `after`, if it still is `before`. */
type Swap = (change: Change<StoredDocument>) => Promise<boolean>;

export interface OpenFga extends Authorizer {
  save(type: ResourceType, change: Change<StoredDocument>, swap: Swap): Promise<boolean>;
  close(): Promise<void>;
}

/** What the caller's token proves and OpenFGA does not hold: their address, and their place in the document's teams. */
function contextOf(caller: Caller, roles: Memberships, type: ResourceType, document: StoredDocument): Tuple[] {
  const user = objectName("user", caller.subject);
  const named = RESOURCES[type].grants.flatMap((grant) =>
    grant.holder.startsWith("team") ? holdersOf(grant, document) : [],
  );
  const teams = [...new Set(named)].flatMap((slug) => {
    const relation = roles.get(slug);
    return relation ? [{ user, relation, object: objectName("team", slug) }] : [];
  });
  const address = caller.email ? [{ user, relation: "holder", object: objectName("email", caller.email) }] : [];
  return [...address, ...teams].slice(0, MAX_CONTEXTUAL_TUPLES);
}

export function createOpenFga({ url, store, teams, builtIn, settings, log }: OpenFgaParts): OpenFga {
  const ledger = new Ledger(store, settings.CAIPE_ORG_KEY, log);
  // No decision is made before what the last process left unfinished is put right.
  async function open(): Promise<Connection> {
    const { connect } = await import("./connection.ts");
    const connection = await connect(url, settings);
    await ledger.adopt(connection);
    await ledger.repair(connection, 0);
    return connection;
  }
  let ready = lazy(open);

  /** An OpenFGA that keeps its data in memory comes back from a restart empty, and is then set up again. */
  async function withConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const used = ready;
    const connection = await used();
    try {
      return await work(connection);
    } catch (error) {
      if (!connection.isForgotten(error)) throw error;
      if (ready === used) {
        log.warn("OpenFGA has lost the engine's model, and is being set up again. Tuples of your own may be gone");
        ready = lazy(open);
      }
      return work(await ready());
    }
  }

  async function use<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    try {
      return await withConnection(work);
    } catch (error) {
      // The SDK's errors hold the request, and with it the key.
      log.error({ cause: messageOf(error) }, "OpenFGA could not be used");
      throw authorizerUnavailable();
    }
  }

  let repairing: Promise<unknown> | undefined;
  const timer = setInterval(() => {
    repairing ??= use((connection) => ledger.repair(connection))
      .catch(() => {})
      .finally(() => {
        repairing = undefined;
      });
  }, REPAIR_EVERY_MILLISECONDS).unref();

  /** The first answer says whether the caller is an admin. */
  async function check(
    caller: Caller,
    questions: { relation: string; object: string; context: Tuple[] }[],
  ): Promise<boolean[]> {
    const user = objectName("user", caller.subject);
    const admin = { user, relation: "can_manage", object: objectName("organization", settings.CAIPE_ORG_KEY) };
    const checks = questions.map(({ context, ...asked }) => ({
      user,
      ...asked,
      contextualTuples: { tuple_keys: context },
    }));
    return use((connection) => connection.check([admin, ...checks]));
  }

  return {
    followsDocuments: false,
    isAdmin: async (caller) => (await builtIn.isAdmin(caller)) || (await check(caller, []))[0] === true,
    async allows(caller, action, type, documents) {
      if (await builtIn.isAdmin(caller)) return documents.map(() => true);
      const roles = await teams.membershipsOf(caller);
      const [isAdmin, ...answers] = await check(
        caller,
        documents.map((document) => ({
          relation: `can_${action}`,
          object: objectName(type, String(document._id)),
          context: contextOf(caller, roles, type, document),
        })),
      );
      return answers.map((allowed) => isAdmin || allowed);
    },
    async save(type, change, swap) {
      const note = await ledger.open(type, change);
      if (!note) return swap(change);
      const saved = await swap(change);
      try {
        if (saved) await use((connection) => ledger.settle(connection, note));
      } catch (error) {
        // The note stays, so the repair takes back whatever tuples were written, if this cannot.
        await swap({ before: change.after, after: change.before } as Change<StoredDocument>);
        await use((connection) => ledger.settle(connection, note)).catch(() => {});
        throw error;
      }
      await ledger.close(note);
      return saved;
    },
    async close() {
      clearInterval(timer);
      await repairing;
    },
  };
}
