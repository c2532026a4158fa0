import type { Client } from "../../client/index.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine service-accounts COMMAND

  add TEAM/NAME           Make an account that the team manages. It may call the webhooks that name it
  key TEAM/NAME           Print a new API key for it, which is shown only once
      --name TEXT         What the key is for
      --days N            How long it lasts (365)
  list [--json]           Your teams' accounts, with their keys
  revoke TEAM/NAME KEY    Revoke a key, by its name or its last four characters
  delete TEAM/NAME        Delete an account, with its keys

An account that is a member of its team is made in the console. ${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" }, name: { type: "string" }, days: { type: "string" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

function checkHandle(handle: string): void {
  if (!/.\/./.test(handle)) throw new UsageError("Name the account as TEAM/NAME.");
}

async function add(client: Client, _options: Options, handle: string): Promise<void> {
  checkHandle(handle);
  const slash = handle.lastIndexOf("/");
  await client.serviceAccounts.create({ team: handle.slice(0, slash), name: handle.slice(slash + 1) });
  print(`added ${handle}\n`, "green");
}

async function key(client: Client, { name = "Command line", days = "365" }: Options, handle: string): Promise<void> {
  checkHandle(handle);
  if (!/^\d+$/.test(days)) throw new UsageError("--days takes a number.");
  const made = await client.serviceAccounts.createKey(handle, { name, expires_in_days: Number(days) });
  print(`${made.key}\n`);
  remark(`It lasts until ${made.expires_at.slice(0, 10)}.`);
}

async function list(client: Client, { json }: Options): Promise<void> {
  const accounts = await gather(client.serviceAccounts.list);
  if (json) return printJson(accounts);
  printTable(
    ["ACCOUNT", "MEMBER", "KEYS"],
    accounts.map(({ handle, member, keys }) => [
      ...[handle, member ? "yes" : "no"],
      keys.map(({ name, ending, expires_at }) => `${name} (…${ending}, until ${expires_at.slice(0, 10)})`).join(", "),
    ]),
  );
}

async function revoke(client: Client, _options: Options, handle: string, which: string): Promise<void> {
  checkHandle(handle);
  const accounts = await gather((page) => client.serviceAccounts.list({ ...page, search: handle }));
  const keys = accounts.find((account) => account.handle === handle)?.keys ?? [];
  const [only, ...others] = keys.filter(({ name, ending }) => which === name || which === ending);
  if (!only) throw new Error(`${handle} has no key '${which}'.`);
  if (others.length > 0) throw new UsageError(`Several keys are called '${which}'. Give the last four characters.`);
  await client.serviceAccounts.revokeKey(handle, only.id);
  print(`revoked …${only.ending}\n`, "green");
}

async function remove(client: Client, _options: Options, handle: string): Promise<void> {
  checkHandle(handle);
  await client.serviceAccounts.delete(handle);
  print(`deleted ${handle}\n`, "green");
}

export const run = clientCommand(USAGE, OPTIONS, {
  add: { operands: 1, run: add },
  key: { operands: 1, options: ["name", "days"], run: key },
  list: { operands: 0, options: ["json"], run: list },
  revoke: { operands: 2, run: revoke },
  delete: { operands: 1, run: remove },
});
