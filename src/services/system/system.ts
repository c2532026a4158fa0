import type { Access } from "../../access/access.ts";
import { messageOf } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { ModelGateway } from "../../domain/model.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Spend } from "../../spend/spend.ts";
import type { SchemaStatus, Store } from "../../store/store.ts";
import { brokenModule, type Check, check, checkProviders, fitToShow } from "./checks.ts";

export interface SystemParts {
  store: Pick<Store, "ping" | "schemaStatus">;
  access: Pick<Access, "requireAdmin">;
  harnesses: Pick<Harnesses, "moduleFaults">;
  models: ModelGateway;
  spend: Pick<Spend, "metered">;
  settings: Settings;
}

/** Tells admins how this replica is doing. */
export class System {
  #checking: Promise<Check[]> | undefined;

  constructor(private readonly parts: SystemParts) {}

  /** Which of the store's migrations have been applied. */
  async schema(caller: Caller): Promise<SchemaStatus> {
    await this.parts.access.requireAdmin(caller);
    return this.parts.store.schemaStatus();
  }

  /** Providers bill for each check, so callers that come together share one. */
  async check(caller: Caller): Promise<Check[]> {
    await this.parts.access.requireAdmin(caller);
    this.#checking ??= this.#checkAll(caller).finally(() => {
      this.#checking = undefined;
    });
    return this.#checking;
  }

  async #checkAll(caller: Caller): Promise<Check[]> {
    const { store, harnesses, models, spend, settings } = this.parts;
    const [database, providers] = await Promise.all([
      store.ping().then(
        () => check("database", "ok", "The database answers."),
        (error) => check("database", "fail", messageOf(error), "Check that its server is running."),
      ),
      checkProviders({ ...models, call: spend.metered({ user: caller, agents: [] }, models.call) }, settings),
    ]);
    return fitToShow([database, ...providers, ...harnesses.moduleFaults.map(brokenModule)], settings);
  }
}
