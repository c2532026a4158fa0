import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { parseEngineSettings } from "../../src/engine-settings.ts";
import { CAPABILITY_KEYS, CAPABILITY_MEANINGS } from "../../src/harnesses/capabilities.ts";
import { readPasses, SHIPPED_PASSES } from "../../src/harnesses/certification.ts";
import { defineHarness } from "../../src/index.ts";
import { startService } from "../../src/service.ts";
import { startStack } from "../support/stack.ts";
import { HARNESS_ARN, RUNTIME_ARN } from "./agentcore-stand-in.ts";

const bare = (id) => ({ id, displayName: id, description: "", version: "1" });
const drive = async (turn) => void (await turn.callModel({ system: turn.system }));
const catalogOf = async ({ anonymous }) => (await anonymous.get("/api/v1/harnesses")).body.data;
const entryOf = async (replica, id) => (await catalogOf(replica)).harnesses.find((entry) => entry.id === id);

async function ownStack(env = {}) {
  const stack = await startStack(env);
  onTestFinished(() => stack.close());
  return stack;
}

describe("with an operator's settings", () => {
  let stack;
  let replica;
  let isSick = true;

  beforeAll(async () => {
    stack = await startStack();
    const write = (name, text) => {
      writeFileSync(join(stack.directory, name), text);
      return join(stack.directory, name);
    };
    const module = (fields) =>
      `export default { ...${JSON.stringify(fields)}, drive: (turn) => turn.callModel({ system: turn.system }) };`;
    const modules = [
      write("broken.mjs", 'throw new Error("Broken.");'),
      write("own.mjs", module(bare("own"))),
      write("usurper.mjs", module(bare("deepagents"))),
      write("needy.mjs", module({ ...bare("needy"), packages: ["no-such-sdk"] })),
      write("future.mjs", module({ ...bare("future"), contractVersions: [2] })),
    ];
    replica = await stack.start({
      HARNESS_ENGINE_HARNESS_MODULES: modules.join(", "),
      HARNESS_ENGINE_ADMIN_GROUPS: "admins",
      HARNESS_ENGINE_DISABLED_HARNESSES: "strands",
      HARNESS_ENGINE_HARNESS_LIMITS: '{"own": 1}',
    });
    const fail = () => Promise.reject(new Error("Secret detail."));
    replica.engine.harnesses.add(defineHarness({ ...bare("sick"), drive, health: async () => isSick && fail() }));
    replica.engine.harnesses.add(defineHarness({ ...bare("unloadable"), drive, load: fail }));
  });
  afterAll(() => stack.close());

  const start = async (id) =>
    replica.alice.post("/api/v1/runs", { ...(await stack.addAgent({ harness: { id } })), message: "Go." });
  const healthOf = async (id) => (await replica.gateway("operator").get(`/api/v1/harnesses/${id}/health`)).body.data;

  test.each([
    ["strands", "disabled", "harness_disabled"],
    ["needy", "dependency_missing", "harness_unavailable"],
    ["agentcore", "misconfigured", "harness_unavailable"],
    ["sick", "unhealthy", "harness_unavailable"],
    ["unloadable", "unhealthy", "harness_unavailable"],
    ["future", "misconfigured", "harness_contract_incompatible"],
    ["absent", undefined, "harness_unknown"],
  ])("%s is %s, refuses with %s, and never falls back", async (id, availability, code) => {
    const { status, body } = await start(id);
    expect([status, body.code]).toEqual([503, code]);
    const entry = await entryOf(replica, id);
    expect(entry?.availability).toBe(availability);
    expect(JSON.stringify([body, entry, await healthOf(id)])).not.toContain("Secret");
    expect(stack.model.requests).toEqual([]);
    expect((await replica.anonymous.get("/readyz")).status).toBe(200);
  });

  test("the catalog says what to do, and no module takes the place of a built-in harness", async () => {
    expect((await entryOf(replica, "needy")).operator_action).toContain("npm install no-such-sdk");
    expect((await entryOf(replica, "future")).certification).toBe("blocked");
    expect(await entryOf(replica, "own")).toMatchObject({ certification: "experimental", operator_action: null });
    expect((await entryOf(replica, "deepagents")).display_name).toBe("Deep Agents");
  });

  test("a harness that recovers is available again, under a new revision", async () => {
    const before = (await catalogOf(replica)).catalog_revision;
    expect((await healthOf("sick")).checks.map(({ status }) => status)).toEqual(["pass", "pass", "fail"]);
    expect((await catalogOf(replica)).catalog_revision).toBe(before);
    isSick = false;
    expect((await healthOf("sick")).availability).toBe("available");
    expect((await catalogOf(replica)).catalog_revision).not.toBe(before);
  });

  test("health loads an SDK that no turn has needed yet", async () => {
    const load = () => Promise.reject(new Error("Secret detail."));
    replica.engine.harnesses.add(defineHarness({ ...bare("untried"), drive, load }));
    const { availability, checks } = await healthOf("untried");
    expect([availability, checks[0]]).toEqual(["unhealthy", { name: "dependency", status: "fail" }]);
  });

  test("the system's checks name each broken module, and a provider that refuses", async () => {
    stack.model.script({ status: 401, error: "Wrong key" });
    stack.model.reply = { chunks: ["OK"] };
    const { body } = await replica.as("root", { groups: ["admins"] }).post("/api/admin/checks");
    expect(body.data.checks.filter(({ status }) => status !== "ok")).toMatchObject([
      { area: "model", status: "fail", fix: expect.stringContaining("refused the key") },
      { area: "harness", status: "fail", message: expect.stringContaining("broken.mjs: Broken.") },
      { area: "harness", status: "fail", message: expect.stringContaining("usurper.mjs") },
    ]);
    expect((await replica.alice.post("/api/admin/checks")).status).toBe(403);
  });

  test("health is for admins", async () => {
    expect((await replica.anonymous.get("/api/v1/harnesses/own/health")).status).toBe(401);
    expect((await replica.alice.get("/api/v1/harnesses/own/health")).status).toBe(403);
    expect((await replica.gateway("operator").get("/api/v1/harnesses/absent/health")).status).toBe(404);
  });

  test("a harness at its cap refuses runs and subagents, and the others do not", async () => {
    const gate = deferred();
    stack.model.script({ chunks: ["a", "b"], holdAfter: 1, release: gate.promise });
    stack.model.reply = { chunks: ["Fine."] };
    const held = await stack.addAgent({ harness: { id: "own" } });
    const stream = await replica.alice.openChat({ ...held, message: "Go." });
    await expect.poll(stream.text).toBe("a");
    expect((await healthOf("own")).capacity).toEqual({ active: 1, limit: 1, pending_initializations: 0 });
    const refused = await start("own");
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "5"]);

    stack.model.script({ calls: [{ name: "task", args: { subagent_type: held.agent_id, description: "Help." } }] });
    const parent = await stack.addAgent({ subagents: [{ agent_id: held.agent_id, name: "Own", description: "" }] });
    expect((await replica.alice.chat({ ...parent, message: "Go." })).text()).toBe("Fine.");
    expect(stack.model.requests.at(-1).messages.at(-1).text).toContain("at capacity");

    gate.resolve();
    await stream.ended;
    expect((await start("own")).status).toBe(202);
  });
});

test("one caller cannot take every place of a harness that limits itself", async () => {
  const stack = await ownStack();
  const replica = await stack.start();
  const release = deferred();
  const wait = async (turn) => release.promise.then(() => drive(turn));
  replica.engine.harnesses.add(defineHarness({ ...bare("scarce"), defaultLimit: 4, drive: wait }));
  stack.model.reply = { chunks: ["Fine."] };
  const statuses = [];
  for (const name of ["alice", "alice", "alice", "alice", "bob"]) {
    const agent = await stack.addAgent({ harness: { id: "scarce" } });
    statuses.push((await replica.as(name).post("/api/v1/runs", { ...agent, message: "Go." })).status);
  }
  release.resolve();
  expect(statuses).toEqual([202, 202, 202, 503, 202]);
});

test("without its default harness a replica is not ready", async () => {
  const { engine, anonymous } = await (await ownStack()).start();
  engine.harnesses.get("deepagents").harness.health = vi.fn().mockRejectedValue(new Error("Sick."));
  await engine.harnesses.get("deepagents").health();
  const { status, body } = await anonymous.get("/readyz");
  expect([status, body.error]).toEqual([503, expect.stringContaining("'deepagents' is unavailable")]);
});

test("a replica is not ready if a stored agent's SDK cannot load, before any turn has tried it", async () => {
  const stack = await ownStack();
  await stack.addAgent();
  const prepare = ({ harnesses }) => {
    harnesses.get("deepagents").harness.load = () => Promise.reject(new Error("Broken."));
  };
  const { engine, stop } = await startService(parseEngineSettings(stack.env), { prepare });
  onTestFinished(stop);
  expect(await engine.readiness.fault()).toContain("'deepagents' is unavailable");
});

test("the probes answer although the database never does", async () => {
  const { engine, anonymous } = await (await ownStack()).start();
  vi.spyOn(engine.store, "ping").mockReturnValue(new Promise(() => {}));
  const [ready, healthy] = await Promise.all([anonymous.get("/readyz"), anonymous.get("/healthz")]);
  expect([ready.body.error, healthy.body.status]).toEqual(["MongoDB not connected", "unhealthy"]);
});

test("where the default harness is turned off, readiness depends on native", async () => {
  const { engine, anonymous } = await (await ownStack()).start({ HARNESS_ENGINE_ENABLED_HARNESSES: "native" });
  expect((await anonymous.get("/readyz")).status).toBe(200);
  engine.harnesses.get("native").harness.health = vi.fn().mockRejectedValue(new Error("Sick."));
  await engine.harnesses.get("native").health();
  expect((await anonymous.get("/readyz")).body.error).toContain("'native' is unavailable");
});

test.each([
  ["HARNESS_ENGINE_DISABLED_HARNESSES", "strand"],
  ["HARNESS_ENGINE_HARNESS_LIMITS", '{"claude": 2}'],
  ["HARNESS_ENGINE_CERTIFICATIONS", "no-such-file.json"],
  ["HARNESS_ENGINE_CLAUDE_SDK_PROFILES_JSON", '{"main": {"permission_mode": "plan"}}'],
  ["HARNESS_ENGINE_AGENTCORE_RUNTIMES_JSON", '{"main": {"arn": "example"}}'],
])("a mistake in %s stops start-up, by name", async (name, value) => {
  await expect((await ownStack()).start({ [name]: value })).rejects.toThrow(name);
});

test("an install without the lock file gets the certified version of each SDK that it brings", () => {
  const { dependencies } = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));
  const certified = readPasses(SHIPPED_PASSES).flatMap(({ packages }) => Object.entries(packages));
  const brought = certified.filter(([name]) => name in dependencies);
  expect(brought).toContainEqual(["deepagents", expect.any(String)]);
  expect(dependencies).toMatchObject(Object.fromEntries(brought));
});

test("the installed SDKs are the certified ones, and the docs' table is the catalog's", async () => {
  const profiles = { default: { arn: HARNESS_ARN }, runtime: { arn: RUNTIME_ARN } };
  const stack = await ownStack({
    HARNESS_ENGINE_AGENTCORE_RUNTIMES_JSON: JSON.stringify(profiles),
    HARNESS_ENGINE_CODING_PREFIX: "/nowhere",
  });
  const { harnesses } = await catalogOf(await stack.start());
  expect(harnesses.map(({ id, availability, certification }) => `${id} ${availability} ${certification}`)).toEqual([
    "acp misconfigured experimental",
    "agentcore available experimental",
    "claude_agent_sdk available certified",
    "claude_code dependency_missing experimental",
    "codex dependency_missing experimental",
    "deepagents available certified",
    "native available certified",
    "openai_agents available certified",
    "opencode dependency_missing experimental",
    "program misconfigured experimental",
    "strands available certified",
  ]);

  const agentCore = harnesses.find(({ id }) => id === "agentcore");
  const local = harnesses.filter((each) => each !== agentCore);
  const columns = [
    ...local.map(({ id, capabilities }) => [`\`${id}\``, capabilities]),
    ["`agentcore` harness", agentCore.capabilities],
    ["`agentcore` runtime", { ...agentCore.capabilities, ...agentCore.profiles[1].capabilities }],
  ];
  const rows = [
    ["Capability", "Meaning", ...columns.map(([title]) => title)],
    Array(columns.length + 2).fill("---"),
    ...CAPABILITY_KEYS.map((key) => [
      `\`${key}\``,
      CAPABILITY_MEANINGS[key],
      ...columns.map(([, of]) => of[key].level),
    ]),
  ];
  const page = `# Capabilities of each harness

This page is generated from the catalog by \`npx vitest run test/harnesses/catalog --update\`, and a test fails when it is out of date. [Harnesses](harnesses.md#the-catalog) explains the levels. \`GET /api/v1/harnesses\` gives those of your own deployment, with the reason for each \`unsupported\`.

${rows.map((cells) => `| ${cells.join(" | ")} |\n`).join("")}`;
  await expect(page).toMatchFileSnapshot("../../docs/capabilities.md");
});
