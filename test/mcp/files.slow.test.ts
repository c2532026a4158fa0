// The files that a tool returns, on their way through the whole engine to the model.
import { randomBytes, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { ScriptedModel } from "../../src/conformance/scripted-model.ts";
import { startAgentCore } from "../harnesses/agentcore-stand-in.ts";
import { IN_PROCESS_HARNESSES } from "../support/harnesses.ts";
import { describeStores, startStack } from "../support/stack.ts";
import { ECHO, serve } from "./support.ts";

const DAY = 86_400_000;
const SEEN = { chunks: ["Seen."] };
const SHOT = { calls: [{ name: "a_shot", args: {} }] };
const picture = (size = 3000, mimeType = "image/png") => ({
  type: "image",
  mimeType,
  data: randomBytes(size).toString("base64"),
});
const warnings = (stream) => stream.frames.filter(({ event }) => event === "warning").map(({ data }) => data.message);
const lost = (loss) => `In the result of 'a_shot', ${loss}.`;

/** The tool `a_shot` answers with `rig.content`. */
async function start(env = {}) {
  const stack = await startStack(env);
  onTestFinished(() => stack.close());
  stack.model.reply = SEEN;
  const rig = {
    stack,
    content: [picture()],
    addAgent: (fields = {}) => stack.addAgent({ allowed_tools: { a: true }, ...fields }),
    /** Whether the latest request to the model, or another, had the bytes of `part`. */
    sent: (part = rig.content[0], index = -1) =>
      JSON.stringify(stack.model.requests.at(index).wire.body).includes(part.data),
    result: () => stack.model.requests.at(-1).messages.findLast(({ role }) => role === "tool").text,
    /** The number of files. A small one is kept as two documents. */
    stored: async () => (await stack.store.collection("harness_attachment_pieces").count({})) / 2,
    shoot(client, target) {
      stack.model.script(SHOT);
      return client.chat({ ...target, message: "Look." });
    },
  };
  await stack.addServer("a", (await serve([ECHO, { name: "shot", run: () => ({ content: rig.content }) }])).url);
  return rig;
}

const WORKERS = { HARNESS_ENGINE_SANDBOX: "process", HARNESS_ENGINE_SANDBOX_BUBBLEWRAP: "off" };
const CLAUDE = { HARNESS_ENGINE_CLAUDE_SDK_PROFILES_JSON: '{"default": {"model": "claude-profile"}}' };

describe.each([
  ["in the engine", CLAUDE],
  ["in a worker", { ...CLAUDE, ...WORKERS }],
])("with the harness %s", (_, env) => {
  test.each([...IN_PROCESS_HARNESSES, "claude_agent_sdk"])(
    "an image outlasts a pause and a restart on %s",
    async (id) => {
      const { stack, addAgent, content, sent } = await start(env);
      const model = { provider: "anthropic-claude", id: "claude-profile" };
      const target = await addAgent({ harness: { id }, model, interrupt_on: { a: { echo: true } } });
      stack.model.script(SHOT, { calls: [{ name: "a_echo", args: {} }] });
      const first = await stack.start();
      const paused = await first.alice.chat({ ...target, message: "Look." });
      expect([paused.events().at(-1), warnings(paused), sent()]).toEqual(["input_required", [], true]);
      await first.stop();

      const { alice } = await stack.start();
      const resumed = await alice.resume(target, { type: "tool_approval", decision: "approve" });
      expect([resumed.text(), sent(), stack.model.refused]).toEqual(["Seen.", true, []]);
      expect(await stack.journalText()).not.toContain(content[0].data.slice(0, 40));
    },
  );
});

describeStores("A tool's image", (storeEnv) => {
  test("reaches the subagent that asked for it, and goes with a clear", async () => {
    const { stack, addAgent, sent, stored } = await start(storeEnv());
    const { agent_id: helper } = await addAgent();
    const target = await stack.addAgent({ subagents: [{ agent_id: helper, name: "helper", description: "Looks." }] });
    stack.model.script({ calls: [{ name: "task", args: { subagent_type: helper, description: "Look." } }] }, SHOT);
    const { alice } = await stack.start();
    await alice.chat({ ...target, message: "Go." });
    expect([sent(undefined, -2), sent(), await stored()]).toEqual([true, false, 1]);
    await alice.post("/api/v1/sessions/clear", target);
    expect(await stored()).toBe(0);
  });

  test("lasts as long as its conversation, until a delete or retention", async () => {
    const rig = await start({ ...storeEnv(), HARNESS_ENGINE_CONVERSATION_RETENTION_DAYS: "10" });
    const { stack, addAgent, shoot, stored } = rig;
    const { alice, engine } = await stack.start();
    const [deleted, idle] = [await addAgent(), await addAgent()];
    const owner = { owner_subject: "user-alice", owner_id: "alice@example.com" };
    await stack.store
      .collection("conversations")
      .put({ _id: deleted.conversation_id, agent_id: deleted.agent_id, ...owner });
    for (const target of [deleted, idle]) await shoot(alice, target);
    await expect.poll(() => engine.records.count({ holder: { $exists: true } })).toBe(0);

    await engine.retention.sweep(new Date(Date.now() + 2 * DAY));
    expect(await stored()).toBe(2);
    await alice.request("DELETE", `/api/chat/conversations/${deleted.conversation_id}`);
    expect(await stored()).toBe(1);
    await engine.retention.sweep(new Date(Date.now() + 11 * DAY));
    expect(await stored()).toBe(0);
  });
});

test("a file past a limit, or of a kind that the model does not take, is told to the model and the user", async () => {
  const limits = { MAX_INPUT_FILES: "1", MAX_INPUT_FILE_BYTES: String(2 ** 20) };
  const rig = await start({ ...limits, MODEL_CAPABILITIES_JSON: '{"blind": {"accepts_images": false}}' });
  const { alice } = await rig.stack.start();
  rig.content = [picture(2 ** 20 + 1), { ...picture(), type: "audio", mimeType: "audio/wav" }, picture(), picture()];
  const losses = [
    "a file of the type image/png wasn't read: it exceeds the per-file size limit (1MB max)",
    "a file of the type audio/wav wasn't read: its file type (audio/wav) isn't supported for model input",
    "a file of the type image/png wasn't read: too many files were attached this turn",
  ];
  expect(warnings(await rig.shoot(alice, await rig.addAgent()))).toEqual(losses.map(lost));
  expect(rig.content.map((part) => rig.sent(part))).toEqual([false, false, true, false]);
  for (const loss of losses) expect(rig.result()).toContain(loss);

  rig.content = [picture()];
  const stream = await rig.shoot(alice, await rig.addAgent({ model: { provider: "openai", id: "blind" } }));
  const loss = "a file of the type image/png wasn't read: this agent's model (blind) doesn't accept image input";
  expect([warnings(stream), rig.result()]).toEqual([[lost(loss)], `[File: image/png]\n[Warning: ${loss}.]`]);
});

test("on a harness that takes no files, the model and the user are told", async () => {
  const model = new ScriptedModel();
  const standIn = await startAgentCore(model.call);
  onTestFinished(() => standIn.close());
  const { stack, addAgent } = await start(standIn.env);
  const target = await addAgent({
    harness: { id: "agentcore" },
    model: { provider: "", id: "" },
    system_prompt: "Looks.",
  });
  model.scriptFor("Looks.").replies.push({ calls: [["a_shot"]] }, { text: ["Seen."] });
  const stream = await (await stack.start()).alice.chat({ ...target, message: "Look." });
  const loss = "a file of the type image/png wasn't read: this agent's harness takes no files";
  expect([stream.text(), warnings(stream)]).toEqual(["Seen.", [lost(loss)]]);
  expect(JSON.stringify(standIn.requests.at(-1).body)).toContain(loss);
});

test("an image that the provider refuses is left out from then on", async () => {
  const { stack, addAgent, shoot, sent, result } = await start();
  const [{ alice }, target] = [await stack.start(), await addAgent()];
  stack.model.reply = () => (sent() ? { status: 400, error: "Invalid image" } : SEEN);
  const stream = await shoot(alice, target);
  const loss = "a file of the type image/png wasn't read: the model's provider refused it";
  expect([stream.text(), warnings(stream), result()]).toEqual(["Seen.", [lost(loss)], expect.stringContaining(loss)]);
  expect(warnings(await alice.chat({ ...target, message: "Again." }))).toEqual([]);
  expect(stack.model.requests).toHaveLength(4);
});

test("a result whose image cannot be stored still counts", async () => {
  const { stack, addAgent, shoot, result } = await start();
  const notAFolder = join(stack.directory, randomUUID());
  writeFileSync(notAFolder, "");
  const { alice } = await stack.start({ ATTACHMENT_BACKEND: "local", ATTACHMENT_LOCAL_PATH: notAFolder });
  const loss = "a file of the type image/png wasn't read: it could not be stored";
  expect(warnings(await shoot(alice, await addAgent()))).toEqual([lost(loss)]);
  expect(result()).toBe(`[File: image/png]\n[Warning: ${loss}.]`);
});

test("of the screenshots that the model has seen, only the latest ten are sent again", async () => {
  const rig = await start();
  const [{ alice }, target] = [await rig.stack.start(), await rig.addAgent()];
  const shots = Array.from({ length: 12 }, () => picture(30));
  for (const shot of shots) {
    rig.content = [shot];
    await rig.shoot(alice, target);
  }
  expect(shots.map((shot) => rig.sent(shot))).toEqual([false, ...Array(11).fill(true)]);
  expect(JSON.stringify(rig.stack.model.requests.at(-1).messages)).toContain("newer files have taken its place");
});
