import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { ApiError, createClient } from "../../src/client/index.ts";
import { startStack } from "../support/stack.ts";
import { close, useTickets } from "./support.ts";

const engine = await useTickets();

const clientOf = (url = engine.replica.url, name = "alice") => createClient({ url, token: () => engine.token(name) });

/** Stands between a client and the engine, and cuts each connection once it has passed `budget()` bytes back. */
async function startProxy(target: () => string, budget: () => number) {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(Number(new URL(target()).port), "127.0.0.1");
    let left = budget();
    sockets.add(near);
    near
      .on("error", () => {})
      .on("close", () => far.destroy())
      .pipe(far);
    far.on("error", () => {}).on("close", () => near.end());
    far.on("data", (bytes) => {
      near.write(bytes.subarray(0, Math.min(left, bytes.length)));
      left -= bytes.length;
      if (left <= 0) far.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

test("an agent is saved, asked, approved and listed", async () => {
  const client = clientOf();
  const model = { provider: "openai", id: "example-model" };
  const saved = await client.agents.create({ name: "Typed", system_prompt: "Be typed.", model });
  expect((await client.agents.update(saved._id, { description: "New." })).version).toBe(2);

  const { agent_id } = await engine.addAgent();
  engine.script({ chunks: ["Closing."], calls: [close("A")] }, { chunks: ["Clo", "sed."] });
  const { run_id, conversation_id } = await client.runs.start({ agent_id, message: "Close A." });
  const { status, interrupt } = await client.runs.wait(run_id);
  expect(status).toBe("paused");
  expect((await client.approvals()).items.map(({ run }) => run.run_id)).toEqual([run_id]);
  const resume_data = { type: "tool_approval", decision: "approve" };
  const next = await client.runs.resume({
    agent_id,
    conversation_id,
    interrupt_id: interrupt.interrupt_id,
    resume_data,
  });
  expect(await client.runs.wait(next.run_id)).toEqual({ status: "completed", text: "Closed." });
  expect((await client.runs.list({ agent_id })).items).toHaveLength(2);
});

test("a stream that is cut again and again, also within a character, gives each event once", async () => {
  const chunks = Array.from({ length: 60 }, (_, at) => `${at}😀😀😀😀😀😀😀😀 `);
  engine.script({ chunks, gapMs: 1 });
  const { run_id } = await clientOf().runs.start({ ...(await engine.addAgent()), message: "Count." });
  let cuts = 0;
  const client = clientOf(
    await startProxy(
      () => engine.replica.url,
      () => 1000 + 37 * cuts++,
    ),
  );
  const events = [];
  for await (const event of client.runs.follow(run_id)) events.push(event);
  expect(cuts).toBeGreaterThan(3);
  expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_, at) => at + 1));
  expect(events.flatMap(({ data }) => data.text ?? [])).toEqual(chunks);
  expect(await client.runs.follow(run_id, { after: events.length }).next()).toEqual({ done: true, value: undefined });
});

test("a message whose answer was lost is sent again, and runs once", async () => {
  engine.script({ chunks: ["Once."] });
  let connections = 0;
  const client = clientOf(
    await startProxy(
      () => engine.replica.url,
      () => (connections++ === 0 ? 1 : Infinity),
    ),
  );
  const { run_id } = await client.runs.start({ ...(await engine.addAgent()), message: "Go." });
  expect((await client.runs.wait(run_id)).text).toBe("Once.");
  expect(engine.stack.model.requests).toHaveLength(1);
});

test("a stream outlives a restart of the engine", async () => {
  const stack = await startStack();
  onTestFinished(() => stack.close());
  let replica = await stack.start();
  const url = await startProxy(
    () => replica.url,
    () => Infinity,
  );
  const client = createClient({ url, headers: replica.alice.headers });
  stack.model.script({ chunks: ["Before", " never"], holdAfter: 1 }, { chunks: [", after."] });
  const { run_id } = await client.runs.start({ ...(await stack.addAgent()), message: "Go." });
  const states = [];
  const outcome = client.runs.wait(run_id, { onConnection: (connected) => states.push(connected) });
  for await (const { type } of client.runs.follow(run_id)) if (type === "content.delta") break;
  await replica.stop();
  replica = await stack.start();
  expect(await outcome).toEqual({ status: "completed", text: "Before, after." });
  expect(states).toEqual([false, true]);
});

test("an abort stops the reading and not the run, and patience runs out", async () => {
  engine.script({ chunks: ["Half", " more"], holdAfter: 1 });
  const client = clientOf();
  const { run_id } = await client.runs.start({ ...(await engine.addAgent()), message: "Go." });
  const reader = new AbortController();
  const reading = client.runs.wait(run_id, { signal: reader.signal });
  reader.abort(new Error("Enough"));
  await expect(reading).rejects.toThrow("Enough");
  const dead = clientOf(
    await startProxy(
      () => engine.replica.url,
      () => 0,
    ),
  );
  await expect(dead.runs.wait(run_id, { patienceSeconds: 0.1 })).rejects.toMatchObject({ status: 0 });
  expect((await client.runs.cancel(run_id)).status).toBe("cancelled");
});

test("the wait for an approval outlasts a database that is away, and ends on a refusal", async () => {
  const answers = [
    Response.json({ error: "Database not connected" }, { status: 503 }),
    Response.json({ waiting: false, continued_by: "run-2" }),
    Response.json({ error: "Run not found" }, { status: 404 }),
  ];
  const { runs } = createClient({ fetch: async () => answers.shift() });
  expect(await runs.next("run-1")).toBe("run-2");
  await expect(runs.next("run-1")).rejects.toMatchObject({ status: 404 });
});

test("each of the engine's error formats becomes an ApiError with its message and code", async () => {
  const client = clientOf();
  const { agent_id } = await engine.addAgent({ visibility: "private" });
  const errors = await Promise.all(
    [
      client.runs.wait("../agents"),
      client.agents.create({ name: "No prompt" }),
      client.request("POST", "/api/v1/runs", { body: { agent_id, conversation_id: "c" } }),
      clientOf(undefined, "bob").request("GET", `/api/v1/agents/${agent_id}`),
      createClient({ url: engine.replica.url, token: "wrong" }).request("GET", "/api/auth/me"),
    ].map((pending) => pending.catch((error) => error)),
  );
  for (const error of errors) expect(error).toBeInstanceOf(ApiError);
  expect(errors).toMatchObject([
    { status: 404, message: "Run not found" },
    { status: 400, body: { report: { valid: false } } },
    { status: 422, message: "message: Field required" },
    { status: 403, code: "agent#read" },
    { status: 401, code: "bearer_invalid" },
  ]);
});
