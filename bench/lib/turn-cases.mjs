// What happens in a turn, through the interfaces that users call, at a small size and a large one.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { COMMAND } from "./engine.mjs";
import { textOf } from "./feature-user.mjs";
import { eventsOf } from "./load.mjs";

/** @type {(surroundings: object, engine: object, user: object, oldService: object) => import("./feature-user.mjs").Case[]} */
export function turnCases(surroundings, engine, user, { oldThread, human, ai }) {
  const { send, post, turn, says, chat, start, follow, withTools, withHistory } = user;

  /** An answer of `tokens` tokens, by one of the ways to ask for it. */
  const answering = (name, ask) => ({
    name: `${name}: tokens`,
    sizes: [20, 20_000],
    prepare: async (tokens) => async () => says(tokens)(await ask()),
  });

  const asked = () => [{ id: randomUUID(), role: "user", content: `Go on, ${randomUUID()}.` }];
  const commandEnv = { HARNESS_ENGINE_URL: engine.url, HARNESS_ENGINE_API_KEY: surroundings.token("user-0") };
  const command = (...args) => {
    const running = promisify(execFile)(process.execPath, [COMMAND, ...args], { env: commandEnv, cwd: engine.folder });
    running.child.stdin.end();
    return running.then(({ stdout }) => stdout);
  };

  return [
    answering("Chat", () => chat()),
    answering("Chat as AG-UI", () => chat({ protocol: "agui" })),
    answering("Runs", async () => follow(await start())),
    answering("Invoke", () => post("/api/v1/chat/invoke", turn())),
    answering("AG-UI 1.0", () =>
      post("/api/v1/agui/plain", { threadId: randomUUID(), runId: "run", messages: asked(), tools: [], context: [] }),
    ),
    answering("Chat completions", () =>
      post("/v1/chat/completions", { model: "plain", stream: true, messages: asked() }),
    ),
    answering("`harness-engine chat`", () => command("chat", "plain", "Go on.")),
    {
      name: "Replay: events",
      sizes: [100, 100_000],
      async prepare(events) {
        const check = says(events);
        const runId = await start();
        await follow(runId);
        return async () => check(await follow(runId));
      },
    },
    {
      name: "Readers of one run of 1,000 tokens",
      sizes: [1, 100],
      prepare: async (readers) => async () => {
        const check = says(1000, { gap: 1 });
        const runId = await start();
        (await Promise.all(Array.from({ length: readers }, () => follow(runId)))).forEach(check);
      },
    },
    {
      name: "A turn after earlier turns",
      sizes: [10, 1000],
      async prepare(turns) {
        const conversation = await withHistory(turns);
        return async () => says(20)(await chat(conversation));
      },
    },
    {
      name: "A turn with MCP tools on offer",
      sizes: [5, 500],
      async prepare(count) {
        const agent = await withTools(count);
        // Among hundreds, the model is not shown the tool until it searches.
        const call = { name: `${agent.agent_id}_lookup`, args: {} };
        return async () => says(20, { toolCalls: 1, call })(await chat(agent));
      },
    },
    {
      name: "A tool's result: kB",
      sizes: [1, 20_000],
      async prepare(kilobytes) {
        surroundings.toolText = textOf(kilobytes * 1000);
        return async () => says(20, { toolCalls: 1 })(await chat({ agent_id: "tools" }));
      },
    },
    {
      name: "Pause and resume: approvals in a row",
      sizes: [1, 50],
      async prepare(toolCalls) {
        surroundings.toolText = "Open.";
        const agent = await withTools(1, (id) => ({ interrupt_on: { [id]: { lookup: true } } }));
        const resume_data = JSON.stringify({ type: "tool_approval", decision: "approve" });
        return async () => {
          const check = says(20, { toolCalls });
          const { message, ...target } = turn(agent);
          let answer = await chat(target);
          while (eventsOf(answer).at(-1).event === "input_required") {
            answer = await post("/api/v1/chat/stream/resume", { ...target, resume_data });
          }
          check(answer);
        };
      },
    },
    {
      name: "A typed answer: items",
      sizes: [5, 5000],
      async prepare(count) {
        const item = { type: "object", properties: { id: { type: "integer" }, note: { type: "string" } } };
        const output_schema = { type: "object", properties: { items: { type: "array", items: item } } };
        const answer = { items: Array.from({ length: count }, (_, id) => ({ id, note: textOf(40) })) };
        return async () => {
          surroundings.script = { words: JSON.stringify(answer).match(/.{1,16}/g) };
          assert.deepEqual(JSON.parse(await post("/api/v1/chat/invoke", turn({ output_schema }))).output, answer);
        };
      },
    },
    {
      name: "A webhook, until its model is called: kB",
      sizes: [1, 900],
      async prepare(kilobytes) {
        const id = `hook${randomBytes(4).toString("hex")}`;
        const trigger = { id: "alerts", webhook: { verify: "bearer" }, message: "{{ body.alerts[0].summary }}" };
        await engine.addAgent(id, { triggers: [trigger] });
        const alerts = Array.from({ length: kilobytes * 10 }, () => ({ summary: textOf(80) }));
        says(20);
        return async () => {
          const asked = new Promise((resolve) => Object.assign(surroundings, { onModelRequest: resolve }));
          await post(`/api/v1/triggers/${id}/alerts`, { alerts });
          assert.equal((await asked).messages.at(-1).content, alerts[0].summary);
        };
      },
    },
    {
      name: "Attachments, in four images: kB",
      sizes: [20, 20_000],
      prepare: async (kilobytes) => async () => {
        const image = () => ({ mime_type: "image/png", data: randomBytes(kilobytes * 250).toString("base64") });
        const check = says(20);
        const answer = await chat({ files: Array.from({ length: 4 }, image) });
        assert(!answer.includes("event: warning"), answer);
        check(answer);
      },
    },
    {
      name: "Writing and reading a file: kB",
      sizes: [1, 10_000],
      async prepare(kilobytes) {
        const [fs_namespace, path, content] = [["bench", randomUUID(), "files"], "/a.txt", textOf(kilobytes * 1000)];
        const query = new URLSearchParams({ fs_namespace: JSON.stringify(fs_namespace), path });
        return async () => {
          await send("PUT", "/api/v1/files/content", { fs_namespace, path, content });
          assert.equal(JSON.parse(await send("GET", `/api/v1/files/content?${query}`)).content, content);
        };
      },
    },
    {
      name: "Validation: template tags in the prompt",
      sizes: [10, 5000],
      prepare: async (tags) => async () => {
        const system_prompt = "Help {{ user.name }}. ".repeat(tags);
        const agent_config = { name: "A", system_prompt, model: { provider: "openai", id: "example-model" } };
        assert(JSON.parse(await post("/api/v1/harnesses/validate", { agent_config })).data.valid);
      },
    },
    {
      name: "First turn of an old conversation: earlier turns",
      sizes: [5, 1000],
      needsMongo: true,
      async prepare(turns) {
        const unused = [];
        for (let count = 0; count < 6; count += 1) {
          const said = Array.from({ length: turns }, () => [human("Go on."), ai(textOf(200))]).flat();
          const id = randomUUID();
          await oldThread(engine.store.database, id).say(...said);
          await engine.store.collection("conversations").put({ _id: id, owner_subject: "user-0" });
          unused.push(id);
        }
        return async () => says(20)(await chat({ conversation_id: unused.pop() ?? assert.fail("None is left") }));
      },
    },
  ];
}
