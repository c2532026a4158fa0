import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { isUnavailable } from "../../client/errors.ts";
import type { AuditPage, AuditQuery, AuditRow, Client } from "../../client/index.ts";
import { Patience } from "../../client/retry.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine audit [OPTIONS]

As an admin, shows who did what, newest first.

  --action ACTION   Such as approval.reject, or approval for all of that kind
  --actor USER      An email address or a subject
  --owner SUBJECT   Whose conversation, agent, secret or account it was done to
  --agent ID, --conversation ID, --run ID, --target ID
  --from DATE, --to DATE   Days in UTC, or times
  --after N, --before N    Go on from a row's number. With --after, the oldest come first
  --limit N         By default 50
  --json
  --csv             Export every row that matches
  --follow          Print rows as they come, one JSON object a line. --after 0 begins with the oldest

${CONNECTION_HELP}`;

const FOLLOW_MILLISECONDS = 2000;
const TEXT = { type: "string" } as const;
const FLAG = { type: "boolean" } as const;
const OPTIONS = {
  ...{ action: TEXT, actor: TEXT, owner: TEXT, agent: TEXT, conversation: TEXT, run: TEXT, target: TEXT },
  ...{ from: TEXT, to: TEXT, after: TEXT, before: TEXT, limit: TEXT },
  ...{ json: FLAG, csv: FLAG, follow: FLAG },
};

async function write(piece: string | Uint8Array): Promise<void> {
  if (!process.stdout.write(piece)) await once(process.stdout, "drain");
}

/** A follower that ended with each deploy would be started again from the newest row, and miss those in between. */
async function pageWhenBack({ audit }: Client, query: AuditQuery): Promise<AuditPage> {
  const read = (): Promise<AuditPage> => audit.list(query);
  try {
    return await read();
  } catch (error) {
    if (!isUnavailable(error)) throw error;
    remark(`${error.message}. Trying again from --after ${query.after}.`, "yellow");
    const patience = new Patience(Infinity);
    await patience.wait(error);
    return patience.retry(read);
  }
}

async function follow(client: Client, query: AuditQuery): Promise<never> {
  for (let after = query.after ?? (await client.audit.list({ limit: 1 })).items[0]?.sequence ?? 0; ; ) {
    const { items, cursor, has_more } = await pageWhenBack(client, { ...query, after });
    for (const row of items) await write(`${JSON.stringify(row)}\n`);
    after = cursor;
    if (!has_more) await sleep(FOLLOW_MILLISECONDS);
  }
}

function cellsOf({ sequence, at, actor, actor_email, via, action, target, target_name, ...row }: AuditRow): string[] {
  const what = row.unconfirmed ? `${action} (unconfirmed)` : action;
  return [String(sequence), at, actor_email ?? actor ?? via ?? "", what, target_name ?? target ?? "", row.reason ?? ""];
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values } = parseArgs({ args, options: OPTIONS });
  const { json, csv, follow: follows, agent, conversation, run: run_id, ...rest } = values;
  if (csv && (json || follows)) throw new UsageError("--csv goes with neither --json nor --follow.");
  // The server checks the values.
  const query = { ...rest, agent_id: agent, conversation_id: conversation, run_id } as AuditQuery;
  const client = connect(environment);
  if (follows) return follow(client, query);
  if (csv) {
    for await (const piece of (await client.audit.csv(query)).body ?? []) await write(piece);
    return 0;
  }
  const page = await client.audit.list(query);
  if (json) printJson(page);
  else printTable(["NUMBER", "TIME", "WHO", "ACTION", "TARGET", "REASON"], page.items.map(cellsOf));
  if (page.has_more && !json) remark(`For more, add --${rest.after ? "after" : "before"} ${page.cursor}.`, "dim");
  return 0;
}
