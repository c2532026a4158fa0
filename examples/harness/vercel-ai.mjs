// A harness on the Vercel AI SDK. Try it with:
//   HARNESS_ENGINE_HARNESS_MODULES=examples/harness/vercel-ai.mjs npx harness-engine conformance vercel_ai
import { generateText, jsonSchema, stepCountIs, tool } from "ai";
import { defineHarness } from "harness-engine";
import { z } from "zod";

const NOT_COUNTED = { inputTokens: {}, outputTokens: {} };

/** Stands where a provider's model would. The engine sends its own transcript and tools, and streams the reply. */
function engineModel(turn) {
  return {
    specificationVersion: "v3",
    provider: "harness-engine",
    modelId: turn.model.id,
    supportedUrls: {},
    async doGenerate({ prompt, temperature }) {
      const system = prompt.find(({ role }) => role === "system")?.content ?? "";
      const { text, calls = [] } = await turn.callModel({ system, options: { temperature } });
      // Every call goes by one tool, so the SDK has no name or argument to object to.
      const toolCalls = calls.map(({ id }) => ({ type: "tool-call", toolCallId: id, toolName: "broker", input: "{}" }));
      return {
        content: [{ type: "text", text }, ...toolCalls],
        finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" },
        usage: NOT_COUNTED,
        warnings: [],
      };
    },
  };
}

export default defineHarness({
  id: "vercel_ai",
  displayName: "Vercel AI SDK",
  description: "The AI SDK's tool loop.",
  version: "1.0.0",
  packages: ["ai"],
  options: z.object({
    temperature: z.number().min(0).max(2).optional(),
    max_steps: z.int().min(1).max(200).default(50),
  }),

  async drive(turn) {
    // The engine has already checked, gated and started each call. The SDK only waits for the result.
    const broker = tool({
      inputSchema: jsonSchema({ type: "object" }),
      execute: async (_input, { toolCallId }) => (await turn.toolResult(toolCallId)).text,
    });
    const { finishReason } = await generateText({
      model: engineModel(turn),
      system: turn.system,
      prompt: turn.prompt,
      tools: { broker },
      temperature: turn.options.temperature,
      stopWhen: stepCountIs(turn.options.max_steps),
      maxRetries: 0,
      abortSignal: turn.signal,
    });
    if (finishReason === "tool-calls") turn.stopAtLimit("max_steps");
  },
});
