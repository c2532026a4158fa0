// The blank migration of each kind, for the `new` command.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../errors.ts";
import type { Definition } from "./definition.ts";
import { readFolder } from "./folder.ts";
import { idFor, write } from "./writing.ts";

const blankIndex = { collection: "", name: "", key: {}, options: {} };
const blanks: Record<Definition["kind"], object> = {
  createIndex: blankIndex,
  dropIndex: blankIndex,
  modifyIndex: { collection: "", name: "", options: {} },
  collection: { collection: "", options: {} },
  backfill: { collection: "", filter: {}, update: { $set: {} }, irreversible: "" },
  unsetFields: { collection: "", fields: [] },
  compensate: { collection: "", filter: {}, update: { $unset: {} } },
  script: {},
};

const blankScript = `/** @param {import("mongo-predeploy").ScriptContext} context */
export async function up({ walk }) {
  await walk({ collection: "", filter: {}, update: (document) => ({ $set: {} }) });
}
`;

/** Starts the next migration, and returns the paths of the files that it wrote. */
export function newMigration(dir: string, name: string, kind = "createIndex"): string[] {
  if (!Object.hasOwn(blanks, kind)) throw new Refusal(`"${kind}" is not one of ${Object.keys(blanks).join(", ")}.`);
  mkdirSync(dir, { recursive: true });
  const id = idFor(readFolder(dir).length + 1, name);
  if (kind !== "script") return [write(dir, id, { kind, description: "", ...blanks[kind as Definition["kind"]] })];
  const module = `${id}.mjs`;
  writeFileSync(join(dir, module), blankScript, { flag: "wx" });
  return [write(dir, id, { kind, description: "", module }), join(dir, module)];
}
