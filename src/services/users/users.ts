import { randomUUID } from "node:crypto";
import type { Access } from "../../access/access.ts";
import type { Accounts, User } from "../../access/accounts/accounts.ts";
import { actOnUser } from "../../access/audit/acts.ts";
import { HOST } from "../../access/audit/row.ts";
import type { Vault } from "../../access/secrets/vault.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { RunRecords } from "../../journal/records.ts";
import type { Addresses } from "./addresses.ts";
import type { Erasure } from "./erasure.ts";
import type { Holdings } from "./holdings.ts";
import type { RunStopper } from "./run-stopper.ts";
import type { Erased, Removal, UserView } from "./schemas.ts";
import { type Person, unrecordedPeople } from "./unrecorded.ts";

/** Whoever runs the command line on the host. They have the store, so no permission is checked. */
export const OPERATOR = Symbol("operator");

export interface UsersParts {
  access: Pick<Access, "requireAdmin" | "audit">;
  accounts: Accounts;
  holdings: Holdings;
  records: RunRecords;
  addresses: Addresses;
  erasure: Erasure;
  stopper: RunStopper;
  vault: Pick<Vault, "deleteKept">;
}

const unknownUser = (who: string): EngineError =>
  new EngineError(
    404,
    `There is no user '${who}'. Someone who has only used tokens may be known by their subject alone.`,
    { code: "user_not_found" },
  );

export function viewUser({ _id, email, name, local, admin, groups }: User): UserView {
  const role = local ? (admin ? "admin" : "user") : "issuer";
  return { subject: _id, email: email ?? null, name: name ?? null, role, teams: groups };
}

/** Removes users, for admins and the operator. */
export class Users {
  constructor(private readonly parts: UsersParts) {}

  /** `who` is an email or a subject. It may be someone who was removed before, or has only used tokens. */
  async remove(by: Caller | typeof OPERATOR, who: string, { erase }: { erase: boolean }): Promise<Removal> {
    const { access, accounts, addresses, erasure, stopper, vault } = this.parts;
    if (by !== OPERATOR) await access.requireAdmin(by);
    // A blank would match the history that has no owner.
    if (!who.trim()) throw unknownUser(who);
    const users = await accounts.users();
    const known = users.filter(({ _id, email }) => _id === who || email === who.toLowerCase());
    const people: Person[] = known.length > 0 ? known : await unrecordedPeople(this.parts, who);
    const isFound = people.length > 0;
    // Some data, such as memories, shows only when it is erased.
    if (!isFound && erase) people.push({ _id: who });
    if (by !== OPERATOR && people.some(({ _id }) => _id === by.subject)) {
      throw new EngineError(409, "You cannot remove yourself. Ask another admin, or run `users remove` on the host.");
    }
    const othersEmails = users.filter((user) => !known.includes(user)).map(({ email }) => email);
    const erased: Erased = { deleted: {}, kept: [] };
    for (const { _id: subject, email } of people) {
      const alias = `erased-${randomUUID()}`;
      const act = actOnUser(erase ? "user.erase" : "user.remove", { _id: subject, email });
      // The account goes after the address is released, so that a removal which fails halfway can be repeated.
      await access.audit.recordChange(by === OPERATOR ? HOST : by, act, () => accounts.revokeAll(subject));
      // Nobody could revoke these afterwards, and an issuer may give the subject out again.
      await vault.deleteKept(subject);
      if (email && !othersEmails.includes(email)) {
        await accounts.removals.record(email);
        await addresses.release(email, subject);
      }
      await accounts.removeUser(subject);
      if (!erase) continue;
      await stopper.stopAllOf(subject);
      await erasure.erase(subject, alias, erased);
    }
    if (!isFound && Object.keys(erased.deleted).length + erased.kept.length === 0) throw unknownUser(who);
    return { subjects: people.map(({ _id }) => _id), erased: erase ? erased : null };
  }
}
