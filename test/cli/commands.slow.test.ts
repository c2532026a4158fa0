// The built command, against an engine that it reaches as a user would.
import { expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { close, FORM, LOCATE, useTickets } from "../clients/support.ts";
import { start } from "../programs/runs.ts";
import { environmentOf, useFolder } from "./support.ts";

const engine = await useTickets();
const folder = useFolder();

const env = () => environmentOf(engine.replica.alice);
const run = (...args) => folder.run(args, { env: env() });
const agentFile = (id, more = "") =>
  `id: ${id}\nname: ${id}\nsystem_prompt: Help.\nmodel: {provider: openai, id: m}\n${more}`;
const stored = (id) => engine.stack.store.collection("dynamic_agents").get(id);

test("chat in a pipe prints only the answer, and stops at an approval until it is given by id", async () => {
  const { agent_id } = await engine.addAgent();
  engine.script({ chunks: ["Closing."], calls: [close("A")] }, { chunks: ["Closed."] });
  const paused = await folder.run(["chat", agent_id], { env: env(), input: "Close A.\n" });
  expect(paused).toMatchObject({ code: 3, stdout: "Closing.\n" });
  expect(paused.stderr).not.toContain("\x1b");
  const approve = /harness-engine (chat .* --approve .*)/.exec(paused.stderr)[1].split(" ");
  expect((await run(...approve.slice(0, -1), "another")).code).toBe(1);
  expect(engine.closed()).toEqual([]);
  expect(await run(...approve)).toMatchObject({ code: 0, stdout: "Closed.\n" });
  expect(engine.closed()).toEqual(["A"]);
  expect(engine.history()[0]).toBe("user: Close A.");
});

test("chat --output-schema prints only the JSON that fits", async () => {
  const { agent_id } = await engine.addAgent();
  folder.write("cause.yaml", "type: object\nrequired: [cause]\n");
  engine.script({ chunks: ["The disk."] }, { chunks: ['{"cause": "disk"}'] });
  const { code, stdout } = await run("chat", agent_id, "Why?", "--output-schema", "cause.yaml");
  expect([code, JSON.parse(stdout)]).toEqual([0, { cause: "disk" }]);
});

test("chat --reject tells the agent its --reason", async () => {
  const { agent_id } = await engine.addAgent();
  engine.script({ calls: [close("A")] }, { chunks: ["Left open."] });
  const reject = /harness-engine (chat .* --reject .*)/.exec((await run("chat", agent_id, "Close A.")).stderr)[1];
  expect(await run(...reject.split(" "), "--reason", "It is not fixed.")).toMatchObject({ code: 0 });
  expect(engine.history().at(-1)).toContain("Reason: It is not fixed.");
});

test("a call of another app's tool cannot be approved, and chat --reject goes on without it", async () => {
  const target = await engine.addAgent({ client_tools: true });
  engine.script({ calls: [{ name: "locate", args: { who: "me" } }] }, { chunks: ["Unknown."] });
  const { interrupt } = await start(engine.replica.alice, target, "Where?", { client_tools: [LOCATE] });
  const answer = (option) =>
    run("chat", target.agent_id, "--conversation", target.conversation_id, option, interrupt.interrupt_id);
  expect((await answer("--approve")).stderr).toContain("for another app to run");
  expect(await answer("--reject")).toMatchObject({ code: 0, stdout: "Unknown.\n" });
});

test("chat --json prints events, a form is filled by option, and a failure is exit code 1", async () => {
  const { agent_id, conversation_id } = await engine.addAgent();
  engine.script({ calls: [FORM] }, { status: 400 });
  const { stdout } = await run("chat", agent_id, "Ask.", "-c", conversation_id, "--json");
  const { type, data } = JSON.parse(stdout.trim().split("\n").at(-1));
  expect(type).toBe("run.paused");
  const failed = await run("chat", agent_id, "-c", conversation_id, "--fill", data.interrupt_id, '{"team": "red"}');
  expect(failed).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("The run failed") });
  expect(engine.history().at(-1)).toBe('tool: {"team":"red"}');
});

test("a chat is steered, regenerated, edited, searched and forked, and a failed run is carried on", async () => {
  const { agent_id } = await engine.addAgent();
  const held = deferred();
  const find = { name: "tickets_find", args: {} };
  engine.script(
    { chunks: ["Look", "ing."], calls: [find], holdAfter: 1, release: held.promise },
    { chunks: ["Found."] },
  );
  const first = folder.start(["chat", agent_id, "Find the zebra."], { env: env() });
  await expect.poll(() => first.output.stdout).toBe("Look");
  const [, id] = /Conversation (\S+)/.exec(first.output.stderr);
  const steering = folder.start(["chat", agent_id, "-c", id, "--steer", "Quickly."], { env: env() });
  await expect.poll(() => steering.output.stderr).toContain("Added to run-");
  held.resolve();
  expect(await steering.ended).toMatchObject({ code: 0, stdout: "ing.\nFound.\n" });

  engine.script({ status: 400 }, { chunks: ["Again."] }, { chunks: ["Edited."] });
  const failed = await run("chat", agent_id, "-c", id, "--regenerate", "last", "--json");
  expect(failed).toMatchObject({ code: 1, stdout: expect.stringContaining("calls_already_ran") });
  const [runId] = /run-[\da-f]+/.exec(failed.stdout);
  expect(await run("runs", "continue", runId)).toMatchObject({ code: 0, stdout: "Again.\n" });
  expect(await run("chat", agent_id, "-c", id, "--edit", "last", "Never mind.")).toMatchObject({ stdout: "Edited.\n" });

  const [search, timeline] = await Promise.all([
    run("conversations", "search", "quickly"),
    run("runs", "timeline", runId),
  ]);
  expect(timeline.stdout).toMatch(/example-model +\d+ tokens/);
  const [, turn] = /(\d+\.\d+) +Quickly/.exec(search.stdout);
  const fork = (await run("conversations", "fork", id, "--turn", turn)).stdout.trim();
  const { stdout } = await run("conversations", "history", fork);
  expect(stdout).toContain("you> Find the zebra.\nLooking.\n> tickets_find {} (done)\nyou> Quickly.\nFound.\n");
});

test("Ctrl-C cancels a chat's run, and runs are listed, followed and cancelled", async () => {
  const { agent_id } = await engine.addAgent();
  engine.stack.model.reply = { chunks: ["Half", " more"], holdAfter: 1 };
  const chats = [1, 2].map(() => folder.start(["chat", agent_id, "Go."], { env: env() }));
  await expect.poll(() => chats.map(({ output }) => output.stdout)).toEqual(["Half", "Half"]);
  chats[0].child.kill("SIGINT");
  expect((await chats[0].ended).code).toBe(130);

  const running = JSON.parse((await run("runs", "list", "--agent", agent_id, "--status", "running", "--json")).stdout);
  expect(running).toHaveLength(1);
  const following = run("runs", "follow", running[0].run_id);
  expect((await run("runs", "cancel", running[0].run_id)).code).toBe(0);
  expect(await following).toMatchObject({ code: 1, stdout: "Half\n" });
  expect((await chats[1].ended).code).toBe(1);
});

test("agents are applied with their subagents first, compared, and changed to match their files", async () => {
  folder.write(
    "team/a.yaml",
    agentFile("lead", "subagents: [{agent_id: aide, name: Aide, description: Helps.}]\nlimits: {max_tool_calls: 5}"),
  );
  folder.write("team/b.yml", agentFile("aide"));
  expect(await run("agents", "apply", "team")).toMatchObject({ code: 0, stdout: "created aide\ncreated lead\n" });
  await engine.replica.alice.request("PUT", "/api/dynamic-agents?id=lead", { ui: { colour: "red" } });

  folder.write("team/a.yaml", agentFile("lead", "harness: strands"));
  const differs = await run("agents", "diff", "team");
  expect(differs.code).toBe(3);
  expect(differs.stdout).toMatch(/^-limits:$.*^\+harness: strands$/ms);
  expect((await run("agents", "apply", "team")).stdout).toBe("updated lead\nunchanged aide\n");
  const lead = await stored("lead");
  expect(lead).toMatchObject({ harness: { id: "strands" }, subagents: [], ui: { colour: "red" } });
  expect(lead.limits).toBeUndefined();

  folder.write("got.yaml", (await run("agents", "get", "lead", "aide")).stdout);
  expect(await run("agents", "diff", "got.yaml")).toMatchObject({ code: 0, stdout: "" });
});

test("a file with no id does not replace an agent whose other name gives the same id", async () => {
  const apply = (name) => {
    folder.write("named.yaml", `name: ${name}\nsystem_prompt: Help.`);
    return run("agents", "apply", "named.yaml");
  };
  expect((await apply("C++ helper")).stdout).toBe("created agent-c-helper\n");
  expect((await apply("C# helper")).stderr).toContain('belongs to "C++ helper"');
  expect((await stored("agent-c-helper")).name).toBe("C++ helper");
});

test("a file sets an agent's workspace, under either name, and leaves its approval policy", async () => {
  const tools = { approval_policy: "sensitive_only" };
  const { agent_id } = await engine.stack.addAgent({ blueprint: { tools, workspace: { persistence: "run" } } });
  expect((await run("agents", "get", agent_id)).stdout).toMatch(/^workspace:\n {2}persistence: run\n(?! )/m);
  // This engine has no sandbox.
  folder.write("shell.yaml", agentFile(agent_id, "workspace: {persistence: thread}"));
  expect((await run("agents", "apply", "shell.yaml")).stderr).toContain("shell.yaml:5: workspace.persistence");
  folder.write("shell.yaml", agentFile(agent_id, "blueprint: {workspace: {persistence: thread}}"));
  expect((await run("agents", "apply", "shell.yaml")).stderr).toContain("'sandbox.workspace' is unavailable");
  folder.write("shell.yaml", agentFile(agent_id));
  expect((await run("agents", "apply", "shell.yaml")).stdout).toBe(`updated ${agent_id}\n`);
  expect(await stored(agent_id)).toMatchObject({ blueprint: { tools }, workspace: { persistence: "none" } });
});

test("a mistake that only the engine sees has its line, and changes nothing", async () => {
  const { agent_id } = await engine.stack.addAgent({ visibility: "private", limits: { max_tool_calls: 5 } });
  const good = `${agentFile("first")}---\n${agentFile(agent_id)}---\n`;
  folder.write("bad.yaml", good + agentFile("third", "harness: nonsense"));
  expect(await run("agents", "apply", "bad.yaml")).toMatchObject({
    code: 1,
    stderr: "bad.yaml:15: harness.id: Unknown harness\n",
  });
  expect((await stored(agent_id)).version).toBeUndefined();

  // Only the save itself refuses this one.
  folder.write("bad.yaml", good + agentFile("third", "visibility: global"));
  expect(await run("agents", "apply", "bad.yaml")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^bad.yaml:11: Only/),
  });
  expect(await stored("first")).toBeUndefined();
  expect(await stored(agent_id)).toMatchObject({ name: "Example", limits: { max_tool_calls: 5 } });
});

test("an import that the engine refuses in part changes no server", async () => {
  const servers = engine.stack.store.collection("mcp_servers");
  const at = (path) => ({ url: `https://tools.example.com/${path}` });
  const importing = (mcpServers) => run("mcp", "import", folder.write("mcp.json", JSON.stringify({ mcpServers })));
  expect((await importing({ old: at("before") })).stdout).toBe("created mcp-old\n");
  await engine.stack.addServer("mcp-taken", at("bob").url, { owner_subject: "user-bob", visibility: "private" });

  const good = { old: at("after"), fresh: at("fresh") };
  const refused = await importing({ ...good, local: { command: "true" }, taken: at("alice") });
  expect(refused).toMatchObject({ code: 1, stdout: "" });
  expect(refused.stderr).toMatch(/mcpServers\.local: Only an admin.*\n.*mcpServers\.taken: .*already exists/);
  expect(await servers.get("mcp-old")).toMatchObject({ endpoint: at("before").url, version: 1 });
  expect(await servers.get("mcp-fresh")).toBeUndefined();
  expect((await importing(good)).stdout).toBe("updated mcp-old\ncreated mcp-fresh\n");
});

test("a seed's agents follow its servers to their imported ids, approval rules included", async () => {
  const seed = folder.write(
    "app-config.yaml",
    `mcp_servers:
  - { id: deploys, name: Deploys, transport: http, endpoint: "https://tools.example.com/mcp" }
agents:
  - id: deployer
    name: Deployer
    system_prompt: Deploy.
    model_id: m
    model_provider: openai
    allowed_tools: { deploys: [] }
    interrupt_on: { deploys: { ship: true } }
`,
  );
  expect((await run("mcp", "import", seed)).stdout).toBe("created mcp-deploys\n");
  const { stdout, stderr } = await run("agents", "apply", seed);
  expect(stdout).toBe("created deployer\n");
  expect(stderr).toContain("app-config.yaml:9: agents.0.allowed_tools.deploys: Saved as mcp-deploys");
  expect(await stored("deployer")).toMatchObject({
    model: { id: "m", provider: "openai" },
    allowed_tools: { "mcp-deploys": [] },
    interrupt_on: { "mcp-deploys": { ship: true } },
  });
});

test("saving a prompt that would lose text warns, in the command line and in the API's answer", async () => {
  const system_prompt = `Write $\{{ secrets.DEPLOY_KEY }} in workflows.`;
  const file = folder.write("lossy.yaml", agentFile("lossy").replace("Help.", system_prompt));
  const { code, stderr } = await run("agents", "apply", file);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/lossy.yaml:3: system_prompt: .*`secrets`.*\{% raw %\}/)]);
  const { body } = await engine.replica.alice.request("PUT", "/api/dynamic-agents?id=lossy", { description: "New." });
  expect(body.data.warnings).toMatchObject([{ code: "prompt_text_lost", field_path: "system_prompt" }]);
});

test("doctor tells what is wrong and how to fix it, without the key", async () => {
  const key = "a-dummy-key-of-good-length";
  engine.script({ status: 401, error: `Wrong key ${key}` });
  const settings = {
    OPENAI_BASE_URL: `${engine.stack.model.url}/v1`,
    OPENAI_API_KEY: key,
    LOG_LEVLE: "warn",
    HARNESS_ENGINE_ENABLED_HARNESSES: "deepagents",
  };
  const { code, stdout } = await folder.run(["doctor", "--json"], { env: settings });
  expect(code).toBe(1);
  expect(stdout).not.toContain(key);
  expect(JSON.parse(stdout).filter(({ status }) => status !== "ok")).toMatchObject([
    { area: "settings", fix: "Did you mean LOG_LEVEL?" },
    { area: "model", status: "fail", fix: expect.stringContaining("refused the key") },
  ]);
});

test.each([
  [["chat", "--help"], 0, /^Usage: harness-engine chat/],
  [["chat"], 2, /Name an agent/],
  [["runs", "list", "--nonsense"], 2, /Unknown option/],
  [["agents", "list"], 1, /No engine is running here/],
])("%j exits with %i", async (args, code, message) => {
  const ended = await folder.run(args);
  expect(ended.code).toBe(code);
  expect(code ? ended.stderr : ended.stdout).toMatch(message);
});
