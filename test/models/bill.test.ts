// What the model's provider would bill: each request extends the one before, and hundreds of tools are not all sent.
import { afterAll, afterEach, expect, test } from "vitest";
import { IN_PROCESS_HARNESSES } from "../support/harnesses.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { billOf } from "../support/prompt-cache.mjs";
import { startStack } from "../support/stack.ts";

const stack = await startStack();
const { model } = stack;
const docs = await startMcpServer([{ name: "read", run: () => "word ".repeat(240) }]);
const many = await startMcpServer([
  ...Array.from({ length: 500 }, (_, index) => ({
    name: `report_${index}`,
    description: `Gives report ${index} of group g${index >> 3}. ${"It has many words on how to use it. ".repeat(6)}`,
    run: () => "Reported.",
  })),
  { name: "restartService", description: "Stops a workload, and starts it again.", run: () => "Restarted." },
]);
await Promise.all([stack.addServer("docs", docs.url), stack.addServer("ops", many.url)]);
const { alice } = await stack.start({ MODEL_CAPABILITIES_JSON: '{"small": {"context_window": 20000}}' });

afterAll(() => Promise.all([stack.close(), docs.close(), many.close()]));
afterEach(() => {
  expect.soft(model.refused).toEqual([]);
  model.reset();
  many.calls.length = 0;
});

const CLAUDE = { model: { provider: "anthropic-claude", id: "claude-sonnet-4-5" } };
const DONE = { chunks: ["Done."] };
const call = (name, args = {}) => ({ calls: [{ name, args }] });
const search = (query) => call("search_tools", { query });
const say = (target, message = "Go.") => alice.chat({ ...target, message });
const resultsOf = ({ messages }) => messages.flatMap(({ role, text }) => (role === "tool" ? text : []));
const serverTools = ({ tools }) => tools.filter((name) => name.startsWith("ops_"));
const bill = () => billOf(model.requests.map(({ wire }) => wire.body));

test("old results are cleared in batches, and the last ones are always shown", async () => {
  const features = { middleware: [{ type: "context_editing", params: { trigger: 20_000 } }] };
  model.script(...Array(120).fill(call("docs_read")), DONE);
  await say(await stack.addAgent({ ...CLAUDE, allowed_tools: { docs: true }, features }));

  const shown = model.requests.map((request) => resultsOf(request).filter((text) => text !== "[cleared]").length);
  expect(shown.slice(0, 60)).toEqual([...Array(60).keys()]);
  expect([Math.min(...shown.slice(70)), Math.max(...shown.slice(70))]).toEqual([3, 18]);
  const { missed, fresh } = bill();
  expect(missed / fresh).toBeLessThan(1.5);
});

test("a cleared result stays cleared after a summary", async () => {
  const features = { middleware: [{ type: "context_editing", params: { trigger: 4000, keep: 1 } }] };
  let steps = 0;
  model.reply = ({ tools }) => {
    if (tools.length === 0) return { chunks: ["A summary."] };
    return ++steps > 70 ? DONE : { chunks: [`Step ${steps}. ${"hmm ".repeat(240)}`], ...call("docs_read") };
  };
  const small = { provider: "openai", id: "small" };
  await say(await stack.addAgent({ model: small, allowed_tools: { docs: true }, features }));

  const cleared = new Set();
  const sentAgain = [];
  for (const { messages } of model.requests) {
    for (const [index, { role, text }] of messages.entries()) {
      if (role !== "tool") continue;
      const step = messages[index - 1].text.split(".")[0];
      if (text === "[cleared]") cleared.add(step);
      else if (cleared.has(step)) sentAgain.push(step);
    }
  }
  expect(model.requests.at(-1).messages[0].text).toContain("A summary.");
  expect(sentAgain).toEqual([]);
});

test("a step with many calls still finds the history in the cache", async () => {
  const step = { calls: Array(12).fill(call("docs_read").calls[0]) };
  model.script(step, step, step, DONE);
  await say(await stack.addAgent({ ...CLAUDE, allowed_tools: { docs: true } }));
  const { missed, fresh } = bill();
  expect(missed / fresh).toBeLessThan(1.1);
});

test("saving a memory leaves the prompt as it was, and another conversation's memory comes into it", async () => {
  const memory = { enabled: true, retrieval: "startup_bounded", max_results: 2 };
  const target = await stack.addAgent({ ...CLAUDE, memory });
  const other = { ...target, conversation_id: "another" };
  async function save(where, key, more = {}) {
    model.script(call("save_memory", { key, content: `Likes ${key}.`, ...more }), DONE);
    await say(where);
    return model.requests.at(-1).system;
  }
  await save(other, "tea");
  const prompts = [];
  for (const key of ["figs", "jazz", "maps", "owls"]) prompts.push(await save(target, key));
  expect(prompts).toEqual(Array(4).fill(expect.stringContaining("Likes tea.")));
  expect(new Set(prompts).size).toBe(1);

  await save(other, "figs", { content: "Hates figs.", expected_revision: 1 });
  expect(await save(target, "rain")).toContain("Hates figs.");
});

test.each(IN_PROCESS_HARNESSES)("on %s, an agent with 500 tools searches for one, and calls it", async (id) => {
  model.script(search("restart a service"), call("ops_restartService"), DONE);
  const stream = await say(await stack.addAgent({ harness: { id }, allowed_tools: { ops: true } }));
  expect(stream.text()).toBe("Done.");
  expect(model.requests.map(serverTools)).toEqual([[], ["ops_restartService"], ["ops_restartService"]]);
  expect(resultsOf(model.requests.at(-1))).toEqual(["You can now call: ops_restartService.", "Restarted."]);
});

test("a loaded tool keeps its gate, and stays through the pause and into the next turn", async () => {
  const target = await stack.addAgent({ allowed_tools: { ops: true }, interrupt_on: { ops: { report_7: true } } });
  model.script(search("ops_report_7"), call("ops_report_7"), DONE, search("zebra"), call("ops_report_9"), DONE);
  expect([(await say(target)).events().at(-1), many.calls]).toEqual(["input_required", []]);
  await alice.resume(target, { type: "tool_approval", decision: "approve" });
  await say(target);
  expect(serverTools(model.requests.at(-1))).toEqual(["ops_report_7"]);
  expect(resultsOf(model.requests.at(-1)).slice(1)).toEqual([
    "Reported.",
    expect.stringMatching(/^No tool/),
    "Reported.",
  ]);
});

test("the answer to a misspelt tool lists only the tools that the model is shown", async () => {
  model.script(search("ops_report_7"), call("ops_reprot_7"), DONE);
  await say(await stack.addAgent({ allowed_tools: { ops: true } }));
  const last = model.requests.at(-1);
  expect(resultsOf(last).at(-1)).toBe(
    `Error: ops_reprot_7 is not a valid tool, try one of [${last.tools.join(", ")}].`,
  );
});

test.each([
  ["a server is removed", { docs: true }, []],
  ["most tools are removed", { ops: ["report_7"] }, ["ops_report_7"]],
])("when %s during a run, the hidden tools stay hidden", async (_, allowed_tools, shown) => {
  const target = await stack.addAgent({ allowed_tools: { ops: true, docs: true } });
  const replies = [search("ops_report_7"), call("ops_report_7"), DONE];
  model.reply = async () => {
    if (replies.length === 2) await stack.addAgent({ _id: target.agent_id, allowed_tools });
    return replies.shift();
  };
  await say(target);
  expect(model.requests.map(serverTools)).toEqual([[], ["ops_report_7"], shown]);
});

test("the tools that were loaded first make room for later ones, and the model is told", async () => {
  model.script(...Array.from({ length: 9 }, (_, group) => search(`g${group}`)), DONE);
  await say(await stack.addAgent({ allowed_tools: { ops: true } }));
  const last = model.requests.at(-1);
  expect(new Set(serverTools(last))).toEqual(new Set(Array.from({ length: 64 }, (_, at) => `ops_report_${at + 8}`)));
  expect(resultsOf(last).at(-1)).toMatch(/no longer shown: (ops_report_[0-7](, |\.$)){8}/);
});

test("the first request with 500 tools has under a tenth of the tokens of one with them all", async () => {
  const features = { middleware: [{ type: "llm_tool_selector", params: { max_tools: 1000 } }] };
  model.reply = DONE;
  for (const fields of [{}, { features }])
    await say(await stack.addAgent({ ...CLAUDE, allowed_tools: { ops: true }, ...fields }));
  const [searching, all] = model.requests;
  expect([serverTools(all).length, all.tools.includes("search_tools")]).toEqual([501, false]);
  expect(billOf([searching.wire.body]).shown / billOf([all.wire.body]).shown).toBeLessThan(0.1);
});
