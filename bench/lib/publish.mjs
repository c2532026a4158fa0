// Puts a benchmark's results where a page has a pair of markers for them.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";

export const DOCS = join(import.meta.dirname, "../../docs");
export const MACHINE = `Node.js ${process.versions.node} on ${availableParallelism()} cores of ${cpus()[0].model.trim()}`;

/** @type {(value: number | string | undefined) => string} Three digits are more than any figure here is good for. */
export function shown(value) {
  return typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: 3 }) : (value ?? "");
}

/** @type {(rows: (number | string | undefined)[][]) => string} The first row is the heading. */
export function table([heading, ...rows]) {
  const line = (cells) => `| ${cells.map(shown).join(" | ")} |`;
  return [heading, heading.map((_, column) => (column === 0 ? "---" : "--:")), ...rows].map(line).join("\n");
}

/** @type {(name: string, markdown: string, page?: string) => void} `page` is a path from `docs`. */
export function publish(name, markdown, page = "performance.md") {
  const path = join(DOCS, page);
  const section = new RegExp(`(?<=<!-- ${name} -->\n).*(?=<!-- end ${name} -->)`, "s");
  const text = readFileSync(path, "utf8");
  if (!section.test(text)) throw new Error(`${path} has no place for ${name}`);
  writeFileSync(
    path,
    text.replace(section, () => `${markdown}\n`),
  );
  execFileSync("npx", ["biome", "format", "--write", path], { cwd: join(DOCS, "..") });
}
