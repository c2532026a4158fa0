// Sets, lists and deletes secrets, and rotates their key. No call gives a value back.

import type { Access } from "../../access/access.ts";
import type { Act } from "../../access/audit/row.ts";
import { teamsOf, teamsOpenTo } from "../../access/caller-teams.ts";
import type { ListedSecret, Owner, Vault } from "../../access/secrets/vault.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Authority, formatAuthority, parseAuthority } from "../../domain/network.ts";
import type { Store } from "../../store/store.ts";
import { suggestion } from "../../tools/misnamed.ts";
import { matching, type Page, pageFrom, type Search } from "../paging.ts";
import type { SecretFields, SecretOwner, SecretRotation, SecretView } from "./schemas.ts";
import { usesOf } from "./uses.ts";

const MAX_PER_OWNER = 200;

export interface SecretsParts {
  store: Store;
  access: Pick<Access, "isAdmin" | "requireAdmin" | "teams" | "allows" | "audit">;
  vault: Vault;
  /** How many running replicas could not read what is encrypted with this key. */
  replicasWithout(keyId: string): Promise<number>;
}

function actOn(
  verb: "set" | "delete",
  { name, subject, team, hosts }: Pick<ListedSecret, "name" | "subject" | "team" | "hosts">,
): Act {
  return { action: `secret.${verb}`, target: name, owner: subject, details: { team, hosts } };
}

export class Secrets {
  constructor(private readonly parts: SecretsParts) {}

  /** By name: the caller's own and their teams', or everyone's for an admin. */
  async list(caller: Caller, query: Search): Promise<Page<SecretView>> {
    const { access, vault } = this.parts;
    const owners = (await access.isAdmin(caller))
      ? undefined
      : [{ subject: caller.subject }, ...(await teamsOf(access, caller)).map((team) => ({ team }))];
    const records = matching(await vault.list(owners), query, ({ name }) => [name]);
    records.sort((one, other) => one.name.localeCompare(other.name) || one._id.localeCompare(other._id));
    return pageFrom(records, query, (some) => this.#views(caller, some));
  }

  /** Creates it, or replaces its value. Its hosts change only with its value, so nobody can redirect one unseen. */
  async set(caller: Caller, name: string, { value, team, hosts }: SecretFields): Promise<SecretView> {
    const { access, vault } = this.parts;
    const owner = await this.#owner(caller, { team });
    if (!(await vault.get(owner, name)) && (await vault.count(owner)) >= MAX_PER_OWNER) {
      throw new EngineError(409, `A user or a team can have ${MAX_PER_OWNER} secrets. Delete one first.`);
    }
    const spelt = hosts?.map((host) => formatAuthority(parseAuthority(host) as Authority));
    const limit = spelt && [...new Set(spelt)];
    const act = actOn("set", { ...owner, name, hosts: limit });
    return this.#view(caller, await access.audit.recordChange(caller, act, () => vault.set(owner, name, value, limit)));
  }

  /** Gives the secret as it was, with what used it. Being in use never stops a credential from being withdrawn. */
  async delete(caller: Caller, name: string, whose: SecretOwner): Promise<SecretView> {
    const { access, vault, store } = this.parts;
    // An admin can clear up after a team that no longer exists.
    const isAdmin = whose.team !== undefined && (await access.isAdmin(caller));
    const record = await vault.get(isAdmin ? { team: whose.team as string } : await this.#owner(caller, whose), name);
    if (!record) {
      const owner = whose.team ? `Team '${whose.team}' has` : whose.user ? "That user has" : "You have";
      throw new EngineError(404, `${owner} no secret '${name}'`, { code: "not_found" });
    }
    const view = await this.#view(caller, record);
    await access.audit.recordChange(caller, actOn("delete", record), () => vault.delete(record));
    await store.purge();
    return view;
  }

  async rotate(caller: Caller, discardUnreadable: boolean): Promise<SecretRotation> {
    const { access, vault, store, replicasWithout } = this.parts;
    await access.requireAdmin(caller);
    const [keyId] = vault.keyring.ids;
    const behind = keyId ? await replicasWithout(keyId) : 0;
    if (behind > 0) {
      const message = `Not every replica has the same keys yet: ${behind} would be left out. Finish the deploy first.`;
      throw new EngineError(409, message, { code: "replicas_differ" });
    }
    const act: Act = { action: "secret.rotate", details: { discard_unreadable: discardUnreadable } };
    const rotation = await access.audit.recordChange(caller, act, () => vault.rotate({ discardUnreadable }));
    await store.purge();
    return rotation;
  }

  async #owner(caller: Caller, { team, user }: SecretOwner): Promise<Owner> {
    const { access } = this.parts;
    if (team === undefined) {
      if (user !== undefined && user !== caller.subject) await access.requireAdmin(caller);
      return { subject: user ?? caller.subject };
    }
    const open = (await teamsOpenTo(access, caller)).map(({ slug }) => slug);
    if (open.includes(team)) return { team };
    const isAdmin = await access.isAdmin(caller);
    const message = isAdmin ? `There is no team '${team}'.` : `You are not in a team '${team}'.`;
    throw new EngineError(isAdmin ? 404 : 403, message + suggestion(team, open), {
      code: isAdmin ? "not_found" : "secret#manage",
      data: { field: "team" },
    });
  }

  async #views(caller: Caller, records: ListedSecret[]): Promise<SecretView[]> {
    const uses = await usesOf(this.parts, caller, records);
    return records.map((record) => ({
      name: record.name,
      team: record.team,
      user: record.subject === caller.subject ? undefined : record.subject,
      hosts: record.hosts ?? [],
      ...uses(record),
      created_at: record.created_at.toISOString(),
      updated_at: record.updated_at.toISOString(),
    }));
  }

  async #view(caller: Caller, record: ListedSecret): Promise<SecretView> {
    return (await this.#views(caller, [record]))[0] as SecretView;
  }
}
