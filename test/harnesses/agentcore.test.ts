import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { SANDBOX_CASES } from "../../src/conformance/cases/sandbox.ts";
import { runConformance } from "../../src/conformance/kit.ts";
import { ScriptedModel } from "../../src/conformance/scripted-model.ts";
import { evaluate } from "../evaluation/support.ts";
import { awsFrame } from "../support/model-server/bedrock-converse.ts";
import { startStack } from "../support/stack.ts";
import { RUNTIME_ARN, startAgentCore } from "./agentcore-stand-in.ts";

const model = new ScriptedModel();
let standIn;
let stack;
let alice;

beforeAll(async () => {
  standIn = await startAgentCore(model.call);
  stack = await startStack(standIn.env);
  ({ alice } = await stack.start());
});
afterAll(() => Promise.all([stack.close(), standIn.close()]));
afterEach(() => {
  expect(standIn.refused.splice(0)).toEqual([]);
  expect(stack.model.requests).toEqual([]);
  standIn.requests.length = 0;
  standIn.answer = undefined;
});

const addAgent = (profile_id, system_prompt = "Be brief.") =>
  stack.addAgent({ harness: { id: "agentcore", profile_id }, model: { provider: "", id: "" }, system_prompt });
const answerWith = (type, body) => {
  standIn.answer = (response) => response.writeHead(200, { "content-type": type }).end(body);
};

test("an evaluation sends it nothing, since it runs tools of its own", async () => {
  const { agent_id } = await addAgent("custom");
  const { trials } = await evaluate(stack, alice, agent_id, [{}]);
  expect(trials).toMatchObject([{ status: "error", error: expect.stringContaining("cannot be evaluated") }]);
  expect(standIn.requests).toEqual([]);
});

describe("InvokeHarness", () => {
  test("it passes the conformance kit against the stand-in, short of what it declares unsupported", async () => {
    const { results } = await runConformance({ id: "agentcore", environment: standIn.env, model });
    expect(results.filter(({ status }) => status !== "passed")).toEqual(
      [
        "an image reaches the model",
        "a document reaches the model",
        "middleware wraps the model call",
        ...SANDBOX_CASES.map(({ name }) => name),
      ].map((name) => ({
        name,
        status: "skipped",
      })),
    );
  });

  test("a call goes back to it with every digit of its numbers", async () => {
    const args = '{"ids":[1311768467463790321,1e400]}';
    model.scriptFor("Digits.").replies.push({ calls: [["ls", args]] }, { text: ["Done."] });
    await alice.chat({ ...(await addAgent("default", "Digits.")), message: "Go." });
    expect(standIn.requests.at(-1).text).toContain(`"input":${args}`);
  });

  test("the tokens that it read from the cache and wrote to it are counted apart", async () => {
    const usage = { inputTokens: 1, outputTokens: 2, cacheReadInputTokens: 30, cacheWriteInputTokens: 400 };
    const frames = [
      awsFrame("contentBlockDelta", { contentBlockIndex: 0, delta: { text: "Done." } }),
      awsFrame("messageStop", { stopReason: "end_turn" }),
      awsFrame("metadata", { usage }),
    ];
    answerWith("application/vnd.amazon.eventstream", Buffer.concat(frames));
    const { runId } = await alice.chat({ ...(await addAgent("default")), message: "Go." });
    expect((await alice.run(runId)).usage).toMatchObject({
      input_tokens: 431,
      output_tokens: 2,
      cached_input_tokens: 30,
      cache_write_tokens: 400,
    });
  });

  test("a regenerated turn gets a session that has not heard the old answer", async () => {
    const target = await addAgent("default", "Branches.");
    model.scriptFor("Branches.").replies.push({ text: ["A"] }, { text: ["B"] }, { text: ["C"] });
    for (const message of ["1", "2"]) await alice.chat({ ...target, message });
    const history = `/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}`;
    const [, { id }] = (await alice.get(history)).body.data.turns;
    await alice.replay((await alice.post("/api/v1/runs", { ...target, regenerate: id })).body.data.run_id);
    const [, second, third] = standIn.requests;
    expect(third.session).not.toBe(second.session);
    expect(third.body.messages.flatMap(({ content }) => content.map(({ text }) => text)).join("")).toBe("1A2");
  });

  test("a session gets only the new message, until a failure leaves it in doubt", async () => {
    const target = await addAgent("default", "Sessions.");
    const replies = [{ text: ["A"] }, { text: ["B"] }, { error: "Down." }, { text: ["D"] }];
    model.scriptFor("Sessions.").replies.push(...replies);
    for (const message of ["1", "2", "3", "4"]) await alice.chat({ ...target, message });
    const [first, second, third, fourth] = standIn.requests;
    expect([second.session, third.session]).toEqual([first.session, first.session]);
    expect(second.body.messages).toEqual([{ role: "user", content: [{ text: "2" }] }]);
    expect(fourth.session).not.toBe(first.session);
    expect(fourth.body.messages.flatMap(({ content }) => content.map(({ text }) => text)).join("")).toBe("1A2B34");
  });

  test.each([
    ["just stops", []],
    ["runs out of time", [awsFrame("messageStop", { stopReason: "timeout_exceeded" })]],
  ])("a stream that %s fails the run", async (_, tail) => {
    const text = awsFrame("contentBlockDelta", { contentBlockIndex: 0, delta: { text: "Half" } });
    answerWith("application/vnd.amazon.eventstream", Buffer.concat([text, ...tail]));
    const stream = await alice.chat({ ...(await addAgent("default")), message: "Go." });
    expect(stream.events()).toEqual(["content", "error"]);
  });
});

test("validation says by field what its own model rules out", async () => {
  async function reportOn(profile_id, fields = {}) {
    const draft = { name: "Hosted", system_prompt: "Be brief.", harness: { id: "agentcore", profile_id }, ...fields };
    return (await alice.post("/api/v1/harnesses/validate", { agent_config: draft })).body.data;
  }
  const unsupported = (issues) =>
    issues.filter(({ code }) => code === "harness_capability_unsupported").map(({ field_path }) => field_path);
  const plain = await reportOn("default");
  expect(unsupported(plain.errors)).toEqual([]);
  expect(unsupported(plain.warnings)).toEqual(["harness.id", "harness.id", "features.middleware"]);
  const limited = await reportOn("default", { features: { middleware: [{ type: "model_call_limit" }] } });
  expect(unsupported(limited.errors)).toEqual(["features.middleware"]);
  const { capabilities } = await reportOn("custom");
  expect(capabilities.find(({ name }) => name === "tool.mcp").level).toBe("unsupported");
});

test("what a profile cannot do is refused before the turn starts", async () => {
  const files = [{ mime_type: "text/plain", data: btoa("Notes.") }];
  const withFiles = await alice.chat({ ...(await addAgent("default")), message: "Go.", files });
  expect([withFiles.status, withFiles.body.code]).toEqual([422, "harness_capability_unsupported"]);
  const remembering = { harness: { id: "agentcore", profile_id: "custom" }, memory: { enabled: true } };
  const withMemory = await alice.chat({ ...(await stack.addAgent(remembering)), message: "Go." });
  expect([withMemory.status, withMemory.body.code]).toEqual([503, "harness_capability_unsupported"]);
  expect(standIn.requests).toEqual([]);
});

describe("InvokeAgentRuntime", () => {
  test("it gets what was steered once it has answered, and cannot go back to an earlier turn", async () => {
    const target = await addAgent("custom");
    const held = [];
    standIn.answer = (response) => held.push(response);
    const stream = await alice.openChat({ ...target, message: "Go." });
    await stack.until(() => held.length > 0);
    for (const message of ["One", "Two"])
      await alice.post("/api/v1/runs", { ...target, message, on_conflict: "steer" });
    answerWith("application/json", '"Done."');
    standIn.answer(held[0]);
    await stream.ended;
    expect(standIn.requests.map(({ body }) => body.prompt)).toEqual(["Go.", "One\n\nTwo"]);

    const history = `/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}`;
    const [{ id }] = (await alice.get(history)).body.data.turns;
    const regenerated = await alice.post("/api/v1/runs", { ...target, regenerate: id });
    expect([regenerated.status, regenerated.body.code]).toEqual([422, "harness_capability_unsupported"]);
  });

  test("an answer that is a long number keeps every digit", async () => {
    answerWith("application/json", '{"result":1311768467463790321}');
    expect((await alice.chat({ ...(await addAgent("custom")), message: "Go." })).text()).toBe("1311768467463790321");
  });

  test.each([
    ["lines of text", "text/event-stream", "data: Grüße\n\ndata:  42\n\n"],
    [
      "JSON events",
      "text/event-stream; charset=utf-8",
      'data: "Grüße"\n\ndata: {"step":1}\n\ndata: {"text":" 42"}\n\n',
    ],
    [
      "Bedrock's events, as AWS's scaffold sends them",
      "text/event-stream",
      ["Grüße", " 42"]
        .map(
          (text) =>
            `data: {"event":{"contentBlockDelta":{"delta":{"text":"${text}"}}}}\n\ndata: {"data":"${text}"}\n\n`,
        )
        .join("")
        .concat('data: {"event":{"messageStop":{"stopReason":"end_turn"}}}\n\n'),
    ],
    ["a message", "application/json", '{"result":{"role":"assistant","content":[{"text":"Grüße"},{"text":" 42"}]}}'],
    ["a result", "application/json", '{"result":"Grüße 42"}'],
    ["a response", "application/json", '{"response":"Grüße 42"}'],
  ])("it reads %s", async (_, type, body) => {
    answerWith(type, body);
    const target = await addAgent("custom");
    const stream = await alice.chat({ ...target, message: "Go." });
    expect([stream.text(), stream.events().at(-1)]).toEqual(["Grüße 42", "done"]);
    expect(standIn.requests).toEqual([
      {
        url: `/runtimes/${RUNTIME_ARN}/invocations?qualifier=blue`,
        text: expect.any(String),
        session: expect.stringMatching(/^harness-session-[0-9a-f]{64}$/),
        body: { prompt: "Go.", system_prompt: "Be brief.", ...target },
      },
    ]);
  });

  test.each([
    ["an error event", "text/event-stream", 'data: {"error":"Secret detail"}\n\n'],
    ["an exception", "text/event-stream", 'data: {"event":{"throttlingException":{"message":"Secret"}}}\n\n'],
    ["JSON with no text", "application/json", '{"other":"Secret detail"}'],
  ])("%s fails the run and shows nothing", async (_, type, body) => {
    answerWith(type, body);
    const stream = await alice.chat({ ...(await addAgent("custom")), message: "Go." });
    expect(stream.events()).toEqual(["error"]);
    expect(JSON.stringify(stream.frames)).not.toContain("Secret");
  });

  test("the catalog shows what its profile lacks, and no ARN", async () => {
    const { harnesses } = (await alice.get("/api/v1/harnesses")).body.data;
    const entry = harnesses.find(({ id }) => id === "agentcore");
    expect(entry).toMatchObject({ availability: "available", certification: "experimental" });
    expect(entry.profiles.map(({ capabilities }) => capabilities["tool.mcp"]?.level)).toEqual([
      undefined,
      "unsupported",
    ]);
    expect(JSON.stringify(entry)).not.toContain("arn:");
  });
});
