// What the promises say of a store that is slow, loses an answer or stays away.
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { StoreUnavailableError } from "../../src/store/store.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeStores, startStack } from "../support/stack.ts";
import { interceptStoreCalls } from "../support/store-calls.ts";

const storeCalls = interceptStoreCalls();
const isAppend = ({ collection, method }) => collection === "harness_journal" && method === "insert";
const outage = () => Promise.reject(new StoreUnavailableError(new Error("cut off")));

describeStores("Promises under store faults", (storeEnv) => {
  let stack;
  let mcp;
  let alice;
  beforeAll(async () => {
    stack = await startStack(storeEnv());
    mcp = await startMcpServer([{ name: "pay", run: () => "Paid." }]);
    await stack.addServer("bank", mcp.url);
    ({ alice } = await stack.start({ HARNESS_ENGINE_STORE_PATIENCE_SECONDS: "1" }));
  });
  afterEach(() => {
    storeCalls.reset();
    stack.model.reset();
    mcp.calls.length = 0;
  });
  afterAll(async () => {
    await stack.close();
    await mcp.close();
  });
  const payer = () => stack.addAgent({ allowed_tools: { bank: true } });
  const PAY = { chunks: ["Paying."], calls: [{ name: "bank_pay", args: {} }] };

  test("2. A call is recorded before it starts, and 6. text is sent ahead of the store", async () => {
    const [held, released] = [deferred(), deferred()];
    storeCalls.around = async (call, proceed) => {
      if (isAppend(call) && call.args[0].facts?.includes('"started"')) {
        held.resolve();
        await released.promise;
      }
      return proceed();
    };
    stack.model.script(PAY, { chunks: ["Done."] });
    const stream = await alice.openChat({ ...(await payer()), message: "Pay." });
    await held.promise;
    await expect.poll(stream.events).toEqual(["content"]);
    expect((await alice.run(stream.runId)).status).toBe("running");
    expect(mcp.calls).toEqual([]);
    released.resolve();
    await stream.ended;
    expect(stream.events()).toEqual(["content", "tool_start", "tool_end", "content", "done"]);
  });

  test("a write whose answer is lost is recognised, and the run goes on", async () => {
    const answered = new Set();
    storeCalls.around = async (call, proceed) => {
      const result = await proceed();
      return isAppend(call) && !answered.has(call.args[0]._id) && answered.add(call.args[0]._id) ? outage() : result;
    };
    stack.model.script(PAY, { chunks: ["Done."] });
    const stream = await alice.chat({ ...(await payer()), message: "Pay." });
    expect(stream.events().at(-1)).toBe("done");
    expect(answered.size).toBeGreaterThan(2);
    expect(mcp.calls).toHaveLength(1);
  });

  test.each([
    ["was lost", false, "failed"],
    ["had landed", true, "completed"],
  ])("5. done means stored: if the last write %s unconfirmed, the log has the last word", async (_, lands, status) => {
    storeCalls.around = async (call, proceed) => {
      if (!isAppend(call) || !call.args[0].ended) return proceed();
      if (lands) await proceed();
      return outage();
    };
    const target = await stack.addAgent();
    stack.model.script({ chunks: ["Hello."] }, { chunks: ["Again."] });
    const stream = await alice.chat({ ...target, message: "Hi." });
    expect(stream.frames.at(-1)).toEqual({
      event: "error",
      data: { code: "thread_durability_uncertain", error: expect.any(String) },
    });
    storeCalls.reset();
    expect((await alice.replay(stream.runId)).events().at(-1)).toBe(`run.${status}`);
    expect((await alice.chat({ ...target, message: "Hi." })).text()).toBe("Again.");
  });

  test("an outage of reads, wherever it falls, is only a pause", async () => {
    const failed = new Set();
    storeCalls.around = (call, proceed) => {
      const key = JSON.stringify(call);
      return ["get", "find", "sizes", "count"].includes(call.method) && !failed.has(key) && failed.add(key)
        ? outage()
        : proceed();
    };
    stack.model.script({ calls: [...PAY.calls, { name: "ls", args: {} }] }, { chunks: ["Done."] });
    const { frames } = await alice.chat({ ...(await payer()), message: "Pay." });
    expect(frames.filter(({ data }) => data.error)).toEqual([]);
    expect([frames.at(-1).event, mcp.calls.length]).toEqual(["done", 1]);
  });

  test("4. a first write that lands long after it was given up on does not block its conversation", async () => {
    let land;
    storeCalls.around = (call, proceed) => {
      if (isAppend(call)) land = proceed;
      return isAppend(call) ? outage() : proceed();
    };
    const target = await stack.addAgent();
    expect((await alice.chat({ ...target, message: "Hi." })).status).toBe(503);
    let rounds = 0;
    storeCalls.around = (call, proceed) => {
      if (call.args[0].where?.holder?.$nin) rounds++;
      return proceed();
    };
    await expect.poll(() => rounds).toBeGreaterThan(1);
    expect(await land()).toBe(true);
    stack.model.script({ chunks: ["Hello."] });
    expect((await alice.chat({ ...target, message: "Hi again." })).text()).toBe("Hello.");
  });

  test("a turn that cannot be stored is refused with 503, and no model is called", async () => {
    storeCalls.around = (call, proceed) => (isAppend(call) ? outage() : proceed());
    const { status, headers } = await alice.chat({ ...(await stack.addAgent()), message: "Hi." });
    expect([status, headers.get("retry-after")]).toEqual([503, "5"]);
    expect(stack.model.requests).toEqual([]);
  });
});
