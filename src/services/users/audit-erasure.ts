// The part of erasing a user that takes their name and their words out of the audit log. Every row stays, or an admin
// could hide what they did by erasing the user.
import type { Audit } from "../../access/audit/audit.ts";
import { type Row, WITHOUT_ARGUMENTS } from "../../access/audit/row.ts";
import { ownerByEmail } from "../../access/conversations.ts";
import { kindOf } from "../../domain/audit.ts";
import type { Where } from "../../store/store.ts";
import type { Erased } from "./schemas.ts";

/** What only an admin can do. These rows go on naming who did it. */
const OF_AN_ADMIN =
  /^(user|run|evaluation|files|audit|budget|allowed_models)\.|^conversation\.(?!share)|^secret\.rotate/;
/** The `target` of these is a tool's name. */
const OF_A_CALL = /^(approval|form|tool)\./;

export interface ErasedUser {
  subject: string;
  alias: string;
  /** What of theirs stays, and so may still be named. */
  kept: Erased["kept"];
}

/** By each address that the log knows them under, the last time that it was theirs. */
async function addressesOf({ reader }: Audit, subject: string): Promise<Map<string, number>> {
  const addresses = new Map<string, number>();
  for await (const rows of reader.pages({ $or: [{ actor: subject }, { target: subject }] })) {
    for (const { actor, actor_email, target_name, at } of rows) {
      const address = actor === subject ? actor_email : target_name;
      if (address) addresses.set(address.toLowerCase(), Math.max(at, addresses.get(address) ?? 0));
    }
  }
  return addresses;
}

async function rewrite(audit: Audit, where: Where<Row>, changesOf: (row: Row) => Partial<Row>): Promise<void> {
  for await (const rows of audit.reader.pages(where)) {
    await Promise.all(rows.map((row) => audit.rows.update({ _id: row._id }, changesOf(row))));
  }
}

function disowned({ action, target, agent_id, entry }: Row, { alias, kept }: ErasedUser): Partial<Row> {
  const stays = (type: string, id?: string): boolean => kept.some((one) => one.type === type && one.id === id);
  return {
    owner: alias,
    // Ids and names are made of the user's own words.
    target: OF_A_CALL.test(action) || stays(kindOf(action), target) ? target : undefined,
    target_name: undefined,
    agent_id: stays("agent", agent_id) ? agent_id : undefined,
    conversation_id: undefined,
    ...(entry && WITHOUT_ARGUMENTS),
  };
}

/** The rows that lead to their addresses are changed last, so an erasure that is cut short can be repeated. */
export async function eraseFromAudit(audit: Audit, user: ErasedUser): Promise<void> {
  const { subject, alias } = user;
  const addresses = await addressesOf(audit, subject);
  for (const [name, until] of [[subject, Date.now()] as const, ...addresses]) {
    const isName = (value: unknown): boolean => typeof value === "string" && value.toLowerCase() === name.toLowerCase();
    await rewrite(audit, { details: { $includes: JSON.stringify(name) }, at: { $lte: until } }, ({ details = "" }) => ({
      details: JSON.stringify(JSON.parse(details), (_, value) => (isName(value) ? alias : value)),
    }));
  }
  const owners = [subject, ...[...addresses.keys()].map(ownerByEmail)];
  await rewrite(audit, { owner: { $in: owners } }, (row) => disowned(row, user));
  await rewrite(audit, { actor: subject }, ({ action, entry }) => ({
    actor: OF_AN_ADMIN.test(action) ? subject : alias,
    actor_email: undefined,
    key_id: undefined,
    reason: undefined,
    ...(entry && WITHOUT_ARGUMENTS),
  }));
}
