// `harness-engine dev`, as a new user meets it.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { useFolder } from "./cli/support.ts";
import { startModelServer } from "./support/model-server.ts";

const [bare, withModel, misconfigured] = [useFolder(), useFolder(), useFolder()];

async function startDev(folder, env = {}) {
  const { child, output, ended } = await folder.serve(["dev"], { env: { PORT: "0", ...env } });
  async function paste() {
    const line = await vi.waitUntil(() => /^(curl .*)\n/m.exec(output.stdout)?.[1]);
    const { stdout } = await promisify(execFile)("sh", ["-c", line], { env: { PATH: process.env.PATH } });
    expect(stdout).toMatch(/event: done\ndata: {}\n\n$/);
    return [...stdout.matchAll(/event: content\ndata: (.*)/g)].map(([, data]) => JSON.parse(data).text).join("");
  }
  return { printed: output.stdout, paste, kill: () => child.kill("SIGKILL") && ended };
}

test("with nothing set, the printed line streams an answer from a model that says it is scripted", async () => {
  const dev = await startDev(bare);
  expect(dev.printed).toContain("built-in scripted model");
  expect(await dev.paste()).toMatch(/scripted/i);
});

test("with only a base URL it uses that model, and after kill -9 the next turn has the history", async () => {
  const model = await startModelServer();
  onTestFinished(() => model.close());
  model.script({ chunks: ["First ", "answer."] }, { chunks: ["Second."] });
  const env = {
    OPENAI_BASE_URL: `${model.url}/v1`,
    OPENAI_MODEL_NAME: "local",
    HARNESS_ENGINE_INTERNAL_TOKEN: "it's-a-token-of-my-own",
  };
  const first = await startDev(withModel, env);
  expect(await first.paste()).toBe("First answer.");
  await first.kill();
  expect(await (await startDev(withModel, env)).paste()).toBe("Second.");
  expect(model.requests[1].messages.map(({ text }) => text)).toEqual(["Hello", "First answer.", "Hello"]);
});

test.each([
  ["dev", { PORT: "eighty" }, "PORT"],
  ["serve", { HARNESS_ENGINE_INTERNAL_TOKEN: "a-token-of-good-length" }, "MONGODB_URI"],
])("%s with %j stops and names the setting", async (command, env, named) => {
  const failure = await misconfigured.run([command], { env });
  expect(failure).toMatchObject({ code: expect.toSatisfy((code) => code > 0), stderr: expect.stringContaining(named) });
});
