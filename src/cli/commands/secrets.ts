import type { Client, SecretView } from "../../client/index.ts";
import { secretNameSchema } from "../../domain/secrets.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { readSecretValue } from "../secret-input.ts";
import { clientCommand, ONE_OR_MORE, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine secrets COMMAND [--json]

  set NAME      Store a value from standard input. Agents and MCP servers use it as \${secret:NAME}
      --team SLUG   It is that team's, and not your own
      --host HOST   It may be sent only there. Repeat it for several
      --any-host    Lift the hosts that it was limited to
  list          List your secrets and your teams', with what uses each
  delete NAME   Delete one, and name what used it
      --team SLUG, --user SUBJECT   Whose it is, if not your own. Only admins can name a user
  rotate        As an admin, encrypt all secrets with the first of HARNESS_ENGINE_SECRET_KEYS
      --discard-unreadable   Delete those whose key is lost

${CONNECTION_HELP}`;

const OPTIONS = {
  json: { type: "boolean" },
  team: { type: "string" },
  user: { type: "string" },
  host: { type: "string", multiple: true },
  "any-host": { type: "boolean" },
  "discard-unreadable": { type: "boolean" },
} as const;

type Options = OptionsOf<typeof OPTIONS>;

const ownerOf = ({ team, user }: SecretView): string => (team ? `team ${team}` : user ? `user ${user}` : "you");

function usersOf({ used_by, used_by_hidden: hidden }: SecretView): string {
  const named = used_by.map(({ type, id }) => `${type === "mcp_server" ? "MCP server" : type} ${id}`);
  return [...named, ...(hidden > 0 ? [`${hidden} that you may not see`] : [])].join(", ");
}

function checkName(name: string): void {
  const fault = secretNameSchema.safeParse(name).error?.issues[0];
  if (fault) throw new UsageError(`${fault.message}.${name.includes("/") ? " Name a team with --team." : ""}`);
}

async function set(client: Client, options: Options, name: string, ...surplus: string[]): Promise<void> {
  if (surplus.length > 0 || name.includes("=")) {
    throw new UsageError("Give the value on standard input. An argument stays in your shell's history.");
  }
  checkName(name);
  const { json, team, host, "any-host": anyHost } = options;
  if (host && anyHost) throw new UsageError("Give --host or --any-host, not both.");
  const secret = await client.secrets.set(name, {
    value: await readSecretValue(name),
    team,
    hosts: anyHost ? [] : host,
  });
  if (json) return printJson(secret);
  const limit = secret.hosts.length > 0 ? `, only for ${secret.hosts.join(", ")}` : "";
  print(`set ${name}, owned by ${ownerOf(secret)}${limit}\n`, "green");
  remark(usersOf(secret) ? `Used by ${usersOf(secret)}.` : `Nothing uses it yet. Refer to it as \${secret:${name}}.`);
}

async function list(client: Client, { json }: Options): Promise<void> {
  const secrets = await gather(client.secrets.list);
  if (json) return printJson(secrets);
  printTable(
    ["NAME", "OWNER", "HOSTS", "UPDATED", "USED BY"],
    secrets.map((one) => [one.name, ownerOf(one), one.hosts.join(", ") || "any", one.updated_at, usersOf(one)]),
  );
}

async function remove(client: Client, { json, team, user }: Options, name: string): Promise<void> {
  checkName(name);
  const secret = await client.secrets.delete(name, { team, user });
  if (json) return printJson(secret);
  print(`deleted ${name}\n`, "green");
  if (usersOf(secret)) remark(`Requests that need it are no longer sent, by ${usersOf(secret)}.`, "yellow");
}

async function rotate(client: Client, { json, "discard-unreadable": discard_unreadable }: Options): Promise<number> {
  const rotation = await client.secrets.rotate({ discard_unreadable });
  const { rotated, unreadable, key_id } = rotation;
  if (json) printJson(rotation);
  else print(`rotated ${rotated} to key ${key_id}\n`, "green");
  if (unreadable === 0) return 0;
  const advice = "Add that key to HARNESS_ENGINE_SECRET_KEYS and run this again, or pass --discard-unreadable.";
  remark(
    discard_unreadable ? `Deleted ${unreadable} whose key is lost.` : `${unreadable} need a missing key. ${advice}`,
  );
  return discard_unreadable ? 0 : 1;
}

export const run = clientCommand(USAGE, OPTIONS, {
  // `set` has its own answer for a value that is given as an operand.
  set: { operands: ONE_OR_MORE, options: ["team", "host", "any-host"], run: set },
  list: { operands: 0, run: list },
  delete: { operands: 1, options: ["team", "user"], run: remove },
  rotate: { operands: 0, options: ["discard-unreadable"], run: rotate },
});
