// Every relative link in the manual leads to a file, and to a heading if it names one.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "..");
const IS_NOT_WRITTEN = /^(\.|node_modules$|dist$)/;

function pagesIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (IS_NOT_WRITTEN.test(entry.name)) return [];
    return entry.isDirectory() ? pagesIn(path) : path.endsWith(".md") ? [path] : [];
  });
}

const proseOf = (page) => readFileSync(join(ROOT, page), "utf8").replaceAll(/^ *```.*?^ *```$/gms, "");

/** As GitHub makes them. */
function anchorsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(ROOT, target)) && (!anchor || (target.endsWith(".md") && anchorsOf(target).includes(anchor)));
}

test("every relative link resolves", () => {
  const links = pagesIn(".").flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => [page, link]),
  );
  expect(links).toContainEqual(["README.md", "docs/concepts.md"]);
  expect(links.filter(([page, link]) => !resolves(page, link)).map((broken) => broken.join(": "))).toEqual([]);
});
