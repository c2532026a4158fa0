// What agent a turn runs: its prompt, its override and the harness that its conversation is pinned to.
import { describe, expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { startStack, uniqueId } from "../support/stack.ts";
import { ANTHROPIC, APPROVE, call, harness, OPENAI, plainLoop, useEngine } from "./support.ts";

const states: unknown[] = [];
const stateful = harness("stateful", {
  drive(turn) {
    states.push(turn.state);
    turn.saveState("mine");
    return plainLoop(turn);
  },
});
const world = useEngine({
  certified: [stateful],
  experimental: [harness("untried"), harness("picky", { providers: ["anthropic-claude"] })],
});
const FAILED = "Agent execution failed. Check server logs for details.";
const TICKETS = { allowed_tools: { tickets: ["lookup", "close"] }, interrupt_on: { tickets: { close: true } } };
const ticketTools = () => world.lastRequest().tools.filter((name) => name.startsWith("tickets_"));
const ranOn = (stream) => `${stream.headers.get("x-harness-id")} ${stream.events().at(-1)}`;

describe("prompts", () => {
  test("each turn is rendered for its own caller and client", async () => {
    const system_prompt =
      "{% if client_context.source == 'slack' %}Be short, {% endif %}{{ user.name }}.{{ user.access_token }}";
    const target = await world.stack.addAgent({ system_prompt });
    await world.say({ ...target, client_context: { source: "slack" } });
    expect(world.lastRequest().system).toMatch(/^Be short, alice\.(\n|$)/);
    world.model.script({ chunks: ["Hi"] });
    await world.bob.chat({ ...target, conversation_id: uniqueId("conversation"), message: "Hello" });
    expect(world.lastRequest().system).toMatch(/^bob\.(\n|$)/);
  });

  test("a broken template refuses the turn, and the conversation works once it is mended", async () => {
    const target = await world.stack.addAgent({ system_prompt: "{{ user | shout }}" });
    const request = { ...target, message: "First" };
    const cause = { code: "prompt_template_invalid", detail: "system_prompt: There is no filter named 'shout'" };
    const { frames } = await world.alice.chat({ ...request, protocol: "agui" });
    expect(frames).toMatchObject([{ event: "RUN_ERROR", data: { message: FAILED, ...cause } }]);
    expect(await world.alice.post("/api/v1/runs", request)).toMatchObject({ status: 422, body: cause });
    await world.edit(target, { system_prompt: "Mended." });
    expect((await world.say(target)).text()).toBe("Done.");
  });

  test("a template that breaks during a pause does not break the paused turn", async () => {
    const target = await world.stack.addAgent(TICKETS);
    await world.say(target, call("close"));
    await world.edit(target, { system_prompt: "{% if" });
    expect((await world.alice.resume(target, APPROVE)).text()).toBe("Done.");
    expect(world.mcp.calls).toHaveLength(1);
  });
});

test.each([
  ["prompt_template_invalid", { system_prompt: "{% if" }],
  ["model_misconfigured", { model: { provider: "nobody", id: "none" } }],
])("invoke answers 500 for an agent that cannot start: %s", async (code, fields) => {
  const target = await world.stack.addAgent(fields);
  expect(await world.alice.post("/api/v1/chat/invoke", { ...target, message: "Hello" })).toMatchObject({
    status: 500,
    body: { success: false, error: FAILED, code, ...target, trace_id: null },
  });
});

describe("config_override", () => {
  const BASE = {
    allowed_tools: { tickets: ["lookup", "close"], archive: false },
    interrupt_on: { tickets: { "*": true, lookup: false }, builtin: { write_file: { allowed_decisions: ["reject"] } } },
    builtin_tools: { curl: { enabled: true, allowed_domains: "*.example.com" }, workflows: ["deploy"] },
  };

  test("it holds for its own turn only", async () => {
    const target = await world.stack.addAgent(TICKETS);
    const config_override = {
      system_prompt: "Arr, {{ user.name }}.",
      model: { id: "other" },
      allowed_tools: { tickets: ["lookup"] },
    };
    await world.say({ ...target, config_override });
    expect(world.lastRequest()).toMatchObject({ model: "other", system: expect.stringMatching(/^Arr, alice\./) });
    expect(ticketTools()).toEqual(["tickets_lookup"]);
    await world.say(target);
    expect([world.lastRequest().model, ticketTools().length]).toEqual([OPENAI.id, 2]);
  });

  test.each([[true], [[]]])("%j for a server means the tools that the agent has", async (tickets) => {
    await world.say({ ...(await world.stack.addAgent(TICKETS)), config_override: { allowed_tools: { tickets } } });
    expect(ticketTools().sort()).toEqual(["tickets_close", "tickets_lookup"]);
  });

  test.each([
    [{ _id: "x", harness: {}, memory: {}, limits: {} }, "disallowed fields: ['_id', 'harness', 'limits', 'memory']"],
    [{ allowed_tools: { wiki: true } }, "adds server 'wiki'"],
    [{ allowed_tools: { constructor: true } }, "adds server 'constructor'"],
    [{ allowed_tools: { archive: true } }, "enables server 'archive'"],
    [{ allowed_tools: { tickets: ["purge", "close"] } }, "not in base config: ['purge']"],
    [{ builtin_tools: { fetch_url: { enabled: true } } }, "builtin_tools.fetch_url reaches further"],
    [{ builtin_tools: { curl: { allowed_domains: "a.example.com, badexample.com" } } }, "curl.allowed_domains"],
    [{ builtin_tools: { curl: { allowed_domains: "other.test/.example.com" } } }, "curl.allowed_domains"],
    [{ builtin_tools: { curl: { allowed_domains: "*" } } }, "curl.allowed_domains"],
    [{ builtin_tools: { curl: { https_only: false } } }, "curl.https_only"],
    [{ builtin_tools: { curl: { allow_non_public_urls: true } } }, "curl.allow_non_public_urls"],
    [{ builtin_tools: { workflows: ["deploy", "wipe"] } }, "builtin_tools.workflows"],
    [{ interrupt_on: null }, "lifts the approval of 'tickets.*'"],
    [{ interrupt_on: { tickets: { close: false } } }, "lifts the approval of 'tickets.close'"],
    [{ interrupt_on: { builtin: { write_file: true } } }, "lifts the approval of 'builtin.write_file'"],
    [{ model: { id: 7 } }, "config_override.model.id: Invalid input"],
    [{ features: JSON.parse(`${'{"a":'.repeat(40)}1${"}".repeat(40)}`) }, "Nested more than"],
  ])("%j is refused before anything is stored", async (config_override, reason) => {
    const target = await world.stack.addAgent(BASE);
    const refused = await world.alice.chat({ ...target, message: "Hello", config_override });
    expect([refused.status, refused.body.detail]).toEqual([400, expect.stringContaining(reason)]);
    expect(await world.engine.records.count({ agent_id: target.agent_id })).toBe(0);
  });

  test.each([
    { builtin_tools: { curl: { allowed_domains: "API.example.com, example.com" }, wait: {}, workflows: [] } },
    { builtin_tools: { curl: { enabled: false, allowed_domains: "*" } }, allowed_tools: null },
    { interrupt_on: { builtin: { "*": true } } },
    { interrupt_on: { tickets: { lookup: true, close: { allowed_decisions: ["approve"] } } } },
  ])("%j only narrows, and runs", async (config_override) => {
    expect((await world.say({ ...(await world.stack.addAgent(BASE)), config_override })).text()).toBe("Done.");
  });

  test("it adds only subagents and skills that the caller may use", async () => {
    const target = await world.stack.addAgent();
    const bobs = { owner_id: "bob@example.com", visibility: "private" };
    const subagent = async (fields) => [
      { agent_id: (await world.stack.addAgent(fields)).agent_id, name: "a", description: "b" },
    ];
    await world.stack.store.collection("agent_skills").put({ _id: "stored-1", id: "secret", name: "Secret", ...bobs });
    const codeOf = async (config_override) =>
      (await world.alice.chat({ ...target, message: "Hello", config_override })).body.detail.code;
    expect(await codeOf({ subagents: await subagent(bobs) })).toBe("agent#use");
    expect(await codeOf({ skills: ["secret"] })).toBe("skill#use");
    expect((await world.say({ ...target, config_override: { subagents: await subagent({}) } })).text()).toBe("Done.");
  });

  test("it holds after a pause, and a resume cannot widen it", async () => {
    const target = await world.stack.addAgent(TICKETS);
    await world.say(
      { ...target, config_override: { system_prompt: "Arr.", allowed_tools: { tickets: ["close"] } } },
      call("close"),
    );
    const config_override = { system_prompt: "Ahoy.", interrupt_on: null, allowed_tools: { tickets: true } };
    expect((await world.alice.resume({ ...target, config_override }, APPROVE)).text()).toBe("Done.");
    expect([world.lastRequest().system.slice(0, 4), ticketTools()]).toEqual(["Arr.", ["tickets_close"]]);
  });
});

describe("pinning", () => {
  const moveTo = (target, id, conversation_policy, more = {}) =>
    world.edit(target, { harness: { id, conversation_policy }, ...more });

  test("`pin` keeps the harness and its options, and takes other edits", async () => {
    const target = await world.stack.addAgent({ harness: { id: "strands", options: { max_output_tokens: 111 } } });
    await world.say(target);
    await moveTo(target, "untried", "pin", { system_prompt: "Edited.", model: { ...OPENAI, id: "newer" } });
    expect(ranOn(await world.say(target))).toBe("strands done");
    expect(world.lastRequest()).toMatchObject({ model: "newer", system: expect.stringMatching(/^Edited\./) });
    expect(JSON.stringify(world.lastRequest().wire.body)).toMatch(/tokens":111/);
    expect(ranOn(await world.say({ ...target, conversation_id: uniqueId("new") }))).toBe("untried done");
    await world.alice.post("/api/v1/sessions/clear", target);
    expect(ranOn(await world.say(target))).toBe("untried done");
  });

  test("a conversation keeps the last model that suited its harness, and never an override's", async () => {
    const target = await world.stack.addAgent({ harness: { id: "picky" }, model: ANTHROPIC });
    await world.say(target);
    await world.edit(target, { model: { ...ANTHROPIC, id: "claude-newer" } });
    await world.say({ ...target, config_override: { model: { id: "claude-once" } } });
    await moveTo(target, "untried", "pin", { model: OPENAI });
    expect(ranOn(await world.say(target))).toBe("picky done");
    expect(world.model.requests.map(({ model }) => model)).toEqual([ANTHROPIC.id, "claude-once", "claude-newer"]);
    const refused = await world.alice.chat({ ...target, message: "Hello", config_override: { model: OPENAI } });
    expect([refused.status, refused.body.code]).toEqual([422, "harness_capability_unsupported"]);
  });

  test("`new_conversation` refuses an old conversation, and loses nothing of it", async () => {
    const target = await world.stack.addAgent({ harness: { id: "untried" } });
    await world.say(target);
    await moveTo(target, "stateful", "new_conversation");
    const refused = await world.alice.chat({ ...target, message: "Hello" });
    expect([refused.status, refused.body.code]).toEqual([409, "harness_session_conflict"]);
    await moveTo(target, "untried", "new_conversation");
    await world.say(target);
    expect(world.lastRequest().messages).toHaveLength(3);
  });

  test("`certified_transfer` moves a pending approval, but not to a harness without a pass", async () => {
    const target = await world.stack.addAgent(TICKETS);
    await world.say(target);
    await moveTo(target, "untried", "certified_transfer");
    expect(ranOn(await world.say(target, call("close")))).toBe("deepagents input_required");
    await moveTo(target, "strands", "certified_transfer");
    expect(ranOn(await world.alice.resume(target, APPROVE))).toBe("strands done");
    expect(world.mcp.calls.map(({ name }) => name)).toEqual(["close"]);
    expect(world.lastRequest().messages.at(-1).text).toBe("Closed.");
  });

  test("one conversation moves through all four local harnesses, with its history and its files", async () => {
    const target = await world.stack.addAgent({ ...TICKETS, model: ANTHROPIC });
    const using = (name, args) => ({ calls: [{ name, args }] });
    const steps = {
      deepagents: using("write_file", { file_path: "/note.txt", content: "Kept." }),
      strands: call("lookup"),
      openai_agents: call("lookup"),
      claude_agent_sdk: using("read_file", { file_path: "/note.txt" }),
    };
    for (const [id, step] of Object.entries(steps)) {
      await moveTo(target, id, "certified_transfer");
      expect(ranOn(await world.say({ ...target, message: `On ${id}.` }, step))).toBe(`${id} done`);
    }
    const results = ["Updated file /note.txt", "It is open.", "It is open.", expect.stringContaining("Kept.")];
    const history = Object.entries(steps).flatMap(([id, { calls }], at) => [
      { role: "user", text: `On ${id}.` },
      { role: "assistant", calls },
      { role: "tool", text: results[at] },
      { role: "assistant", text: "Done." },
    ]);
    expect(world.lastRequest().messages).toMatchObject(history.slice(0, -1));
    expect(world.mcp.calls).toHaveLength(2);
  });

  test("a subagent runs on its own harness, with its prompt as written, and only if that harness can run it", async () => {
    const helper = await world.stack.addAgent({ harness: { id: "stateful" }, system_prompt: "{{ user.name }} {%" });
    const subagents = [{ agent_id: helper.agent_id, name: "helper", description: "Helps." }];
    const target = await world.stack.addAgent({ harness: { id: "strands" }, subagents });
    const task = { calls: [{ name: "task", args: { subagent_type: helper.agent_id, description: "Help." } }] };
    states.length = 0;
    expect(ranOn(await world.say(target, task, { chunks: ["Helped."] }))).toBe("strands done");
    expect([states.length, world.lastRequest().messages.at(-1).text]).toEqual([1, "Helped."]);
    expect(world.model.requests[1].system).toMatch(/^\{\{ user.name \}\} \{%/);

    for (const [id, reason] of [
      ["retired", "Unknown harness 'retired'"],
      ["picky", "model.provider"],
    ]) {
      await moveTo(helper, id, "pin");
      expect(ranOn(await world.say(target, task))).toBe("strands done");
      expect(world.lastRequest().messages.at(-1).text).toContain(reason);
    }
  });

  test("a harness's own state stays behind, and is gone if the conversation comes back", async () => {
    const target = await world.stack.addAgent({ harness: { id: "stateful" } });
    states.length = 0;
    for (const id of ["stateful", "stateful", "deepagents", "stateful"]) {
      await moveTo(target, id, "certified_transfer");
      await world.say(target);
    }
    expect(states).toEqual([null, "mine", null]);
  });

  test("a run that is handed over keeps its harness and its override, whatever the policy", async () => {
    const stack = await startStack({ HARNESS_ENGINE_DRAIN_SECONDS: "20" });
    onTestFinished(stack.close);
    await stack.addServer("tickets", world.mcp.url);
    const target = await stack.addAgent({ ...TICKETS, harness: { id: "strands" } });
    const leaving = await stack.start();
    const release = deferred();
    stack.model.script({ ...call("lookup"), holdAfter: 0, release: release.promise }, { chunks: ["Done."] });
    const config_override = { system_prompt: "Arr.", allowed_tools: { tickets: ["lookup"] } };
    const { body } = await leaving.alice.post("/api/v1/runs", { ...target, message: "Hello", config_override });
    await expect.poll(() => stack.model.requests.length).toBe(1);
    await stack.addAgent({
      _id: target.agent_id,
      ...TICKETS,
      harness: { id: "deepagents", conversation_policy: "new_conversation" },
    });
    const stopping = leaving.stop();
    release.resolve();
    await stopping;
    expect(stack.model.requests).toHaveLength(1);

    const { alice } = await stack.start();
    expect((await alice.replay(body.data.run_id)).text()).toBe("Done.");
    const { system, tools } = stack.model.requests[1];
    expect([system.slice(0, 4), tools.filter((name) => name.startsWith("tickets_"))]).toEqual([
      "Arr.",
      ["tickets_lookup"],
    ]);
  });
});
