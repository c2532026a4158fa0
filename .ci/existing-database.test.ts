// Run by `.ci/existing-database`, since the recorded database is not part of this repository.
import { readFileSync } from "node:fs";
import { BSON, MongoClient } from "mongodb";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startMcpServer } from "../test/support/mcp-server.ts";
import { startMongo } from "../test/support/mongod.ts";
import { startStack } from "../test/support/stack.ts";

const APPROVE = { type: "tool_approval", decision: "approve" };
const agent_id = "agent-example";
let mongo;
let client;
let db;
let mcp;
let stack;
let replica;

beforeAll(async () => {
  mongo = await startMongo("standalone");
  mcp = await startMcpServer(["lookup", "close"].map((name) => ({ name, run: ({ id }) => `${name} ${id}` })));
  stack = await startStack({ MONGODB_URI: mongo.uri });
  client = await MongoClient.connect(mongo.uri);
  db = client.db(stack.env.MONGODB_DATABASE);
  const text = readFileSync(process.env.EXISTING_DATABASE, "utf8").replaceAll("{{MCP_URL}}", mcp.url);
  for (const [name, { indexes, documents }] of Object.entries(BSON.EJSON.parse(text))) {
    for (const { metadata } of documents) if (metadata?.expireAt) metadata.expireAt = new Date(Date.now() + 3_600_000);
    await db.collection(name).insertMany(documents);
    await db.command({ createIndexes: name, indexes });
  }
  replica = await stack.start(stack.identity.decisionEnv);
});

afterAll(async () => {
  await Promise.all([stack.close(), client.close(), mcp.close()]);
  await mongo.stop();
});

const history = () => stack.model.requests.at(-1).messages.map(({ text }) => text);

test("the finished conversation goes on, with its file, for its owner alone", async () => {
  const turn = { agent_id, conversation_id: "conv-finished", message: "What is my colour?" };
  expect((await replica.as("bob").chat(turn)).status).toBe(403);
  stack.model.script({ calls: [{ name: "read_file", args: { file_path: "/notes.txt" } }] }, { chunks: ["Teal."] });
  expect((await replica.alice.chat(turn)).text()).toBe("Teal.");
  expect(history()).toEqual([
    ...["My colour is teal.", "Noted: teal."],
    ...["Is T-1 open?", "Looking.", "Ticket is open.", "", "Updated file /notes.txt", "It is open; I made a note."],
    ...["Still there?", "Yes."],
    ...["What is my colour?", "", expect.stringContaining("T-1 is open ✓")],
  ]);
});

test("the paused conversation goes on by its approval, which neither service then offers", async () => {
  const target = { agent_id, conversation_id: "conv-paused" };
  const state = await replica.alice.get(`/api/v1/conversations/conv-paused/interrupt-state?agent_id=${agent_id}`);
  expect(state.body.interrupt_data).toMatchObject({ tool_name: "tickets_close", tool_args: { id: "T-2" } });
  stack.model.script({ chunks: ["Closed."] });
  expect((await replica.alice.resume(target, APPROVE)).text()).toBe("Closed.");
  expect(history()).toEqual(["Close T-2.", "", "close T-2"]);
  expect((await replica.alice.resume(target, APPROVE)).status).toBe(409);
  expect(mcp.calls).toMatchObject([{ name: "close", args: { id: "T-2" } }]);
  expect(await db.collection("checkpoint_writes_conversation").countDocuments({ channel: "__interrupt__" })).toBe(0);
});
