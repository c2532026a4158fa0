// What an operator is told of the three programs, before and after installing them.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readPasses, SHIPPED_PASSES } from "../../src/harnesses/certification.ts";
import { DESCRIPTORS } from "../../src/harnesses/coding-harnesses.ts";
import { useFolder } from "../cli/support.ts";
import { startCodingStack } from "./support.ts";

const ROOT = join(import.meta.dirname, "../..");
const PACKAGES = DESCRIPTORS.map((each) => each.package.join("@"));
const folder = useFolder();

test("the catalog has each one's providers, what it does itself, and the pass of its version", async () => {
  const stack = await startCodingStack();
  onTestFinished(() => stack.close());
  const { harnesses } = (await (await stack.start()).anonymous.get("/api/v1/harnesses")).body.data;
  const providers = { claude_code: ["anthropic-claude"], codex: ["openai", "azure-openai"], opencode: null };
  for (const { id, package: pinned } of DESCRIPTORS) {
    const entry = harnesses.find((each) => each.id === id);
    const { packages } = readPasses(SHIPPED_PASSES).find(({ harness }) => harness === id);
    expect(Object.entries(packages)).toContainEqual(pinned);
    // Codex's adapter takes the newest patch release of Codex, which may be newer than the pass.
    const isNewer = entry.sdk_versions["@openai/codex"] !== packages["@openai/codex"];
    expect(entry).toMatchObject({
      availability: "available",
      certification: isNewer ? "experimental" : "certified",
      model_providers: providers[id],
    });
    const native = Object.keys(entry.capabilities).filter((key) => entry.capabilities[key].level === "native");
    expect(native).toEqual(["session.multi_turn", "tool.builtin", "skills", "subagents", "multi_agent.delegation"]);
  }
});

test("`doctor` gives the command for each that is missing, and finds those that are installed", async () => {
  async function doctor(prefix) {
    const env = {
      PATH: process.env.PATH,
      HARNESS_ENGINE_SANDBOX: "process",
      HARNESS_ENGINE_CODING_PREFIX: prefix,
      HARNESS_ENGINE_ENABLED_HARNESSES: ["native", ...DESCRIPTORS.map(({ id }) => id)].join(),
    };
    const checks = JSON.parse((await folder.run(["doctor", "--json"], { env })).stdout);
    return DESCRIPTORS.map(({ id }) => checks.find(({ message }) => message.startsWith(id)));
  }
  expect(await doctor(folder.cwd)).toMatchObject(
    PACKAGES.map((name) => ({
      status: "warn",
      fix: expect.stringContaining(`npm install --global --prefix ${folder.cwd} ${name}`),
    })),
  );
  expect(await doctor(process.env.CODING_PREFIX)).toMatchObject(
    PACKAGES.map(() => ({ status: "ok", message: expect.stringContaining("is available") })),
  );
});

test.skipIf(["/usr/local/bin/rg", "/usr/bin/rg"].some(existsSync))(
  "OpenCode is unhealthy without ripgrep",
  async () => {
    const prefix = mkdtempSync(join(folder.cwd, "prefix-"));
    mkdirSync(join(prefix, "bin"));
    symlinkSync(join(process.env.CODING_PREFIX, "lib"), join(prefix, "lib"));
    const stack = await startCodingStack({ HARNESS_ENGINE_CODING_PREFIX: prefix });
    onTestFinished(() => stack.close());
    const { harnesses } = (await (await stack.start()).anonymous.get("/api/v1/harnesses")).body.data;
    const entry = harnesses.find(({ id }) => id === "opencode");
    expect(entry).toMatchObject({ availability: "unhealthy", operator_action: expect.stringContaining("ripgrep") });
  },
);

test("the image's `coding` target names the packages that are tested", () => {
  const dockerfile = readFileSync(join(ROOT, "deploy/Dockerfile"), "utf8").replaceAll("\\\n", "");
  const [, command] = /AS coding\n.*?RUN npm install --global [^$]*\$\((.+?')\)/s.exec(dockerfile);
  const env = { PATH: join(process.env.CODING_PREFIX, "bin") };
  expect(execFileSync("/bin/sh", ["-c", command], { cwd: ROOT, env, encoding: "utf8" })).toBe(
    `${PACKAGES.join(" ")}\n`,
  );
});
