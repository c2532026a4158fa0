import type { Client, ConnectionView, ConnectOutcome } from "../../client/index.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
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

type Options = OptionsOf<typeof OPTIONS>;

function rowOf({ server_id, host, status, scopes, agents }: ConnectionView): string[] {
  return [server_id, host, status, scopes.join(" ") || "-", agents.map(({ id }) => id).join(", ") || "-"];
}

async function list({ connections }: Client, { json }: Options): Promise<void> {
  const found = await gather(connections.list);
  if (json) printJson(found);
  else printTable(["SERVER", "HOST", "STATUS", "SCOPES", "AGENTS"], found.map(rowOf));
}

function show(outcome: ConnectOutcome, { json }: Options): void {
  const { server_id, authorization_url, turn } = outcome;
  if (json) printJson(outcome);
  else if (authorization_url) {
    remark("Open this address. If the console then asks you to sign in and you cannot, use `connections finish`.");
    print(`${authorization_url}\n`);
  } else {
    print(`connected ${server_id}${turn?.run_id ? `. The turn goes on in ${turn.run_id}` : ""}\n`);
    if (turn?.error) remark(turn.error, "yellow");
  }
}

async function connect({ connections }: Client, options: Options, server_id: string): Promise<void> {
  show(await connections.connect({ server_id }), options);
}

async function allow({ connections }: Client, options: Options, run_id: string): Promise<void> {
  show(await connections.connect({ run_id }), options);
}

async function finish({ connections }: Client, options: Options, address: string): Promise<void> {
  const { state, code, iss, error } = Object.fromEntries(URL.parse(address)?.searchParams ?? []);
  if (!state) throw new UsageError("Give the whole address from the browser, in quotes. It has `state=` in it.");
  show(await connections.finish({ state, code, iss, error }), options);
}

async function revoke({ connections }: Client, { json, agent }: Options, serverId: string): Promise<void> {
  // An unset shell variable must not revoke the connection for every agent.
  if (agent === "") throw new UsageError("--agent takes an agent's id.");
  if (agent) {
    const connection = await connections.disallow(serverId, agent);
    return json ? printJson(connection) : print(`${agent} may no longer use ${serverId}\n`);
  }
  const outcome = await connections.revoke(serverId);
  const rest = outcome.revoked_at_issuer ? "" : ". Its authorization server may still list the grant";
  return json ? printJson(outcome) : print(`revoked ${serverId}${rest}\n`);
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: 0, run: list },
  connect: { operands: 1, run: connect },
  allow: { operands: 1, run: allow },
  finish: { operands: 1, run: finish },
  revoke: { operands: 1, options: ["agent"], run: revoke },
});
