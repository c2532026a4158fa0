// Accounts that a team makes for its systems. They and their keys are the team's, and stay when a person leaves.

import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { Access } from "../../access/access.ts";
import type { Accounts, Credential, ServiceAccount } from "../../access/accounts/accounts.ts";
import { actOnUser } from "../../access/audit/acts.ts";
import { teamsOf } from "../../access/caller-teams.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { handleOf } from "../../domain/service-accounts.ts";
import { containing, type Page, pageFrom, type Search } from "../paging.ts";
import { actsIndirectly, type IssuedKey, issueKey, revokeKey } from "./key-changes.ts";

const MAX_ACCOUNTS = 200;
const MAX_KEYS = 20;

export const newServiceAccountSchema = z.strictObject({
  team: z.string().trim().min(1).max(256).describe("Its members manage the account."),
  name: z.string().regex(/^\w[\w.-]{0,63}$/, "A name is 1 to 64 letters, digits, '_', '.' or '-'"),
  member: z
    .boolean()
    .default(false)
    .describe("Gives it all that the team's members may do, such as editing the team's agents."),
});

export type NewServiceAccount = z.output<typeof newServiceAccountSchema>;
export type AccountWithKeys = ServiceAccount & { keys: Credential[] };

const forbidden = (message: string): EngineError => new EngineError(403, message, { code: "service_account#manage" });

/** Whoever stole a person's key could otherwise keep that person's team's rights after the key is revoked. */
function requireSignInFor({ groups }: Pick<ServiceAccount, "groups">, caller: Caller): void {
  if (groups.length > 0 && actsIndirectly(caller)) {
    throw forbidden("Sign in to the console to make an account that is a member of its team, or a key for one");
  }
}

export class ServiceAccounts {
  constructor(
    private readonly access: Pick<Access, "isAdmin" | "teams" | "requireWritable" | "audit">,
    private readonly accounts: Accounts,
  ) {}

  /** Those of the caller's teams, or for an admin everyone's. By team and name. */
  async list(caller: Caller, query: Search): Promise<Page<AccountWithKeys>> {
    const teams = await this.#teamsManagedBy(caller);
    const where = { ...(teams && { team: { $in: teams } }), ...containing(query.search, "handle") };
    const found = await this.accounts.serviceAccounts(where);
    return pageFrom(found, query, (some) => Promise.all(some.map((account) => this.#withKeys(account))));
  }

  async create(caller: Caller, { team, name, member }: NewServiceAccount): Promise<AccountWithKeys> {
    const teams = await this.#teamsManagedBy(caller);
    if (teams && !teams.includes(team)) throw forbidden(`Only people in the team '${team}' can make accounts for it`);
    const handle = handleOf(team, name);
    const account: ServiceAccount = {
      ...{ _id: `service-${randomUUID()}`, kind: "service_account", name: handle, handle, team },
      groups: member ? [team] : [],
      created_at: new Date(),
    };
    requireSignInFor(account, caller);
    if (member) this.access.requireWritable();
    if ((await this.accounts.serviceAccounts({ team })).length >= MAX_ACCOUNTS) {
      throw new EngineError(409, `A team can have ${MAX_ACCOUNTS} service accounts.`, {
        code: "service_account_limit",
      });
    }
    const act = actOnUser("service_account.create", account, { member });
    const isAdded = await this.access.audit.recordChange(caller, act, () => this.accounts.addServiceAccount(account));
    if (isAdded) return { ...account, keys: [] };
    const details = { code: "service_account_exists", data: { field: "name" } };
    throw new EngineError(409, `There is already a service account ${handle}.`, details);
  }

  /** Its keys stop working, and its turns stop at their next tool call. */
  async delete(caller: Caller, id: string): Promise<ServiceAccount> {
    const account = await this.#managed(caller, id);
    const act = actOnUser("service_account.delete", account);
    await this.access.audit.recordChange(caller, act, () => this.accounts.removeUser(account._id));
    return account;
  }

  async createKey(caller: Caller, id: string, name: string, days: number): Promise<IssuedKey> {
    const account = await this.#withKeys(await this.#managed(caller, id));
    requireSignInFor(account, caller);
    if (account.keys.length >= MAX_KEYS) {
      throw new EngineError(409, `It has ${MAX_KEYS} API keys. Revoke one first.`, { code: "API_KEY_LIMIT" });
    }
    return issueKey({ accounts: this.accounts, audit: this.access.audit }, caller, {
      subject: account._id,
      name,
      days,
    });
  }

  async revokeKey(caller: Caller, id: string, keyId: string): Promise<void> {
    const { _id: subject } = await this.#managed(caller, id);
    await revokeKey({ accounts: this.accounts, audit: this.access.audit }, caller, subject, keyId);
  }

  /** `id` is its subject or `TEAM/NAME`. Another team's is a 404, like one that does not exist. */
  async #managed(caller: Caller, id: string): Promise<ServiceAccount> {
    const teams = await this.#teamsManagedBy(caller);
    const [account] = await this.accounts.serviceAccounts({ $or: [{ _id: id }, { handle: id }] });
    if (account && (!teams || teams.includes(account.team))) return account;
    throw new EngineError(404, `There is no service account ${id} in your teams.`, {
      code: "service_account_not_found",
    });
  }

  /** Undefined for an admin, who manages every team's. An account manages none, or its keys would never expire. */
  async #teamsManagedBy(caller: Caller): Promise<string[] | undefined> {
    if (caller.kind === "service_account") return [];
    return (await this.access.isAdmin(caller)) ? undefined : teamsOf(this.access, caller);
  }

  async #withKeys(account: ServiceAccount): Promise<AccountWithKeys> {
    return { ...account, keys: await this.accounts.apiKeysOf(account._id) };
  }
}
