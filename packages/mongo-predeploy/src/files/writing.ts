// Names a new migration file, and writes it.
import { writeFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { entriesOf, toExtendedJson } from "../documents.ts";

export function idFor(version: number, name: string): string {
  const words = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .match(/[A-Za-z\d]+/g) ?? ["migration"];
  return `${String(version).padStart(4, "0")}_${words.join("_").slice(0, 100)}`;
}

export function write(dir: string, id: string, definition: object, flag = "wx"): string {
  const path = join(dir, `${id}.json`);
  const lines = entriesOf({ ...schemaReference(dir), ...definition }).map(
    ([key, value]) => `  ${JSON.stringify(key)}: ${toExtendedJson(value)}`,
  );
  writeFileSync(path, `{\n${lines.join(",\n")}\n}\n`, { flag });
  return path;
}

/** Only where this package is installed inside the project, since the path has to hold on other machines. */
function schemaReference(dir: string): object {
  const schema = fileURLToPath(new URL("../../migration.schema.json", import.meta.url));
  return schema.startsWith(process.cwd() + sep) ? { $schema: relative(dir, schema).replaceAll(sep, "/") } : {};
}
