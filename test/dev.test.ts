// `harness-engine dev`, as a new user meets it.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startModelServer } from "./support/model-server.ts";
import { COMMAND } from "./support/stack.ts";

const run = promisify(execFile);

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), "dev-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

async function startDev(cwd, env = {}) {
  const child = spawn(process.execPath, [COMMAND, "dev"], { cwd, env: { PORT: "0", ...env } });
  const exited = once(child, "exit");
  const kill = async () => void (child.kill("SIGKILL") && (await exited));
  onTestFinished(kill);
  let printed = "";
  for (const output of [child.stdout, child.stderr]) output.on("data", (part) => (printed += part));
  await expect.poll(() => printed).toMatch(/^curl .*\n/m);
  async function paste() {
    const { stdout } = await run("sh", ["-c", /^curl .*/m.exec(printed)[0]], { env: { PATH: process.env.PATH } });
    expect(stdout).toMatch(/event: done\ndata: {}\n\n$/);
    return [...stdout.matchAll(/event: content\ndata: (.*)/g)].map(([, data]) => JSON.parse(data).text).join("");
  }
  return { printed, paste, kill };
}

test("with nothing set, the printed line streams an answer from a model that says it is scripted", async () => {
  const dev = await startDev(scratch());
  expect(dev.printed).toContain("built-in scripted model");
  expect(await dev.paste()).toMatch(/scripted/i);
});

test("with only a base URL it uses that model, and after kill -9 the next turn has the history", async () => {
  const model = await startModelServer();
  onTestFinished(() => model.close());
  model.script({ chunks: ["First ", "answer."] }, { chunks: ["Second."] });
  const [cwd, env] = [
    scratch(),
    {
      OPENAI_BASE_URL: `${model.url}/v1`,
      OPENAI_MODEL_NAME: "local",
      HARNESS_ENGINE_INTERNAL_TOKEN: "it's-a-token-of-my-own",
    },
  ];
  const first = await startDev(cwd, env);
  expect(await first.paste()).toBe("First answer.");
  await first.kill();
  expect(await (await startDev(cwd, env)).paste()).toBe("Second.");
  expect(model.requests[1].messages.map(({ text }) => text)).toEqual(["Hello", "First answer.", "Hello"]);
});

test.each([
  ["dev", { PORT: "eighty" }, "PORT"],
  ["serve", { HARNESS_ENGINE_INTERNAL_TOKEN: "a-token-of-good-length" }, "MONGODB_URI"],
])("%s with %j stops and names the setting", async (command, env, named) => {
  const failure = await run(process.execPath, [COMMAND, command], { cwd: scratch(), env }).catch((error) => error);
  expect(failure).toMatchObject({ code: expect.toSatisfy((code) => code > 0), stderr: expect.stringContaining(named) });
});
