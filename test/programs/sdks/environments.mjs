// The SDKs at their pinned versions, each set installed into the cache on first use. Undefined for what cannot be had.
import { createHash } from "node:crypto";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cached, succeeds } from "../../support/programs.mjs";

/** The one that a sandbox sees. A version manager's is in a home folder, which it does not. */
const SYSTEM_PYTHON = "/usr/bin/python3";
const UV = "uv==0.14.0";

/** @type {(name: string) => string} */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/**
 * In a folder's name, so that a change to the file makes a new one.
 * @type {(path: string) => string}
 */
const versionOf = (path) => createHash("sha256").update(readFileSync(path)).digest("hex").slice(0, 8);

/**
 * A virtual environment. A sandbox cannot write to it, so its modules are compiled here.
 * @type {(name: string, requirements: string) => string | undefined}
 */
export function findPython(name, requirements) {
  return cached(`${name}-${versionOf(requirements)}`, (folder) => {
    const install = ["install", "--quiet", "--compile-bytecode", "--python", folder, "--requirement", requirements];
    return (
      succeeds(SYSTEM_PYTHON, ["-m", "venv", folder]) &&
      succeeds(join(folder, "bin/pip"), ["install", "--quiet", UV]) &&
      succeeds(join(folder, "bin/uv"), ["pip", ...install])
    );
  });
}

/** @type {() => string | undefined} */
export const findPythonSdks = () => findPython("python-sdks", beside("python/requirements.txt"));

/**
 * A folder with `node_modules`.
 * @type {() => string | undefined}
 */
export function findTypeScriptSdks() {
  return cached(`typescript-sdks-${versionOf(beside("typescript/package-lock.json"))}`, (folder) => {
    for (const name of ["package.json", "package-lock.json"]) cpSync(beside(`typescript/${name}`), join(folder, name));
    return succeeds("npm", ["ci", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]);
  });
}
