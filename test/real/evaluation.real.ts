// A set of cases on a real model. Nothing here relies on its wit: see chat-template.jinja.
import { expect, onTestFinished, test } from "vitest";
import { evaluate, saveAgent } from "../evaluation/support.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack } from "../support/stack.ts";
import { CLOSE_TICKET } from "./conversation.ts";
import { CONTEXT_WINDOW, KEY, MODEL } from "./model-suite.ts";
import { startLlamaServer } from "./servers.ts";

test("its calls are answered from the cases, and each check decides", async () => {
  const [llama, mcp] = await Promise.all([startLlamaServer(CONTEXT_WINDOW, KEY), startMcpServer([CLOSE_TICKET])]);
  const MODEL_CAPABILITIES_JSON = JSON.stringify({
    [MODEL]: { max_output_tokens: 40, context_window: 100 * CONTEXT_WINDOW },
  });
  const stack = await startStack({ OPENAI_BASE_URL: `${llama.url}/v1`, OPENAI_API_KEY: KEY, MODEL_CAPABILITIES_JSON });
  onTestFinished(() => Promise.all([stack.close(), mcp.close(), llama.close()]));
  await stack.addServer("tickets", mcp.url, { visibility: "global" });
  const { alice } = await stack.start();
  const agent = await saveAgent(alice, { model: { provider: "openai", id: MODEL } });
  const name = `tickets_${CLOSE_TICKET.name}`;
  const cases = [
    { message: `Call ${name} {"id": "T-1"}`, tools: { [name]: "T-1 is closed." }, expect: { calls: name } },
    { message: "Say hello.", expect: { matches: "\\w" } },
    { message: "Say hello.", expect: { equals: "What no model says, 8f3a." } },
  ];
  const { trials, variants } = await evaluate(stack, alice, agent, cases, { concurrency: 1 });
  expect(trials.map(({ status, error }) => error ?? status)).toEqual(["passed", "passed", "failed"]);
  expect(trials[0].calls[0].result).toBe("T-1 is closed.");
  expect(variants[0].usage.output_tokens).toBeGreaterThan(0);
  expect(mcp.calls).toEqual([]);
});
