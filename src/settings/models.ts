import { z } from "zod";
import { flag, integer, json, seconds, text, url } from "./fields.ts";

const temperature = z.coerce.number().min(0).max(2).default(0);

const capabilities = z.object({
  accepts_images: z.boolean().optional(),
  accepts_documents: z.boolean().optional(),
  context_window: z.int().min(1000).optional(),
  max_output_tokens: z.int().min(1).optional(),
});

export const modelSettings = {
  LLM_PROVIDER: text.optional().describe("Provider of agents that name none."),
  MODEL_CAPABILITIES_JSON: json(z.record(z.string(), capabilities))
    .optional()
    .describe("By model id or prefix: `accepts_images`, `accepts_documents`, `context_window`, `max_output_tokens`."),
  HARNESS_ENGINE_MODEL_IDLE_SECONDS: seconds(0.1)
    .default(300)
    .describe("How long a model may stay silent before its call fails."),
  HARNESS_ENGINE_MAX_REPLY_CHARACTERS: integer(1)
    .default(4_000_000)
    .describe("The longest reply of a model: its text, reasoning and tool calls together."),

  OPENAI_API_KEY: text.optional().describe("OpenAI key. A server at `OPENAI_BASE_URL` may need none."),
  OPENAI_BASE_URL: url.optional().describe("A server that speaks OpenAI's API, such as `http://localhost:11434/v1`."),
  OPENAI_ENDPOINT: url.optional().describe("Another name for `OPENAI_BASE_URL`."),
  OPENAI_MODEL_NAME: text.optional().describe("Default model of `openai`."),
  OPENAI_DEFAULT_HEADERS: json(z.record(z.string(), z.string()))
    .optional()
    .describe("JSON object of headers for every `openai` request."),
  OPENAI_USE_RESPONSES: flag.optional().describe("Use the Responses API. Unset, it is used for GPT-5 and later."),
  OPENAI_TEMPERATURE: temperature.describe("Temperature of `openai` models that take one."),

  ANTHROPIC_API_KEY: text.optional().describe("Anthropic key. A server at `ANTHROPIC_BASE_URL` may need none."),
  ANTHROPIC_BASE_URL: url.optional().describe("A server that speaks Anthropic's API."),
  ANTHROPIC_MODEL_NAME: text.optional().describe("Default model of `anthropic-claude`."),
  ANTHROPIC_TEMPERATURE: temperature.describe("Temperature of `anthropic-claude` models that take one."),
};
