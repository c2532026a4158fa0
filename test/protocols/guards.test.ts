// Approvers, budgets, the audit log and typed output, as each protocol carries them.

import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { close, LOCATE, useTickets } from "../clients/support.ts";
import { data } from "../console-api/support.ts";
import { SPEND_ENV, setBudget } from "../spend/support.ts";
import { a2aMessage, bearer, Chat, CLIENTS, connectA2a, connectMcp } from "./clients.ts";

const engine = await useTickets(() => SPEND_ENV);
const ONCALL = { users: ["user-dana"], self: false };
const says = (text) => ({ chunks: [text] });
const admin = () => engine.replica.as("root", { groups: ["admins"] });
const addAgent = async (fields?) => (await engine.addAgent(fields)).agent_id;
const addPrivateAgent = () => addAgent({ approvers: ONCALL, visibility: "private", owner_subject: "user-alice" });
const settings = (agent, name?) => ({ url: engine.replica.url, token: engine.token(name), agent });
const openai = (name?) =>
  new OpenAI({ baseURL: `${engine.replica.url}/v1`, apiKey: engine.token(name), maxRetries: 0 });
const audited = async (agent_id) => (await data(admin().get(`/api/v1/audit?after=0&agent_id=${agent_id}`))).items;
const actsOf = async (agent) => (await audited(agent)).map(({ action, target }) => `${action} ${target}`);

describe.each(Object.entries(CLIENTS))("%s", (_, client) => {
  test("an approval and its call are audited once", async () => {
    const agent = await addAgent();
    engine.script({ calls: [close("A")] }, says("Closed."));
    const chat = await client(settings(agent));
    await chat.say("Close A.");
    await chat.decide(true);
    await expect.poll(() => actsOf(agent)).toEqual(["approval.approve tickets_close", "tool.call tickets_close"]);
  });

  test.runIf(client.hasTools)("a call that the client ran is audited, and not as an approval", async () => {
    const agent = await addAgent({ client_tools: true });
    engine.script({ calls: [{ name: "locate", args: { who: "me" } }] }, says("In Oslo."));
    const chat = await client(settings(agent));
    await chat.offer(LOCATE);
    await chat.say("Where?");
    await chat.give("Oslo");
    await expect
      .poll(() => audited(agent))
      .toMatchObject([{ action: "tool.call", target: "locate", details: { client: true } }]);
  });
});

test("a spent budget stops each protocol's turn, and says so in that protocol's way", async () => {
  const agent = await addAgent();
  await setBudget(admin(), "erin", { user: "user-erin" }, 0.01);
  onTestFinished(() => admin().request("DELETE", "/api/v1/budgets/erin"));
  const { url, token } = settings(agent, "erin");
  const { responses, chat } = openai("erin");
  engine.script(says("A cent."));
  await responses.create({ model: agent, input: "Hi." });

  const code = "budget_exceeded";
  const messages = [{ role: "user", content: "Hi." }];
  expect(await responses.create({ model: agent, input: "Hi." })).toMatchObject({ status: "failed", error: { code } });
  await expect(chat.completions.create({ model: agent, messages })).rejects.toMatchObject({ status: 402, code });
  const result = await (await connectMcp(url, token)).callTool({ name: agent, arguments: { message: "Hi." } });
  expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining(code) }] });
  const task = await (await connectA2a(url, token, agent)).sendMessage(a2aMessage([{ text: "Hi." }]));
  expect(task.status.message.parts[1].content.value).toEqual({ code });
  const page = new Chat({ url, token, agent });
  await page.sendMessage({ text: "Hi." });
  expect(page.error.message).toContain("is used up");
  expect(engine.stack.model.requests).toHaveLength(1);
});

describe("an approver with no right to the agent", () => {
  test("answers over Responses, where the requester may not, and a late answer hears what was decided", async () => {
    const model = await addPrivateAgent();
    engine.script({ calls: [close("A")] }, says("Closed."));
    const [asked] = (await openai().responses.create({ model, input: "Close A." })).output;
    expect(asked).toMatchObject({ type: "mcp_approval_request", approvers: ONCALL });
    const input = [{ type: "mcp_approval_response", approval_request_id: asked.id, approve: true }];
    const approve = (name) => openai(name).responses.create({ model, input });
    await expect(approve("alice")).rejects.toMatchObject({ status: 403, code: "approver_required" });
    await expect(approve("bob")).rejects.toMatchObject({ status: 400 });
    expect([(await approve("dana")).output_text, engine.closed()]).toEqual(["Closed.", ["A"]]);
    await expect(approve("alice")).rejects.toThrow(/already answered: tickets_close was approved by dana/);
  });

  test("answers over A2A, where the requester may not", async () => {
    const agent = await addPrivateAgent();
    engine.script({ calls: [close("A")] }, says("Closed."));
    const client = await connectA2a(engine.replica.url, engine.token(), agent);
    const { id: taskId, status } = await client.sendMessage(a2aMessage([{ text: "Close A." }]));
    expect(status.message.parts[0].content.value).toContain("user-dana, other than the requester");
    await expect(client.sendMessage(a2aMessage([{ text: "approve" }], { taskId }))).rejects.toThrow("only by");
    // The card is only for those who may use the agent, so the approver has no client to make from it.
    const message = { messageId: "1", role: "ROLE_USER", taskId, parts: [{ text: "approve" }] };
    const answer = await fetch(`${engine.replica.url}/a2a/${agent}`, {
      method: "POST",
      headers: { ...bearer(engine.token("dana")), "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } }),
    });
    expect([(await answer.json()).result.task.status.state, engine.closed()]).toEqual(["TASK_STATE_COMPLETED", ["A"]]);
  });

  test("is named to useChat, and to MCP's requester, who gets a link and no form", async () => {
    const agent = await addPrivateAgent();
    engine.script({ calls: [close("A")] }, { calls: [close("B")] });
    const told = [];
    await new Chat({ ...settings(agent), onData: (part) => told.push(part) }).sendMessage({ text: "Close A." });
    expect(told).toMatchObject([{ type: "data-approval", data: { approvers: ONCALL } }]);

    const client = await connectMcp(engine.replica.url, engine.token(), (form) => told.push(form));
    const { structuredContent } = await client.callTool({ name: agent, arguments: { message: "Close B." } });
    expect(structuredContent.text).toMatch(/approval of user-dana.*\/console\/approvals\/run-/);
    expect([structuredContent.status, told.length]).toEqual(["paused", 1]);
  });
});

test("a turn keeps its output schema through an approval, and an answer with another is refused", async () => {
  const model = await addAgent();
  engine.script({ chunks: ["Closing."], calls: [close("A")] }, says('{"closed": true}'));
  const format = (name) => ({
    format: { type: "json_schema", name, schema: { type: "object", required: [name], properties: { [name]: {} } } },
  });
  const { responses } = openai();
  const { output } = await responses.create({ model, input: "Close A.", text: format("closed") });
  const input = [{ type: "mcp_approval_response", approval_request_id: output[0].id, approve: true }];
  await expect(responses.create({ model, input, text: format("open") })).rejects.toMatchObject({
    code: "output_schema_changed",
  });
  expect((await responses.create({ model, input, text: format("closed") })).output_text).toBe('{"closed":true}');
});

test("AG-UI's state reaches the model", async () => {
  const agent = await addAgent();
  engine.script(says("Seen."));
  const body = {
    threadId: "state",
    runId: "1",
    state: { page: "billing" },
    messages: [{ role: "user", content: "Hi." }],
  };
  const answer = await fetch(`${engine.replica.url}/api/v1/agui/${agent}`, {
    method: "POST",
    headers: { ...bearer(engine.token()), "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  await answer.text();
  expect(engine.stack.model.requests.at(-1).wire.text).toContain("billing");
});
