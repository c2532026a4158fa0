// Finds users who have no account, because they have only shown tokens or were removed before, by what they have left.
import type { User } from "../../access/accounts/accounts.ts";
import type { RunRecords } from "../../journal/records.ts";
import { type Holdings, RESOURCE_TYPES } from "./holdings.ts";

export type Person = Pick<User, "_id" | "email">;

/** `who` is an email or a subject. */
export async function unrecordedPeople(
  { holdings, records }: { holdings: Holdings; records: RunRecords },
  who: string,
): Promise<Person[]> {
  const address = who.toLowerCase();
  const people = new Map<string, string | undefined>();
  if ((await records.find({ where: { owner_subject: who }, limit: 1, fields: [] })).length > 0)
    people.set(who, undefined);
  // A run's record has its caller's email only while the run may go on.
  for (const { _id } of await records.find({ where: { holder: { $gt: "" }, turn: { $includes: who } }, fields: [] })) {
    const { caller } = await records.turnOf(_id);
    if (caller?.subject === who || caller?.email === address) people.set(caller.subject, caller.email);
  }
  let ownsByEmailAlone = false;
  for (const type of RESOURCE_TYPES) {
    const owned = [
      ...(await holdings.find(type, { owner_subject: who })),
      ...(await holdings.namingOwner(type, address)),
    ];
    for (const { owner_id = "", owner_subject } of owned) {
      if (!owner_subject) ownsByEmailAlone = true;
      else people.set(owner_subject, owner_id.includes("@") ? owner_id.toLowerCase() : people.get(owner_subject));
    }
  }
  if (ownsByEmailAlone && people.size === 0) people.set(who, who.includes("@") ? address : undefined);
  return [...people].map(([_id, email]) => ({ _id, email }));
}
