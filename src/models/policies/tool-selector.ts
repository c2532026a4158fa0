import { z } from "zod";
import type { ToolDescriptor } from "../../domain/messages.ts";
import type { ModelRequest } from "../../domain/model.ts";
import { ProviderError } from "../provider-error.ts";
import { count, defineMiddleware } from "./middleware.ts";
import { clip } from "./tokens.ts";

const RECENT_MESSAGES = 6;

function instructions(tools: readonly ToolDescriptor[], limit: number): string {
  const list = tools.map(({ name, description }) => `- ${name}: ${clip(description, 100)}`);
  return (
    `Choose the tools that an assistant may need for the last request in a conversation: at most ${limit}, the most ` +
    `useful first. Answer with a JSON array of their names, and nothing else.\n\nTools:\n${list.join("\n")}`
  );
}

export const toolSelector = defineMiddleware({
  key: "llm_tool_selector",
  label: "LLM Tool Selector",
  description: "Uses an LLM to select relevant tools before calling main model",
  takesModel: true,
  params: z.object({ max_tools: count.min(1).default(10) }),
  create({ max_tools: limit, model_id: id, model_provider: provider }, { scope, models }) {
    /** One choice serves the whole run, which keeps the provider's prompt cache warm. */
    let chosen: Set<string> | undefined;

    async function choose({ model, messages, tools, signal }: ModelRequest): Promise<Set<string>> {
      // A request such as "yes, do that" means nothing without what came before it.
      const recent = messages.filter(({ role, text }) => role !== "tool" && text).slice(-RECENT_MESSAGES);
      const text = recent.map((message) => `${message.role}: ${clip(message.text, 1000)}`).join("\n\n");
      const selector = id && provider ? models.resolve({ provider, id }) : model;
      const system = instructions(tools, limit);
      try {
        const reply = await scope.callModel({
          model: selector,
          system,
          messages: [{ role: "user", text }],
          tools: [],
          signal,
        });
        const offered = new Set(tools.map(({ name }) => name));
        return new Set(
          reply.message.text
            .split('"')
            .filter((name) => offered.has(name))
            .slice(0, limit),
        );
      } catch (error) {
        if (error instanceof ProviderError) return new Set();
        throw error;
      }
    }

    return {
      async model(request, sink, next) {
        if (request.tools.length <= limit) return next(request, sink);
        chosen ??= await choose(request);
        // Choosing only saves tokens, so where it fails the model gets every tool.
        const tools = chosen.size > 0 ? request.tools.filter(({ name }) => chosen?.has(name)) : request.tools;
        return next({ ...request, tools }, sink);
      },
    };
  },
});
