// Bundles the console into dist/console, unless nothing that it is made from has changed since the last time.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { changedAt } from "./changed-at.mjs";

const root = join(import.meta.dirname, "..");
const output = join(root, "dist/console");
const stamp = join(output, ".built");

/** @type {(folder: string) => string[]} */
const within = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

const inputs = [...within(join(root, "console")), ...within(join(root, "src")), join(root, "package-lock.json")];
const builtAt = changedAt(stamp);

if (inputs.some((path) => changedAt(path) >= builtAt)) {
  // A shell or a test runner may have set another, and React would then be bundled with its slow checks.
  process.env.NODE_ENV = "production";
  const { build } = await import("vite");
  await build({ configFile: join(root, "console/vite.config.ts"), logLevel: "warn" });
  for (const path of within(join(output, "assets"))) {
    const content = readFileSync(path);
    writeFileSync(`${path}.gz`, gzipSync(content, { level: 9 }));
    writeFileSync(`${path}.br`, brotliCompressSync(content));
  }
  writeFileSync(stamp, "");
}
