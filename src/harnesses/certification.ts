// A harness is certified by a recorded pass of the conformance kit, for exactly what is installed now.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { z } from "zod";
import { digest } from "../common/hash.ts";
import { packagePath } from "../common/package-path.ts";
import { CAPABILITY_KEYS, effectiveCapabilities } from "./capabilities.ts";
import type { HarnessOutline } from "./contract.ts";

export const SHIPPED_PASSES = packagePath("certifications.json");

const passSchema = z.object({
  harness: z.string(),
  adapter_version: z.string(),
  packages: z.record(z.string(), z.string().nullable()),
  /** A digest of the above and of what the harness declared. */
  evidence_id: z.string(),
});
export type Pass = z.output<typeof passSchema>;

export function readPasses(path: string): Pass[] {
  return z.array(passSchema).parse(JSON.parse(readFileSync(path, "utf8")));
}

/** Reads the manifest where Node would find it, since a package need not export it. */
function installedVersion(name: string, importer: string): string | null {
  const manifests = createRequire(importer)
    .resolve.paths(name)
    ?.map((folder) => join(folder, name, "package.json"));
  const manifest = manifests?.find((path) => existsSync(path));
  return manifest ? JSON.parse(readFileSync(manifest, "utf8")).version : null;
}

/** What a pass of `harness` would record. A package that `importer` could not import has no version. */
export function passOf(harness: HarnessOutline, importer: string): Pass {
  const packages = Object.fromEntries(harness.packages.map((name) => [name, installedVersion(name, importer)]));
  const capabilities = effectiveCapabilities(harness.capabilities);
  const levels = CAPABILITY_KEYS.map((key) => [key, capabilities[key].level]);
  const evidence = digest([harness.id, harness.version, packages, levels]);
  return { harness: harness.id, adapter_version: harness.version, packages, evidence_id: `sha256:${evidence}` };
}
