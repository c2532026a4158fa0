import type { Client } from "../../client/index.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine mcp COMMAND [--json]

  import FILE   Create or update the servers in the MCP config of an editor, a desktop app, a plugin or CAIPE
  list          List the MCP servers that you can see
  tools ID      Connect to a server, and list its tools

${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

async function importFile(client: Client, { json }: Options, file: string): Promise<void> {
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

async function list(client: Client, { json }: Options): Promise<void> {
  const servers = await gather(client.mcpServers.list);
  if (json) return printJson(servers);
  const rows = servers.map(({ _id, transport, endpoint, command, args = [] }) => [
    _id,
    transport,
    endpoint ?? [command, ...args].join(" "),
  ]);
  printTable(["ID", "TRANSPORT", "WHERE"], rows);
}

async function listTools(client: Client, { json }: Options, id: string): Promise<void> {
  const { tools, error, output } = await client.mcpServers.probe(id);
  if (!tools) throw new Error([`${id}: ${error}`, output].filter(Boolean).join("\n"));
  if (json) return printJson(tools);
  printTable(
    ["TOOL", "AGENTS CALL IT", "DESCRIPTION"],
    tools.map((tool) => [tool.name, tool.namespaced_name, tool.description ?? ""]),
  );
}

export const run = clientCommand(USAGE, OPTIONS, {
  import: { operands: 1, run: importFile },
  list: { operands: 0, run: list },
  tools: { operands: 1, run: listTools },
});
