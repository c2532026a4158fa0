import { Registry } from "prom-client";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { counter } from "../../src/observability/instruments.ts";
import { startCollector } from "../support/collector.ts";
import { freePort } from "../support/free-port.mjs";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack } from "../support/stack.ts";

let stack;
let mcp;
let replica;
const lookUp = { calls: [{ name: "tickets_lookup", args: { id: "T-1" } }] };
const addAgent = (fields = {}) => stack.addAgent({ allowed_tools: { tickets: true }, ...fields });

beforeAll(async () => {
  [stack, mcp] = await Promise.all([startStack(), startMcpServer([{ name: "lookup", run: () => "Open." }])]);
  await stack.addServer("tickets", mcp.url);
});
afterEach(async () => {
  await replica?.stop();
  stack.model.reset();
});
afterAll(() => Promise.all([stack.close(), mcp.close()]));

describe("metrics", () => {
  const scrape = async () => (await replica.anonymous.get("/metrics")).body.split("\n");

  test("turns, calls and requests are counted under the names that dashboards know", async () => {
    replica = await stack.start({ AGENT_RUNTIME_MAX_CACHE_SIZE: "1" });
    const target = await addAgent({ interrupt_on: { tickets: { lookup: true } } });
    stack.model.script(lookUp, { chunks: ["It is", " open."] }, { status: 401 }, { chunks: ["A", "B"], holdAfter: 1 });
    await replica.alice.chat({ ...target, message: "One", files: [{ mime_type: "audio/wav", data: "AAAA" }] });
    await replica.alice.resume(target, { type: "tool_approval", decision: "approve" });
    await replica.alice.chat({ ...target, message: "Two" });
    const held = await replica.alice.openChat({ ...target, message: "Three" });
    await expect.poll(held.text).toBe("A");
    expect((await replica.alice.chat({ ...(await addAgent()), message: "Four" })).status).toBe(503);
    await expect.poll(scrape).toEqual(expect.arrayContaining(["da_active_streams 1", "da_active_requests 1"]));
    await replica.alice.post("/api/v1/chat/stream/cancel", target);
    await replica.alice.request("GET", "/api/v1/runs/run-1", undefined, { "x-agent-name": "Forged" });
    await replica.alice.get("/no/such/path");

    const who = 'agent_name="Example",model_id="example-model"';
    const expected = [
      ...["interrupted", "error", "cancelled"].map(
        (status) => `da_turns_total{${who},turn_type="stream",status="${status}"} 1`,
      ),
      `da_turn_duration_summary_seconds_count{${who},turn_type="resume",status="success"} 1`,
      `da_turn_time_to_first_response_seconds_count{${who},turn_type="resume"} 1`,
      `da_llm_calls_total{${who},status="success"} 2`,
      `da_dropped_input_files_total{${who},reason="unsupported_by_provider"} 1`,
      'da_tool_calls_total{tool_name="tickets_lookup",agent_name="Example",status="success"} 1',
      'da_runtime_init_duration_seconds_count{agent_name="Example"} 4',
      'da_request_duration_seconds_count{method="POST",path="/api/v1/chat/stream/start",status="2xx",agent_name="Example"} 3',
      'da_request_duration_seconds_count{method="GET",path="/api/v1/runs/:id",status="4xx",agent_name="unknown"} 1',
      'da_request_duration_seconds_count{method="GET",path="unmatched",status="4xx",agent_name="unknown"} 1',
      "da_runtime_cache_capacity_rejections_total 1",
      "da_active_requests 0",
      expect.stringMatching(/^da_llm_output_tokens_total\{.*\} [1-9]/),
    ];
    await expect.poll(scrape).toEqual(expect.arrayContaining(expected));
  });

  test("names that users choose cannot make series without end", async () => {
    const registry = new Registry();
    const count = counter(registry, { name: "calls", help: "Calls", labelNames: ["model_id", "status"] });
    for (let model = 0; model < 3000; model++) count(1, `model-${model}`, "error");
    count(1, "model-0", "error");
    const lines = (await registry.metrics()).split("\n").filter((line) => line.startsWith("calls"));
    expect([lines.length, lines[0], lines.at(-1)]).toEqual([
      2001,
      'calls{model_id="model-0",status="error"} 2',
      'calls{model_id="other",status="error"} 1000',
    ]);
  });

  test("METRICS_PORT moves them to a port that serves nothing else", async () => {
    const port = await freePort();
    replica = await stack.start({ METRICS_PORT: String(port) });
    expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain("da_runtime_cache_capacity 1000");
    expect((await fetch(`http://127.0.0.1:${port}/health`)).status).toBe(404);
    expect((await replica.anonymous.get("/metrics")).status).toBe(404);
  });
});

describe("tracing", () => {
  test("a turn is one trace under the caller's, sent to the collector and to Langfuse", async () => {
    const collector = await startCollector();
    replica = await stack.spawn({
      ...stack.identity.decisionEnv,
      ENABLE_TRACING: "true",
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_HEADERS: "x-team=a%20b+c=,authorization=Bearer collector",
      LANGFUSE_HOST: collector.url,
      LANGFUSE_PUBLIC_KEY: "pk",
      LANGFUSE_SECRET_KEY: "sk",
    });
    const target = await addAgent({ memory: { enabled: true } });
    const calls = [...lookUp.calls, { name: "search_memory", args: { query: "colour" } }];
    stack.model.script({ calls }, { chunks: ["Open."] });
    const [traceId, parent] = ["ab".repeat(16), "cd".repeat(8)];
    const headers = { traceparent: `00-${traceId}-${parent}-01` };
    await replica.alice.request("POST", "/api/v1/chat/stream/start", { ...target, message: "Is it open?" }, headers);
    await replica.kill("SIGTERM");
    await collector.close();

    const [otlp, langfuse] = ["/v1/traces", "/api/public/otel/v1/traces"].map((path) =>
      collector.exports.filter((sent) => sent.path === path),
    );
    expect(otlp[0].headers).toMatchObject({ "x-team": "a b+c=", authorization: "Bearer collector" });
    expect(langfuse[0].headers).toMatchObject({ "x-team": "", authorization: `Basic ${btoa("pk:sk")}` });
    const spans = otlp.flatMap((sent) => sent.spans);
    expect(langfuse.flatMap((sent) => sent.spans)).toEqual(spans);
    expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set([traceId]));
    const named = (name) => spans.find((span) => span.name === name);
    const under = (id) => [...new Set(spans.filter((span) => span.parent === id).map(({ name }) => name))].sort();
    expect(under(parent)).toEqual(["harness.request"]);
    expect(under(named("harness.request").id)).toEqual(
      expect.arrayContaining(["authn", "authz.agent", "session.binding", "harness.run", "stream.validate_and_encode"]),
    );
    expect(under(named("harness.run").id)).toEqual([
      "memory.read",
      "provider.invoke",
      "thread_state.commit",
      "thread_state.write",
      "tool.invoke",
    ]);
    expect(named("harness.run").attributes).toMatchObject({
      "harness.outcome": "completed",
      "session.id": target.conversation_id,
    });
    expect(named("provider.invoke").attributes["gen_ai.usage.input_tokens"]).toBeGreaterThan(0);
    expect(stack.identity.questions[0].headers.traceparent).toContain(traceId);
    for (const outside of [stack.model.requests[0].wire, mcp.calls.at(-1)])
      expect(outside.headers.traceparent).toBeUndefined();
  });

  test("a collector that refuses changes no run", async () => {
    replica = await stack.start({ ENABLE_TRACING: "true", OTEL_EXPORTER_OTLP_ENDPOINT: mcp.url });
    stack.model.script({ chunks: ["Fine."] });
    expect((await replica.alice.chat({ ...(await addAgent()), message: "Hello" })).events()).toEqual([
      "content",
      "done",
    ]);
  });
});
