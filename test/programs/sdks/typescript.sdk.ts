import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { describeDesk } from "./desk.ts";
import { findTypeScriptSdks } from "./environments.mjs";

const MODULES = realpathSync(join(findTypeScriptSdks(), "node_modules"));
const built = mkdtempSync(join(tmpdir(), "desks-"));

// Beside the pinned SDKs, and not the engine's own. This checks their types too, and the example's.
beforeAll(() => {
  cpSync(new URL("typescript", import.meta.url), built, { recursive: true });
  cpSync("examples/programs/strands/agent.ts", join(built, "example.ts"));
  symlinkSync(MODULES, join(built, "node_modules"));
  execFileSync("npx", ["tsc", "--project", built], { stdio: "inherit" });
});
afterAll(() => rmSync(built, { recursive: true }));

const node = (file) => ({ command: `node ${built}/${file}`, paths: [MODULES, built] });

describeDesk("OpenAI Agents in TypeScript", {
  ...node("on-openai-agents.js"),
  formats: ["openai-responses", "chat-completions"],
  impatient: ["mcp"],
});

describeDesk("Strands in TypeScript", {
  ...node("on-strands.js"),
  formats: ["anthropic-messages", "chat-completions"],
});
