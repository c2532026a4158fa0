import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { applyFixes } from "../../src/agents/validation/fixes.ts";
import { validate } from "../../src/agents/validation/validator.ts";
import { uniqueId } from "../support/stack.ts";
import { ANTHROPIC, harness, OPENAI, plainLoop, useEngine } from "./support.ts";

const unsupported = { level: "unsupported", explanation: "It cannot." };
const LACKING = [
  "tool.mcp",
  "tool.builtin",
  "interrupt.form_input",
  "skills",
  "subagents",
  "middleware.portable",
  "memory.semantic",
];
const check = vi.fn(() => []);
const world = useEngine({
  env: () => ({ HARNESS_ENGINE_DISABLED_HARNESSES: "openai_agents" }),
  certified: [
    harness("plain", { check }),
    harness("stateful", { drive: (turn) => plainLoop(turn, turn.saveState(1)) }),
  ],
  experimental: [
    harness("bare", {
      providers: ["anthropic-claude"],
      capabilities: Object.fromEntries(LACKING.map((name) => [name, unsupported])),
      options: z.object({ depth: z.int().max(9).optional(), notes: z.record(z.string(), z.string()).optional() }),
      check: ({ options }) => (options.depth > 5 ? [{ path: "harness.options.depth", message: "Too deep." }] : []),
    }),
    harness("insular", { capabilities: { "subagents.mixed_harness": unsupported } }),
    harness("missing", { packages: ["no-such-sdk"] }),
    harness("future", { contractVersions: [2] }),
    harness("lazy", { drive: async () => {} }),
  ],
});

function openDatabase() {
  const database = new DatabaseSync(join(world.stack.directory, "engine.sqlite"), { timeout: 5000 });
  onTestFinished(() => database.close());
  return database;
}

const FIELDS = { name: "Example", system_prompt: "Help.", model: OPENAI };
const KEY = `sk-${"a1B2c3D4".repeat(4)}`;
const ask = (agent_config, more = {}, client = world.alice) =>
  client.post("/api/v1/harnesses/validate", { agent_config, ...more });
const reportOn = async (...args) => (await ask(...args)).body.data;
const placesOf = (issues) => issues.map(({ code, field_path, step_id }) => `${step_id} ${field_path} ${code}`);

describe("validation", () => {
  test("an incompatible draft gets all its errors at once, and nothing is called or written", async () => {
    const database = openDatabase();
    const tables = database.prepare(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'harness_replicas'",
    );
    const rows = () => tables.all().flatMap(({ name }) => database.prepare(`SELECT * FROM "${name}"`).all());
    const before = rows();
    const report = await reportOn({
      name: " ",
      system_prompt: "{% if %}",
      model: OPENAI,
      allowed_tools: { tickets: true },
      skills: ["hub-a-b"],
      builtin_tools: { curl: { enabled: true, https_only: "no" } },
      ui: { "a\0": 1 },
      harness: {
        id: "bare",
        contract_version: 2,
        image: "x",
        options: { depth: 7, speed: 1, apiKey: "x", notes: { a: KEY } },
      },
      features: { middleware: [{ type: "model_retry", params: { max_retries: "many" } }] },
      memory: { enabled: true, write_scope: "agent", max_results: 99 },
    });
    expect(placesOf(report.errors).sort()).toEqual([
      "advanced features.middleware harness_capability_unsupported",
      "advanced features.middleware.0.params.max_retries invalid_field",
      "advanced harness.options.apiKey unsafe_option",
      "advanced harness.options.depth harness_capability_unsupported",
      "advanced harness.options.notes.a unsafe_option",
      "advanced harness.options.speed invalid_option",
      "advanced memory.kinds harness_capability_unsupported",
      "advanced memory.max_results invalid_field",
      "advanced memory.write_scope memory_policy_forbidden",
      "basic harness.contract_version harness_contract_incompatible",
      "basic harness.image invalid_field",
      "basic model.provider harness_capability_unsupported",
      "basic name invalid_field",
      "basic ui invalid_field",
      "instructions system_prompt prompt_template_invalid",
      "skills skills harness_capability_unsupported",
      "tools allowed_tools harness_capability_unsupported",
      "tools builtin_tools.curl.https_only invalid_field",
    ]);
    expect(report).toMatchObject({ valid: false, harness_id: "bare", certification: "experimental" });
    expect(report.capabilities[0]).toMatchObject({
      name: "model_provider",
      level: "unsupported",
      severity: "error",
      constraints: { allowed_provider_ids: ["anthropic-claude"] },
    });
    expect(report.allowed_fixes).toContainEqual(
      expect.objectContaining({ id: "select-compatible-model", field_path: "model", operation: "replace" }),
    );
    expect(JSON.stringify(report)).not.toContain(KEY);
    expect([rows(), world.model.requests, world.mcp.requests]).toEqual([before, [], []]);
  });

  test("an approval rule that names nothing of the agent's gets a warning", async () => {
    const { valid, warnings } = await reportOn({
      ...FIELDS,
      allowed_tools: { tickets: ["close"], off: false },
      interrupt_on: {
        ticket: { close: true },
        tickets: { "*": true, close: true, tickets_close: true, lookup: true, gone: false },
        off: { close: true },
        builtin: { write_file: true },
      },
    });
    expect([valid, placesOf(warnings.filter(({ field_path }) => field_path.startsWith("interrupt_on")))]).toEqual([
      true,
      ["advanced interrupt_on.ticket unknown_tool", "advanced interrupt_on.tickets.lookup no_effect"],
    ]);
  });

  test("only a malformed request is a 422", async () => {
    const statuses = [
      ask([]),
      ask({}, { validation_context: "soon" }),
      ask({ harness: 7 }),
      ask({ ui: JSON.parse(`${"[".repeat(40)}${"]".repeat(40)}`) }),
    ];
    expect((await Promise.all(statuses)).map(({ status }) => status)).toEqual([422, 422, 200, 200]);
    expect((await reportOn({ harness: { id: "strands" } })).valid).toBe(true);
    expect(placesOf((await reportOn({ ...FIELDS, model: { provider: "opnai", id: "a" } })).errors)).toEqual([
      "basic model.provider harness_capability_unsupported",
    ]);
    expect(await reportOn({ ...FIELDS, model: { provider: "Azure_OpenAI", id: "" } })).toMatchObject({
      valid: true,
      warnings: [{ code: "model_misconfigured" }],
    });
    expect((await reportOn({ ...FIELDS, model: { provider: "", id: "" } })).warnings).toMatchObject([
      { message: expect.stringContaining("Choose a model for this agent") },
    ]);
  });

  test("a harness that cannot delegate to another takes only subagents of its own", async () => {
    const helpers = await Promise.all([{ harness: { id: "insular" } }, {}].map(world.stack.addAgent));
    const subagents = helpers.map(({ agent_id }) => ({ agent_id, name: "a", description: "b" }));
    const { errors } = await reportOn({ ...FIELDS, harness: { id: "insular" }, subagents });
    expect(placesOf(errors)).toEqual(["advanced subagents.1 harness_capability_unsupported"]);
  });

  test("the fingerprint follows what a draft means, and the revision follows the catalog", async () => {
    const [plain, spelt, other] = await Promise.all([
      reportOn(FIELDS),
      reportOn({ skills: [], memory: null, harness: { id: "deepagents" }, unknown: 1, ...FIELDS }),
      reportOn({ ...FIELDS, name: "Other" }),
    ]);
    expect(plain).toMatchObject({
      valid: true,
      errors: [],
      warnings: [],
      config_fingerprint: spelt.config_fingerprint,
    });
    expect(other.config_fingerprint).not.toBe(plain.config_fingerprint);
    expect(other.request_id).not.toBe(plain.request_id);
    expect(plain.catalog_revision).toBe((await world.alice.get("/api/v1/harnesses")).body.data.catalog_revision);
  });

  test("an update is told what becomes of its conversations, by the engine and not by the client", async () => {
    const target = await world.stack.addAgent({ harness: { id: "plain" } });
    const update = {
      validation_context: "update",
      agent_id: target.agent_id,
      conversation_impact: { has_existing_bindings: false },
    };
    const moveTo = (id) =>
      reportOn({ harness: { id, conversation_policy: "certified_transfer" }, model: ANTHROPIC }, update);
    expect((await moveTo("strands")).conversation_impact.has_existing_bindings).toBe(false);
    await world.say(target);
    expect((await moveTo("strands")).conversation_impact).toEqual({
      has_existing_bindings: true,
      existing_policy: "certified_transfer",
      new_conversations_use_selected_harness: true,
      certified_transfer_paths: [{ from: "plain", to: "strands" }],
    });
    expect((await moveTo("bare")).warnings.map(({ code }) => code)).toEqual([
      "harness_experimental",
      "harness_capability_unsupported",
      "transfer_not_certified",
    ]);
    expect((await ask({}, update, world.bob)).status).toBe(403);
  });

  test("what is taken out to suit a new harness is said to be gone from pinned conversations too", async () => {
    const features = { middleware: [{ type: "pii", params: { pii_type: "email" } }] };
    const target = await world.stack.addAgent({ harness: { id: "plain" }, allowed_tools: { tickets: true }, features });
    const losses = async (conversation_policy, fields = { allowed_tools: {}, features: null }) => {
      const update = { validation_context: "update", agent_id: target.agent_id };
      const { warnings } = await reportOn({ harness: { id: "bare", conversation_policy }, ...fields }, update);
      return warnings.filter(({ code }) => code === "pinned_conversations_affected").map(({ message }) => message);
    };
    expect(await losses("pin")).toEqual([]);
    await world.say(target);
    expect(await losses("pin")).toEqual([expect.stringMatching(/lose MCP tools, .* the pii rule for 'email'\./)]);
    expect([await losses("new_conversation"), await losses("pin", {})]).toEqual([[], []]);
  });

  const fallback = (params) => ({ features: { middleware: [{ type: "model_fallback", params }] } });
  test.each([
    [{ memory: { enabled: true, kinds: [] } }, ["advanced memory.kinds no_effect"]],
    [{ memory: { enabled: true, read_scopes: [] } }, ["advanced memory.read_scopes no_effect"]],
    [{ memory: { enabled: false, kinds: [] } }, []],
    [fallback({ model_id: "m", model_provider: " " }), ["advanced features.middleware.0 no_effect"]],
    [fallback({ model_id: "m", model_provider: "opnai" }), ["advanced features.middleware.0 model_misconfigured"]],
    [fallback({ model_id: "m", model_provider: "openai" }), []],
    [{ features: { middleware: [{ type: "llm_tool_selector" }] } }, []],
    [
      { features: { middleware: [{ type: "model_retry" }, { type: "model_retry" }] } },
      ["advanced features.middleware.1 no_effect"],
    ],
  ])("a setting that would do nothing is flagged: %j", async (fields, places) => {
    expect(placesOf((await reportOn({ ...FIELDS, ...fields })).warnings)).toEqual(places);
  });

  test("an override and a stored agent get the verdict that a run would give them", async () => {
    const { agent_id } = await world.stack.addAgent({ harness: { id: "bare" }, model: ANTHROPIC });
    const override = await reportOn(
      { allowed_tools: { a: true, b: true } },
      { validation_context: "override", agent_id },
      world.bob,
    );
    expect(placesOf(override.errors)).toEqual([
      "tools allowed_tools.a override_forbidden",
      "tools allowed_tools.b override_forbidden",
    ]);
    const unknown = await world.stack.addAgent({ harness: { id: "retired", options: { depth: 1 } } });
    const report = await reportOn({}, { validation_context: "run", agent_id: unknown.agent_id });
    expect(report).toMatchObject({
      valid: false,
      harness_id: "retired",
      errors: [{ code: "harness_unknown" }],
      allowed_fixes: [],
    });
  });

  test("a run validates its agent once for each edit", async () => {
    const target = await world.stack.addAgent({ harness: { id: "plain" } });
    check.mockClear();
    for (const conversation_id of ["a", "a", "b"])
      await world.say({ ...target, conversation_id: target.agent_id + conversation_id });
    expect(check).toHaveBeenCalledTimes(1);
    await world.edit(target, { name: "Edited" });
    await world.say(target);
    expect(check).toHaveBeenCalledTimes(2);
  });

  test("any choice of a report's fixes, in any order, removes the errors that name them", async () => {
    const helper = await world.stack.addAgent();
    const some = (...values) => fc.constantFrom(...values);
    const partial = (fields) => fc.record(fields, { requiredKeys: [] });
    const subagent = (agent_id) => ({ agent_id, name: "a", description: "b" });
    const options = partial({
      depth: some(1, 7, 99, "x"),
      temperature: some(0, 9),
      "a.b": some(1),
      token: some("x"),
      notes: some({ a: KEY }, { a: "b".repeat(40_000) }),
    });
    const drafts = fc.record({
      harness: fc.record(
        {
          id: some("bare", "bare", "strands", "claude_agent_sdk", "agentcore", "retired"),
          contract_version: some(1, 2),
          profile_id: some("default", "gold"),
          image: some("x"),
          options,
        },
        { requiredKeys: ["id"] },
      ),
      model: some(OPENAI, ANTHROPIC, { provider: "opnai", id: "a" }),
      allowed_tools: partial({ tickets: some(true, false), "gone.too": some(true, ["a"]) }),
      builtin_tools: partial({ request_user_input: some({}), wait: some({}) }),
      skills: fc.shuffledSubarray(["hub-a-b", "gone", "lost"]),
      subagents: fc.shuffledSubarray([helper.agent_id, "gone", "lost"].map(subagent)),
      features: fc.record({
        middleware: fc.shuffledSubarray([
          { type: "odd" },
          { type: "pii" },
          { type: "model_retry", params: { max_retries: -1 } },
        ]),
      }),
      memory: partial({
        enabled: some(true),
        write_scope: some("agent"),
        retention_policy: some("never"),
        ttl: some(1),
      }),
    });
    const caller = { subject: "user-alice", groups: [] };
    // A list's items move up when one goes, so an issue is known by what it says and not by its place in the list.
    const nameOf = ({ code, field_path, message }) => `${code} ${field_path.replace(/\.\d+/, "")} ${message}`;
    let removed = 0;
    const property = fc.asyncProperty(drafts, fc.gen(), async (fields, generate) => {
      const draft = JSON.parse(JSON.stringify({ ...FIELDS, ...fields }));
      const { report } = await validate(world.engine, { caller, fields: draft });
      const fixes = generate(fc.shuffledSubarray, JSON.parse(JSON.stringify(report.allowed_fixes)));
      const named = [...report.errors, ...report.warnings].filter(({ fix_id }) =>
        fixes.some(({ id }) => id === fix_id),
      );
      const { errors, warnings } = (await validate(world.engine, { caller, fields: applyFixes(draft, fixes) })).report;
      expect([...errors, ...warnings].map(nameOf).filter((name) => named.map(nameOf).includes(name))).toEqual([]);
      expect(draft).toEqual({ ...FIELDS, ...fields });
      removed += named.length;
    });
    await fc.assert(property, { seed: 5, numRuns: 300 });
    expect(removed).toBeGreaterThan(1000);
  });
});

describe("each error code is reached", () => {
  test.each([
    ["harness_unknown", 422, { id: "retired" }],
    ["harness_disabled", 503, { id: "openai_agents" }],
    ["harness_unavailable", 503, { id: "missing" }],
    ["harness_contract_incompatible", 422, { id: "future" }],
    ["harness_contract_incompatible", 422, { id: "plain", contract_version: 2 }],
    ["harness_capability_unsupported", 422, { id: "bare" }],
  ])("%s: %i on a save and 503 on a run of %j, with no fallback", async (code, status, harness) => {
    const saving = world.engine.editor.save({
      caller: { subject: "a", groups: [] },
      id: uniqueId("agent"),
      fields: { ...FIELDS, harness },
    });
    await expect(saving).rejects.toMatchObject({ status, code });
    const run = await world.alice.post("/api/v1/runs", {
      ...(await world.stack.addAgent({ harness })),
      message: "Hello",
    });
    expect([run.status, run.body.code, world.model.requests]).toEqual([503, code, []]);
  });

  test("harness_validation_stale: the catalog has changed since the report", async () => {
    const { catalog_revision } = await reportOn(FIELDS);
    world.engine.harnesses.add(harness("newcomer"));
    const blueprint = {
      id: "late",
      name: "Late",
      harness: { id: "plain", profile_id: "default" },
      prompt: { system: "Help." },
    };
    const { status, body } = await world.alice.request("PUT", "/api/v1/agents/late", { blueprint, catalog_revision });
    expect([status, body.code]).toEqual([409, "harness_validation_stale"]);
    expect(body.report.catalog_revision).toBe((await reportOn(FIELDS)).catalog_revision);
  });

  test("harness_session_conflict and harness_session_degraded: the agent has moved to another harness", async () => {
    const target = await world.stack.addAgent({ harness: { id: "stateful" } });
    await world.say(target);
    await world.edit(target, { harness: { id: "plain", conversation_policy: "new_conversation" } });
    expect(await world.alice.post("/api/v1/runs", { ...target, message: "Hello" })).toMatchObject({
      status: 409,
      body: { code: "harness_session_conflict" },
    });
    await world.edit(target, { harness: { id: "plain", conversation_policy: "certified_transfer" } });
    expect((await world.say(target)).frames).toMatchObject([
      { event: "warning", data: { code: "harness_session_degraded" } },
      { event: "content" },
      { event: "done" },
    ]);
  });

  test("harness_event_invalid: a harness stops before the agent has answered", async () => {
    const { frames } = await world.say(await world.stack.addAgent({ harness: { id: "lazy" } }));
    expect(frames).toMatchObject([{ event: "error", data: { code: "harness_event_invalid" } }]);
  });

  test("memory_revision_conflict: a memory has changed since it was read", async () => {
    const { agent_id } = await world.stack.addAgent({ memory: { enabled: true } });
    const write = () => world.alice.request("PUT", "/api/v1/memories", { agent_id, key: "city", content: "Oslo" });
    await write();
    expect(await write()).toMatchObject({ status: 409, body: { code: "memory_revision_conflict" } });
  });

  test("thread_durability_uncertain: the store refuses the answer", async () => {
    const target = await world.stack.addAgent({ harness: { id: "plain" } });
    const database = openDatabase();
    world.model.reply = () => {
      database.exec("CREATE TRIGGER full BEFORE INSERT ON harness_journal BEGIN SELECT RAISE(FAIL, 'disk full'); END");
      return { chunks: ["Done."] };
    };
    const { frames } = await world.alice.chat({ ...target, message: "Hello" });
    database.exec("DROP TRIGGER full");
    expect(frames.at(-1)).toMatchObject({ event: "error", data: { code: "thread_durability_uncertain" } });
  });
});
