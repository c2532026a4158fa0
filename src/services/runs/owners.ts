import type { Access } from "../../access/access.ts";
import type { Caller } from "../../domain/caller.ts";
import { AGENT_ACCOUNTS } from "../../domain/service-accounts.ts";
import type { RunRecords } from "../../journal/records.ts";

/** The subjects whose pauses wait for the caller: their own, and the accounts of the agents that they may edit. */
export async function waitingOwners(
  { access, records }: { access: Pick<Access, "heldAccounts">; records: Pick<RunRecords, "find"> },
  caller: Caller,
): Promise<string[]> {
  const where = { owner_subject: AGENT_ACCOUNTS, status: "paused", superseded: { $exists: false } };
  const accounts = (await records.find({ where, fields: ["owner_subject"] })).map((record) => record.owner_subject);
  return [caller.subject, ...(await access.heldAccounts(caller, accounts))];
}
