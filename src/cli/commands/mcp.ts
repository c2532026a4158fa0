import { parseArgs } from "node:util";
import type { Client } from "../../client/index.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine mcp COMMAND [--json]

  import FILE   Create or update the servers in the MCP config of an editor, a desktop app, a plugin or CAIPE
  list          List the MCP servers that you can see
  tools ID      Connect to a server, and list its tools

${CONNECTION_HELP}`;

async function importFile(client: Client, file: string, json: boolean | undefined): Promise<void> {
  const [{ readDocuments }, { readServers }, { importServers }] = await Promise.all([
    import("../files/documents.ts"),
    import("../files/server-files.ts"),
    import("../server-import.ts"),
  ]);
  const servers = readServers(readDocuments(file));
  if (servers.length === 0) throw new Error(`There is no server in ${file}.`);
  const imported: object[] = [];
  for await (const { id, outcome } of importServers(client, servers)) {
    imported.push({ id, outcome });
    if (!json) print(`${outcome} ${id}\n`, "green");
  }
  if (json) printJson(imported);
}

async function list(client: Client, json: boolean | undefined): Promise<void> {
  const servers = await gather(client.mcpServers.list);
  if (json) return printJson(servers);
  const rows = servers.map(({ _id, transport, endpoint, command, args = [] }) => [
    _id,
    transport,
    endpoint ?? [command, ...args].join(" "),
  ]);
  printTable(["ID", "TRANSPORT", "WHERE"], rows);
}

async function listTools(client: Client, id: string, json: boolean | undefined): Promise<void> {
  const { tools, error, output } = await client.mcpServers.probe(id);
  if (!tools) throw new Error([`${id}: ${error}`, output].filter(Boolean).join("\n"));
  if (json) return printJson(tools);
  printTable(
    ["TOOL", "AGENTS CALL IT", "DESCRIPTION"],
    tools.map((tool) => [tool.name, tool.namespaced_name, tool.description ?? ""]),
  );
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: { json: { type: "boolean" } }, allowPositionals: true });
  const [name, operand = ""] = positionals;
  if (positionals.length !== (name === "list" ? 1 : 2)) throw new UsageError(USAGE);
  if (name === "list") await list(connect(environment), values.json);
  else if (name === "import") await importFile(connect(environment), operand, values.json);
  else if (name === "tools") await listTools(connect(environment), operand, values.json);
  else throw new UsageError(USAGE);
  return 0;
}
