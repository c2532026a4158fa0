import type { Client } from "../../client/index.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine skills COMMAND [--json]

  import FOLDER   Create or update the skill in this folder, or all those under it. Each has a SKILL.md
    --replace     Also update a skill of the same name that you imported from another folder
  list            List the skills that you can see

${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" }, replace: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

async function importFolder(client: Client, { json, replace }: Options, folder: string): Promise<void> {
  const [{ readSkills }, { importSkills }] = await Promise.all([
    import("../files/skill-files.ts"),
    import("../skill-import.ts"),
  ]);
  const skills = readSkills(folder);
  if (skills.length === 0) throw new Error(`There is no SKILL.md in ${folder}, or under it.`);
  const imported: object[] = [];
  for await (const { id, name, outcome } of importSkills(client, skills, replace)) {
    imported.push({ id, name, outcome });
    if (!json) print(`${outcome} ${id} ${name}\n`, outcome === "unchanged" ? "dim" : "green");
  }
  if (json) printJson(imported);
}

async function list(client: Client, { json }: Options): Promise<void> {
  const skills = await gather(client.skills.list);
  if (json) return printJson(skills);
  printTable(
    ["ID", "NAME", "DESCRIPTION"],
    skills.map(({ id, name, description = "" }) => [id, name, description]),
  );
}

export const run = clientCommand(USAGE, OPTIONS, {
  import: { operands: 1, options: ["replace"], run: importFolder },
  list: { operands: 0, run: list },
});
