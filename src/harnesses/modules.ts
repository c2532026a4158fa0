import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { defineHarness, type Harness } from "./contract.ts";

/** The URL of a file or a package. It runs none of its code. */
export function resolveModule(name: string): string {
  // A relative path is the operator's even if no file is there, and must not be looked for among the engine's own.
  return name.startsWith(".") || existsSync(name) ? pathToFileURL(name).href : import.meta.resolve(name);
}

export async function importHarness(url: string): Promise<Harness> {
  return defineHarness((await import(url)).default);
}
