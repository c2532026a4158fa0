import { z } from "zod";
import type { Access } from "../access/access.ts";
import type { Accounts } from "../access/accounts/accounts.ts";
import { auditEntrySchema } from "../access/audit.ts";
import type { Caller } from "../domain/caller.ts";
import { type Page, type Paging, pageOf, windowOf } from "./paging.ts";

export const auditViewSchema = auditEntrySchema.extend({
  admin_email: z.string().optional().describe("If the engine still has a record of the admin."),
  user_email: z.string().optional().describe("Likewise of the owner, or of the user whom the act was done to."),
});

export type AuditView = z.output<typeof auditViewSchema>;

/** Shows admins what admins have opened of others' content, and done to users. */
export class AuditLog {
  constructor(
    private readonly access: Pick<Access, "requireAdmin" | "audit">,
    private readonly accounts: Pick<Accounts, "usersAmong">,
  ) {}

  async list(caller: Caller, paging: Paging): Promise<Page<AuditView>> {
    await this.access.requireAdmin(caller);
    const { items, total } = await this.access.audit.list(windowOf(paging));
    const userOf = ({ type, id, owner }: AuditView): string => (type === "user" ? id : owner) ?? "";
    const users = await this.accounts.usersAmong(items.flatMap((entry) => [entry.admin, userOf(entry)]));
    const emails = new Map(users.map(({ _id, email }) => [_id, email]));
    const views = items.map((entry) => ({
      ...entry,
      admin_email: emails.get(entry.admin),
      user_email: emails.get(userOf(entry)),
    }));
    // The store orders entries only by their hour.
    views.sort((one, other) => other.at.localeCompare(one.at));
    return pageOf(views, total, paging);
  }
}
