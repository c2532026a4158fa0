#!/usr/bin/env node
// Usage: node .ci/compare-openapi.mjs FOLDER
// Checks that the built engine's OpenAPI document promises all that each FOLDER/*.openapi.json does.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseEngineSettings } from "../dist/engine-settings.js";
import { startService } from "../dist/service.js";
import { differences } from "./openapi-differences.mjs";

/** The deliberate differences. docs/switch-over.md gives them to users. */
const DECIDED = {
  "streams are described as the event streams that they are":
    /\/stream(\/start|\/resume)? 200: application\/json is missing$/,
  "input has limits":
    /^(POST|GET) \/api\/v1\/(chat|conversations|assistant)\/.*: (maxLength|maxItems) is \d+, was unset$/,
  "a 422 may also be an ordinary refusal, of a request that is well formed":
    / 422 \(further form\)\.detail: (type (string|object) is new|is missing)$/,
  "a run that resumes has no message": /^POST \/api\/v1\/runs body\.message: is no longer required$/,
};

async function ourDocument() {
  const directory = mkdtempSync(join(tmpdir(), "openapi-"));
  const environment = { HOST: "127.0.0.1", PORT: "0", LOG_LEVEL: "silent", HARNESS_ENGINE_DATA_DIR: directory };
  const service = await startService(parseEngineSettings(environment));
  try {
    return await (await fetch(`http://127.0.0.1:${service.port}/openapi.json`)).json();
  } finally {
    await service.stop();
    rmSync(directory, { recursive: true });
  }
}

const folder = process.argv[2];
const names = folder ? readdirSync(folder).filter((name) => name.endsWith(".openapi.json")) : [];
if (names.length === 0) throw new Error("Name a folder that holds *.openapi.json");

const ours = await ourDocument();
const frozen = names.map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
const found = frozen.flatMap((document) => differences(document, ours));
const problems = found.filter((line) => !Object.values(DECIDED).some((pattern) => pattern.test(line)));
for (const [reason, pattern] of Object.entries(DECIDED)) {
  const count = found.filter((line) => pattern.test(line)).length;
  if (count === 0) problems.push(`No longer a difference: ${reason}`);
  else console.log(`Decided (${count}): ${reason}`);
}
for (const problem of problems) console.log(`FAIL ${problem}`);
const operations = frozen.flatMap(({ paths }) => Object.values(paths).flatMap(Object.keys)).length;
console.log(`${operations} operations compared, ${problems.length} problems`);
process.exitCode = problems.length > 0 ? 1 : 0;
