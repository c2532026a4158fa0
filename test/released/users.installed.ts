// What users of the release wrote by following its manual, against today's package as they would install it.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { GUIDES, startReader } from "../shipping/reader.ts";
import { CHECKOUT, openShell, pack, useScratch } from "../shipping/support.ts";
import { buildRelease } from "./build-release.ts";

const release = buildRelease("e101c30");
const scratch = useScratch();
const tarball = pack(CHECKOUT, scratch);
const { otherPages, follow } = await startReader(release, scratch);

/** The manual's commands find the example agents inside the package. Those of the release take their place. */
const USE_RELEASED_EXAMPLES = `rm -r node_modules/harness-engine/examples
cp -r ${release}/examples node_modules/harness-engine`;

// These expectations belong to the release's guides. They are not shared with ../shipping/docs.installed.ts, whose own
// change with today's guides.
test("its guides lead from an empty folder to a restored server", async () => {
  const shell = await openShell(join(scratch, "first"));
  onTestFinished(shell.stop);
  const first = await follow(GUIDES[0], shell);
  expect(first).toContain("The printer is on fire");
  expect(first).toMatch(/Approving mcp-tickets_close .*\ncompleted The tool said: T-1 is closed\./);
  expect(await follow(GUIDES[1], shell)).toContain("updated support");
  expect(JSON.parse(await shell.run("npx harness-engine runs list --json"))).toHaveLength(4);
});

test.each(otherPages)("its %s", async (page) => {
  const shell = await openShell(join(scratch, page));
  onTestFinished(shell.stop);
  await shell.run(`npm init --yes && npm install ${tarball}\n${USE_RELEASED_EXAMPLES}`);
  expect(await follow(page, shell)).toMatch(/You said|^event: run\.completed/m);
});

describe("in a project that has upgraded", () => {
  const project = join(scratch, "upgraded");
  const PROGRAM = join(import.meta.dirname, "client-program.mts");
  const TSC = `${CHECKOUT}/node_modules/.bin/tsc --strict --skipLibCheck --module nodenext --target es2023`;
  const compile = (file) => `${TSC} --ignoreConfig --types node --typeRoots ${CHECKOUT}/node_modules/@types ${file}`;

  beforeAll(async () => {
    const shell = await openShell(project);
    await shell.run(`npm init --yes && npm install ${tarball} ai@6 zod@4 && cp -r ${release}/examples .`);
    // In `old`, the name `harness-engine` stands for the release.
    await shell.run(`mkdir -p old/node_modules && ln -s ${release} old/node_modules/harness-engine`);
  });

  async function serveExamples() {
    const shell = await openShell(project);
    onTestFinished(shell.stop);
    await shell.run("rm -rf .harness-engine");
    await shell.serve("npx harness-engine dev --agents examples/agents");
    return shell;
  }

  test("its example agents do what their comments say", async () => {
    const shell = await serveExamples();
    const example = (agent) => `eval "npx $(grep -o 'harness-engine chat .*' examples/agents/${agent}.yaml)"`;
    expect(await shell.run(example("assistant"))).toContain("current_datetime answered");
    expect(await shell.run(example("editor"))).toMatch(/task answered: .*Draft a welcome note/);
    const asked = await shell.run(`${example("writer")} && exit 1 || test $? = 3`);
    expect(await shell.run(`npx ${/harness-engine chat .*--approve \S+/.exec(asked)[0]}`)).toContain("/plan.md");
  });

  test("its example harness passes the conformance kit", async () => {
    const shell = await openShell(project);
    const modules = "HARNESS_ENGINE_HARNESS_MODULES=examples/harness/vercel-ai.mjs";
    expect(
      await shell.run(`${modules} npx harness-engine conformance vercel_ai --record passes.json; cat passes.json`),
    ).toContain('"vercel_ai"');
  });

  test.each([
    ["its", "old"],
    ["today's", "."],
  ])("a program for its client compiles and runs with %s client", async (_, folder) => {
    const shell = await serveExamples();
    cpSync(PROGRAM, join(project, folder, "program.mts"));
    await shell.run(`export HARNESS_ENGINE_URL=${shell.url}`);
    await shell.run("export HARNESS_ENGINE_API_KEY=$(npx harness-engine users key admin@localhost)");
    await shell.run(compile(`${folder}/program.mts`));
    expect(await shell.run(`node ${folder}/program.mjs`)).toContain("Every call worked.");
  });

  test("today's client exports every name that it did, and each type keeps its fields", async () => {
    const shell = await openShell(project);
    cpSync(join(import.meta.dirname, "client-types.mts"), join(project, "types.mts"));
    // Outside node_modules, or TypeScript would take two packages of one name and version to be the same.
    await shell.run(`ln -s ${release} release && ${compile("--noEmit types.mts")}`);
  });
});
