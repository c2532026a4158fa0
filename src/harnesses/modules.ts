import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { defineHarness, type Harness } from "./contract.ts";

/** The URL of a file or a package. It runs none of its code. */
export function resolveModule(name: string): string {
  return existsSync(name) ? pathToFileURL(name).href : import.meta.resolve(name);
}

export async function importHarness(url: string): Promise<Harness> {
  return defineHarness((await import(url)).default);
}
