// Real MongoDB servers for tests: `describeMongo` around the suite, `startMongo` in its `beforeAll`.
import { describe, test } from "vitest";
import { findMongod } from "./mongod-servers.mjs";

export { startMongo } from "./mongod-servers.mjs";

const available = findMongod() !== undefined;
const missing = "no mongod: set MONGOD, put it on PATH, or install micromamba so that it can be fetched";

/** `describe` for a suite that needs MongoDB. Without a server it is skipped by name, and fails under `CI=true`. */
export function describeMongo(name: string, suite: () => void): void {
  if (available) {
    describe(name, suite);
    return;
  }
  test(name, ({ skip }) => {
    if (process.env.CI === "true") throw new Error(missing);
    process.stderr.write(`Skipped "${name}": ${missing}\n`);
    skip(missing);
  });
}
