import { parseArgs } from "node:util";
import type { Client, ConnectionView, ConnectOutcome } from "../../client/index.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine connections COMMAND [--json]

  list                         List your accounts at MCP servers, and the agents that may use each
  connect SERVER               Print the address at which to connect one
  allow RUN                    Let the agents of a paused run use your account, connecting it first if need be
  finish ADDRESS               Finish a consent with the address that the browser came back to.
                               Needed only if you are not signed in to the console there
  revoke SERVER [--agent ID]   Revoke a connection, or only one agent's use of it

${CONNECTION_HELP}`;

const OPTIONS = { agent: { type: "string" }, json: { type: "boolean" } } as const;

function rowOf({ server_id, host, status, scopes, agents }: ConnectionView): string[] {
  return [server_id, host, status, scopes.join(" ") || "-", agents.map(({ id }) => id).join(", ") || "-"];
}

function finish({ connections }: Client, address: string): Promise<ConnectOutcome> {
  const { state, code, iss, error } = Object.fromEntries(URL.parse(address)?.searchParams ?? []);
  if (!state) throw new UsageError("Give the whole address from the browser, in quotes. It has `state=` in it.");
  return connections.finish({ state, code, iss, error });
}

function show({ server_id, authorization_url, turn }: ConnectOutcome): void {
  if (authorization_url) {
    remark("Open this address. If the console then asks you to sign in and you cannot, use `connections finish`.");
    print(`${authorization_url}\n`);
    return;
  }
  print(`connected ${server_id}${turn?.run_id ? `. The turn goes on in ${turn.run_id}` : ""}\n`);
  if (turn?.error) remark(turn.error, "yellow");
}

async function revoke({ connections }: Client, serverId: string, agentId?: string): Promise<[object, string]> {
  if (agentId) return [await connections.disallow(serverId, agentId), `${agentId} may no longer use ${serverId}`];
  const outcome = await connections.revoke(serverId);
  const rest = outcome.revoked_at_issuer ? "" : ". Its authorization server may still list the grant";
  return [outcome, `revoked ${serverId}${rest}`];
}

const STEPS = new Map<string | undefined, (client: Client, given: string) => Promise<ConnectOutcome>>([
  ["connect", ({ connections }, server_id) => connections.connect({ server_id })],
  ["allow", ({ connections }, run_id) => connections.connect({ run_id })],
  ["finish", finish],
]);

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [name, given, ...rest] = positionals;
  const step = STEPS.get(name);
  const fits = name === "list" ? !given : (step || name === "revoke") && given && rest.length === 0;
  if (!fits || (values.agent !== undefined && (name !== "revoke" || !values.agent))) throw new UsageError(USAGE);
  const client = connect(environment);
  if (!given) {
    const found = await gather(client.connections.list);
    if (values.json) printJson(found);
    else printTable(["SERVER", "HOST", "STATUS", "SCOPES", "AGENTS"], found.map(rowOf));
  } else if (step) (values.json ? printJson : show)(await step(client, given));
  else {
    const [outcome, line] = await revoke(client, given, values.agent);
    if (values.json) printJson(outcome);
    else print(`${line}\n`);
  }
  return 0;
}
