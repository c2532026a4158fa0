// The record of what admins have opened that is not theirs, and of what they have done to users.
import { z } from "zod";
import { digest } from "../common/hash.ts";
import type { Caller } from "../domain/caller.ts";
import { timestamp } from "../domain/timestamp.ts";
import type { Collection, Store } from "../store/store.ts";

export const auditEntrySchema = z.object({
  at: timestamp.describe("The first time in that hour."),
  admin: z.string().describe("The admin's subject."),
  action: z.enum(["list", "read", "write", "cancel", "delete", "erase", "create", "link"]),
  type: z.enum(["run", "conversation", "files", "user", "log"]),
  id: z.string().optional(),
  owner: z.string().optional().describe("The subject whose it is, where that is known."),
});

export type AuditEntry = z.output<typeof auditEntrySchema>;
export type AuditedAct = Omit<AuditEntry, "at" | "admin">;

interface StoredEntry extends AuditedAct {
  /** Begins with the hour, so that ids sort by time. */
  _id: string;
  at: Date;
  admin: string;
}

export class Audit {
  readonly #entries: Collection<StoredEntry>;

  constructor(store: Store) {
    this.#entries = store.collection("harness_audit");
  }

  /**
   * Call it before the act, so that nothing is shown if it cannot be recorded. An act that is repeated within an hour
   * is stored once, since clients poll.
   */
  async record({ subject: admin }: Caller, act: AuditedAct): Promise<void> {
    const at = new Date();
    const _id = `${at.toISOString().slice(0, 13)}.${digest([admin, act.action, act.type, act.id], "base64url")}`;
    await this.#entries.insert({ _id, at, admin, ...act });
  }

  /** The latest hour first. */
  async list(window: { skip: number; limit: number }): Promise<{ items: AuditEntry[]; total: number }> {
    const [found, total] = await Promise.all([
      this.#entries.find({ where: {}, sort: { _id: -1 }, ...window }),
      this.#entries.count({}),
    ]);
    return { items: found.map(({ _id, at, ...entry }) => ({ at: at.toISOString(), ...entry })), total };
  }

  /** The entries stay, or an admin could hide their reading by erasing the user. */
  async forgetOwner(owner: string): Promise<void> {
    await this.#entries.update({ owner }, { owner: undefined });
    await this.#entries.update({ type: "user", id: owner }, { id: undefined });
  }
}
