// What the catalog and docs/harnesses.md say that each harness adds, checked against the requests that a model gets.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_SUBAGENT_PROMPT } from "deepagents";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { IN_PROCESS_HARNESSES } from "../support/harnesses.ts";
import { startStack } from "../support/stack.ts";
import { expectSteerable } from "../support/steering.ts";

const PROMPT = "You triage tickets.";
const PLAIN = { provider: "openai", id: "example-model" };
const CLAUDE = { provider: "anthropic-claude", id: "claude-sonnet-4-6" };
const CODEX = { provider: "openai", id: "gpt-5.3-codex" };
const CLAUDE_SENTENCE = "You are a Claude agent, built on Anthropic's Claude Agent SDK.";

let stack;
let alice;

beforeAll(async () => {
  stack = await startStack();
  ({ alice } = await stack.start());
});
afterAll(() => stack.close());

/** A turn of three model calls: the agent's, its general-purpose subagent's, and the agent's again. */
async function requestsOn(id, model) {
  stack.model.reset();
  const task = { id: "call_1", name: "task", args: { subagent_type: "general-purpose", description: "Help." } };
  stack.model.script({ calls: [task] }, { chunks: ["Helped."] }, { chunks: ["Done."] });
  const agent = await stack.addAgent({ harness: { id }, model, system_prompt: PROMPT });
  expect((await alice.chat({ ...agent, message: "Go." })).text()).toContain("Done.");
  expect(stack.model.requests).toHaveLength(3);
  return [...stack.model.requests];
}

const bodies = (requests) => requests.map(({ wire }) => JSON.stringify(wire.body));

/** What a harness puts before and after the system prompt of `native`. All else in each request must be the same. */
async function additionsOf(id, model) {
  const native = await requestsOn("native", model);
  const other = await requestsOn(id, model);
  const quoted = (text) => JSON.stringify(text).slice(1, -1);
  const restored = bodies(other).map((body, at) =>
    body.replace(quoted(other[at].system), () => quoted(native[at].system)),
  );
  expect(restored).toEqual(bodies(native));
  return other.map(({ system }, at) => system.split(native[at].system).map((part) => part.trim()));
}

test("native sends the author's prompt, followed only by the guidance of the agent's tools", async () => {
  const [{ system }] = await requestsOn("native", CLAUDE);
  expect(system.split(/\n\n(?=## )/).map((section) => section.split("\n")[0])).toEqual([
    PROMPT,
    "## Files",
    "## Subagents",
  ]);
});

test.each(["strands", "openai_agents"])("%s sends the same bytes as native", async (id) => {
  for (const model of [PLAIN, CLAUDE]) {
    expect(bodies(await requestsOn(id, model))).toEqual(bodies(await requestsOn("native", model)));
  }
});

test.each([
  [PLAIN, ""],
  [CLAUDE, expect.stringContaining("<use_parallel_tool_calls>")],
  [CODEX, expect.stringContaining("Codex")],
])(
  "deepagents adds a sentence for the general-purpose subagent, and guidance for some models: %j",
  async (model, guidance) => {
    expect(await additionsOf("deepagents", model)).toEqual([
      ["", guidance],
      [DEFAULT_SUBAGENT_PROMPT, ""],
      ["", guidance],
    ]);
  },
);

test("claude_agent_sdk adds one sentence", async () => {
  expect(await additionsOf("claude_agent_sdk", CLAUDE)).toEqual(Array(3).fill([CLAUDE_SENTENCE, ""]));
});

test("an engine starts, is ready and runs native with no SDK, and imports Deep Agents for its first turn", async () => {
  const stack = await startStack();
  onTestFinished(() => stack.close());
  const IMPORTS_FILE = join(stack.directory, "imports.txt");
  const NODE_OPTIONS = `--import ${new URL("record-imports.mjs", import.meta.url)}`;
  const replica = await stack.spawn({ NODE_OPTIONS, IMPORTS_FILE });
  const sdks = () =>
    readFileSync(IMPORTS_FILE, "utf8").match(/^(deepagents|langchain|@(langchain|strands-agents|openai))\b.*/gm);
  stack.model.reply = { chunks: ["Fine."] };
  const turnOn = async (fields) =>
    (await replica.alice.chat({ ...(await stack.addAgent(fields)), message: "Go." })).text();

  expect((await replica.anonymous.get("/readyz")).status).toBe(200);
  expect((await replica.anonymous.get("/api/v1/harnesses")).status).toBe(200);
  expect(await turnOn({ harness: { id: "native" } })).toBe("Fine.");
  expect(sdks()).toBeNull();

  expect(await turnOn({ harness: undefined })).toBe("Fine.");
  expect(sdks()).toContain("deepagents");
});

test.each(IN_PROCESS_HARNESSES)("%s runs many calls and subagents at once with no warning from Node.js", async (id) => {
  const warnings = [];
  const note = (warning) => warnings.push(warning.stack);
  process.on("warning", note);
  onTestFinished(() => void process.off("warning", note));
  const many = (name, args) => ({ calls: Array(12).fill({ name, args }) });
  const waits = many("wait", { seconds: 0.01 });
  const delegates = many("task", { subagent_type: "general-purpose", description: "Help." });
  stack.model.reset();
  stack.model.script(waits, delegates, waits);
  stack.model.reply = { chunks: ["Done."] };
  const agent = await stack.addAgent({ harness: { id }, builtin_tools: { wait: {} } });
  expect((await alice.chat({ ...agent, message: "Go." })).events().at(-1)).toBe("done");
  expect(warnings).toEqual([]);
});

test.each(IN_PROCESS_HARNESSES)("%s can be steered", async (id) => {
  await expectSteerable(stack, alice, await stack.addAgent({ harness: { id } }));
});
