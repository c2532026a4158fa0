import type { Db, MongoClient } from "mongodb";
import { hasCode, messageOf, ServerCode } from "../errors.ts";
import type { Hello } from "../state/cluster.ts";
import { connectToMembers, loginOf } from "../state/members.ts";

/** How often one member has used an index, or why that is not known. A member counts from its last restart. */
export type IndexUsage = { member: string } & ({ operations: number; since: Date } | { unknown: string });

/** Asks each member, since each counts only the reads that it served itself. A `mongos` answers for each shard. */
export async function usageOf(db: Db, server: Hello, collection: string, name: string): Promise<IndexUsage[]> {
  async function ask(client: MongoClient, member: string | undefined): Promise<IndexUsage[]> {
    try {
      const source = client.db(db.databaseName).collection(collection);
      const found = await source.aggregate([{ $indexStats: {} }, { $match: { name } }]).toArray();
      return found.map(({ host, accesses }) => ({
        member: member ?? host,
        operations: accesses.ops,
        since: accesses.since,
      }));
    } catch (error) {
      const isDenied = hasCode(error, ServerCode.unauthorized);
      const unknown = isDenied ? "the user lacks the indexStats privilege, which clusterMonitor has" : messageOf(error);
      return [{ member: member ?? "the server", unknown }];
    }
  }

  const members = connectToMembers(db.client, server, loginOf(db.client));
  if (members.size === 0) return ask(db.client, server.me);
  const answers = [...members].map(([member, client]) => ask(client, member).finally(() => client.close()));
  return (await Promise.all(answers)).flat();
}
