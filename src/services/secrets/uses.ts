// Which agents, MCP servers and budgets a secret is bound to.
import type { Access } from "../../access/access.ts";
import { RESOURCES } from "../../access/resources.ts";
import { holderOf } from "../../access/secrets/places.ts";
import type { ListedSecret } from "../../access/secrets/vault.ts";
import { findReferred } from "../../agents/bound-references.ts";
import type { Caller } from "../../domain/caller.ts";
import { BUDGETS_COLLECTION } from "../../spend/rules.ts";
import type { Store } from "../../store/store.ts";
import type { SecretView } from "./schemas.ts";

type Uses = Pick<SecretView, "used_by" | "used_by_hidden">;

/** Reads for all of `records` at once, and gives a function that answers for each. */
export async function usesOf(
  { store, access }: { store: Store; access: Pick<Access, "allows" | "isAdmin"> },
  caller: Caller,
  records: readonly ListedSecret[],
): Promise<(record: ListedSecret) => Uses> {
  const uses = new Map<string | undefined, Uses>(
    records.map(({ incarnation }) => [incarnation, { used_by: [], used_by_hidden: 0 }]),
  );
  for (const type of records.length > 0 ? (["agent", "mcp_server", "budget"] as const) : []) {
    const bound = await store
      .collection<{ _id: string; harness_bindings?: unknown }>(
        type === "budget" ? BUDGETS_COLLECTION : RESOURCES[type].collection,
      )
      .find({ where: { harness_bindings: { $exists: true } }, fields: ["harness_bindings"] });
    const usesById = new Map<string, Set<Uses>>();
    for (const document of bound) {
      const { harness_bindings = [] } = holderOf(type, document);
      const used = harness_bindings.flatMap(({ incarnation }) => uses.get(incarnation) ?? []);
      if (used.length > 0) usesById.set(document._id, new Set(used));
    }
    const ids = [...usesById.keys()];
    const users = type === "budget" ? ids.map((_id) => ({ _id, name: _id })) : await findReferred(store, type, ids);
    const mayRead = await (type === "budget"
      ? Promise.all(ids.map(() => access.isAdmin(caller)))
      : access.allows(caller, "read", type, users));
    for (const [at, { _id: id, name = id }] of users.entries()) {
      for (const found of usesById.get(id) ?? []) {
        if (mayRead[at]) found.used_by.push({ type, id, name: String(name) });
        else found.used_by_hidden++;
      }
    }
  }
  return ({ incarnation }) => uses.get(incarnation) as Uses;
}
