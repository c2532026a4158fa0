// The real Claude Code binary. Its processes are found through /proc, and known by the folder that they work in.
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack } from "../support/stack.ts";
import { expectSteerable } from "../support/steering.ts";

describe.runIf(existsSync("/proc/self/cwd"))("its child process", () => {
  let stack;
  let mcp;
  let replica;
  let env;

  beforeAll(async () => {
    stack = await startStack();
    mcp = await startMcpServer([{ name: "hang", run: () => new Promise(() => {}) }]);
    await stack.addServer("tools", mcp.url);
    env = {
      TMPDIR: join(stack.directory, "children"),
      HARNESS_ENGINE_CLAUDE_SDK_WARM_CHILDREN: "2",
      HARNESS_ENGINE_CLAUDE_SDK_PROFILES_JSON: JSON.stringify({ main: { model: "claude-profile", cwd: "/workspace" } }),
    };
    mkdirSync(env.TMPDIR);
    stack.model.reply = { chunks: ["Hello."] };
    replica = await stack.spawn(env);
  });
  afterAll(() => Promise.all([stack.close(), mcp.close()]));

  function children() {
    return readdirSync("/proc").filter((pid) => {
      try {
        return /^\d+$/.test(pid) && readlinkSync(`/proc/${pid}/cwd`).startsWith(env.TMPDIR);
      } catch {
        return false;
      }
    });
  }
  const addAgent = (fields = {}) =>
    stack.addAgent({ harness: { id: "claude_agent_sdk" }, model: { provider: "", id: "" }, ...fields });
  /** The processes that a turn left which were not there before. */
  async function startedBy(request) {
    const before = children();
    expect((await replica.alice.chat({ message: "Hi.", ...request })).text()).toBe("Hello.");
    return children().filter((pid) => !before.includes(pid));
  }

  test("it can be steered", async () => expectSteerable(stack, replica.alice, await addAgent()));

  test("it has a private folder, no key, no tools of its own, and a token that dies with the turn", async () => {
    const [pid] = await startedBy({ ...(await addAgent()), message: `Read @${import.meta.filename}` });
    const request = stack.model.requests.at(-1);
    expect(request.model).toBe("claude-profile");
    expect(request.system).toMatch(/Claude Agent SDK.*You are an example\./s);
    expect(request.messages.map(({ text }) => text)).toEqual([`Read @${import.meta.filename}`]);
    expect(request.tools.filter((name) => /^[A-Z]|^mcp__/.test(name))).toEqual([]);

    expect(statSync(`/proc/${pid}/cwd`).mode & 0o777).toBe(0o700);
    const environ = readFileSync(`/proc/${pid}/environ`, "utf8");
    expect(environ).not.toMatch(/dummy-|test-service-token/);
    const own = Object.fromEntries(environ.split("\0").map((line) => line.split("=")));
    const headers = { "x-api-key": own.ANTHROPIC_API_KEY };
    expect((await fetch(`${own.ANTHROPIC_BASE_URL}/v1/messages`, { method: "POST", headers })).status).toBe(401);
  });

  test("it serves the next turn only if nothing changed, and only so many are kept", async () => {
    const target = await addAgent();
    expect(await startedBy(target)).toHaveLength(1);
    expect(await startedBy(target)).toEqual([]);
    expect(await startedBy({ ...target, context: "Another prompt." })).toHaveLength(1);
    await replica.alice.post("/api/v1/sessions/clear", target);
    const [last] = await startedBy({ ...target, context: "Another prompt." });
    await expect.poll(children).toHaveLength(2);
    await expect.poll(() => readdirSync(env.TMPDIR)).toHaveLength(2);

    process.kill(Number(last), "SIGKILL");
    await expect.poll(() => existsSync(`/proc/${last}`)).toBe(false);
    expect(await startedBy({ ...target, context: "Another prompt." })).toHaveLength(1);
  });

  test("max_turns ends the run, and says so", async () => {
    stack.model.script(...[1, 2].map(() => ({ calls: [{ name: "missing", args: {} }] })));
    const target = await addAgent({ harness: { id: "claude_agent_sdk", options: { max_turns: 2 } } });
    const { runId } = await replica.alice.chat({ ...target, message: "Go." });
    expect(await replica.alice.run(runId)).toMatchObject({ status: "failed", error_code: "run_limit_exceeded" });
  });

  test("idle, or waiting for a model or a tool, it ends with an engine that is killed", async () => {
    stack.model.script({ chunks: ["Half ", "way"], holdAfter: 1 }, { calls: [{ name: "tools_hang", args: {} }] });
    const onModel = await replica.alice.openChat({ ...(await addAgent()), message: "Go." });
    await expect.poll(onModel.text).toBe("Half ");
    await replica.alice.openChat({ ...(await addAgent({ allowed_tools: { tools: true } })), message: "Go." });
    await expect.poll(() => mcp.calls).toHaveLength(1);
    await expect.poll(children).toHaveLength(4);
    await replica.kill();
    await expect.poll(children).toEqual([]);

    // The next engine removes their folders, and its own when it stops.
    replica = await stack.spawn(env);
    await startedBy(await addAgent());
    await replica.kill("SIGTERM");
    expect([children(), readdirSync(env.TMPDIR)]).toEqual([[], []]);
  });
});
