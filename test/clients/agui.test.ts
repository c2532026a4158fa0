import { HttpAgent } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";
import { expect, test } from "vitest";
import { describeStores } from "../support/stack.ts";
import { close, FORM, useTickets } from "./support.ts";

describeStores("AG-UI clients", async (storeEnv) => {
  const engine = await useTickets(storeEnv);

  async function connect(initialMessages = []) {
    const target = await engine.addAgent();
    const url = `${engine.replica.url}/api/v1/agui/${target.agent_id}`;
    const agent = new HttpAgent({
      url,
      headers: engine.replica.alice.headers,
      threadId: target.conversation_id,
      initialMessages,
    });
    async function run(parameters = {}, onEvent = (_event) => {}) {
      const events = [];
      await agent.runAgent(parameters, {
        onEvent({ event }) {
          events.push(EventSchemas.parse(event));
          onEvent(event);
        },
      });
      return { events, last: events.at(-1) };
    }
    function say(content, ...rest) {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return run(...rest);
    }
    const answer = (...payloads) =>
      run({
        resume: agent.pendingInterrupts.map(({ id }, at) =>
          payloads[at]
            ? { interruptId: id, status: "resolved", payload: payloads[at] }
            : { interruptId: id, status: "cancelled" },
        ),
      });
    const shown = () =>
      agent.messages.map(({ role, content, toolCalls }) =>
        [role, content ?? "", ...(toolCalls ?? []).map((call) => call.function.name)].join("|"),
      );
    return { target, agent, say, answer, shown };
  }

  test.each(["tickets_find", "show.chart"])(
    "an agent that takes no tools goes on without the page's %s",
    async (name) => {
      const { say, shown } = await connect();
      engine.script({ calls: [{ name: "tickets_find", args: {} }] }, { chunks: ["Open."] });
      const { events } = await say("Find it.", { tools: [{ name, description: "", parameters: {} }] });
      expect(events.find((event) => event.name === "warning").value.message).toContain("no tools from a client");
      expect(shown().slice(1)).toEqual(["assistant||tickets_find", "tool|T-7 is open.", "assistant|Open."]);
    },
  );

  test("a run with reasoning and a tool succeeds, and the next one has its history", async () => {
    const { say, shown } = await connect();
    engine.script(
      { reasoning: ["Hm", "m."], chunks: ["Look", "ing."], calls: [{ name: "tickets_find", args: {} }] },
      { chunks: ["Open."] },
      { chunks: ["Yes."] },
    );
    const { events, last } = await say("Find it.", {
      runId: "mine",
      context: [{ description: "Page", value: "Tickets" }],
    });
    expect(events[0]).toMatchObject({ type: "RUN_STARTED", runId: "mine" });
    expect(last).toMatchObject({ outcome: { type: "success" }, usage: [{ model: "example-model", totalTokens: 30 }] });
    expect(shown()).toEqual([
      "user|Find it.",
      "reasoning|Hmm.",
      "assistant|Looking.|tickets_find",
      "tool|T-7 is open.",
      "assistant|Open.",
    ]);
    expect(engine.stack.model.requests[0].system).toContain("Page: Tickets");
    await say("Sure?");
    expect(engine.history()).toEqual([
      "user: Find it.",
      "assistant: Looking.",
      "tool: T-7 is open.",
      "assistant: Open.",
      "user: Sure?",
    ]);
  });

  test("a thread that began elsewhere brings its messages", async () => {
    const { say, target } = await connect([
      { id: "0", role: "assistant", content: "Welcome." },
      { id: "1", role: "user", content: "I am Ann." },
      { id: "2", role: "assistant", content: "Hello, Ann." },
    ]);
    engine.script({ chunks: ["Ann."] });
    await say([{ type: "text", text: "Who am I?" }]);
    expect(engine.history()).toEqual(["user: I am Ann.", "assistant: Hello, Ann.", "user: Who am I?"]);
    const path = `/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}`;
    expect((await engine.replica.alice.get(path)).body.data.turns).toMatchObject([
      { message: { text: "I am Ann." }, parts: [{ text: "Hello, Ann." }] },
      { message: { text: "Who am I?" }, parts: [{ text: "Ann." }], status: "completed" },
    ]);
  });

  test("each gated call is an interrupt, which is approved, edited, denied or cancelled", async () => {
    const { say, answer, agent } = await connect();
    engine.script({ calls: ["A", "B", "C", "D"].map(close) }, { chunks: ["Done."] });
    const { last } = await say("Close them.");
    const calls = agent.messages.at(-1).toolCalls;
    expect(last.outcome.interrupts).toMatchObject(calls.map(({ id }) => ({ reason: "tool_call", toolCallId: id })));

    await expect(answer({ approved: "yes" }, {}, {}, {})).rejects.toThrow("422");
    expect(engine.closed()).toEqual([]);
    const resumed = await answer({ approved: true }, { approved: true, editedArgs: { id: "E" } }, { approved: false });
    expect(resumed.last.outcome).toEqual({ type: "success" });
    expect(resumed.events.map(({ type }) => type)).not.toContain("TOOL_CALL_START");
    expect(engine.closed().sort()).toEqual(["A", "E"]);
  });

  test("a resume that leaves out a call runs none, and a repeated one runs nothing again", async () => {
    const { say, agent, target } = await connect();
    engine.script({ calls: ["A", "B"].map(close) }, { chunks: ["Done."] });
    await say("Close them.");
    const resume = agent.pendingInterrupts.map(({ id }) => ({
      interruptId: id,
      status: "resolved",
      payload: { approved: true },
    }));
    const send = (entries) =>
      engine.replica.alice.post(`/api/v1/agui/${target.agent_id}`, {
        threadId: target.conversation_id,
        runId: "r",
        resume: entries,
      });
    for (const some of [[resume[0]], [resume[1]], [resume[0], resume[0]]]) expect((await send(some)).status).toBe(422);
    const first = await send(resume);
    expect((await send(resume)).body).toContain("Done.");
    expect(first.body).toContain("Done.");
    expect(engine.closed().sort()).toEqual(["A", "B"]);
  });

  test("cancelling an interrupt beside a new message moves on", async () => {
    const { say, agent } = await connect();
    engine.script({ calls: [close("A")] }, { chunks: ["Fine."] });
    await say("Close it.");
    const { last } = await say("Never mind.", {
      resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "cancelled" }],
    });
    expect(last.outcome).toEqual({ type: "success" });
    expect(engine.history().at(-1)).toBe("user: Never mind.");
    expect(engine.closed()).toEqual([]);
  });

  test("a form has a schema, and takes its values as the payload", async () => {
    const { say, answer } = await connect();
    engine.script({ calls: [FORM] }, { chunks: ["Thanks."] });
    expect((await say("Ask me.")).last.outcome.interrupts).toMatchObject([
      {
        reason: "input_required",
        message: "Which team?",
        responseSchema: {
          properties: { team: { enum: ["red", "blue"] }, size: { type: "number" } },
          required: ["team"],
        },
      },
    ]);
    await answer({ team: "red", size: 3 });
    expect(engine.history().at(-1)).toBe('tool: {"team":"red","size":3}');
  });

  test("a subagent's messages and approvals are its own", async () => {
    const { say, answer, agent } = await connect();
    const task = { id: "task-1", name: "task", args: { subagent_type: "general-purpose", description: "Close A." } };
    engine.script(
      { calls: [task] },
      { chunks: ["Closing."], calls: [close("A")] },
      { chunks: ["Closed."] },
      { chunks: ["Done."] },
    );
    expect((await say("Delegate.")).last.outcome.interrupts[0].subagentRunId).toBe("task-1");
    await answer({ approved: true });
    const texts = agent.messages.filter(({ role, content }) => role === "assistant" && content);
    expect(texts.map(({ content, subagentRunId }) => [content, subagentRunId])).toEqual([
      ["Closing.", "task-1"],
      ["Closed.", "task-1"],
      ["Done.", undefined],
    ]);
  });

  test("a cancel in mid-sentence ends the run as cancelled", async () => {
    const { say, target, shown } = await connect();
    engine.script({ chunks: ["Half", " more"], holdAfter: 1 });
    const { last } = await say("Go.", {}, ({ type }) => {
      if (type === "TEXT_MESSAGE_CONTENT") void engine.replica.alice.post("/api/v1/chat/stream/cancel", target);
    });
    expect(last.outcome).toEqual({ type: "cancelled" });
    expect(shown().at(-1)).toBe("assistant|Half");
  });

  test("a failure ends the run with RUN_ERROR, and the thread goes on", async () => {
    const { say } = await connect();
    engine.script({ status: 400, error: "a secret of the provider" }, { chunks: ["Back."] });
    const { last } = await say("Go.");
    expect(last).toMatchObject({ type: "RUN_ERROR", code: expect.any(String) });
    expect(last.message).not.toContain("secret");
    await say("Again.");
    expect(engine.history().filter((line) => line === "user: Go.\n\nAgain.")).toHaveLength(1);
  });
});
