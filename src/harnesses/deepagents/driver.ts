import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { RunnableConfig } from "@langchain/core/runnables";
import { BASE_AGENT_PROMPT, createDeepAgent } from "deepagents";
import { createMiddleware } from "langchain";
import { type AssistantMessage, type Driver, modelOptions, promptOf, type Turn } from "../contract.ts";
import type { DeepAgentsOptions } from "./harness.ts";

/** The SDK's own versions of what the engine does for every harness. An empty middleware of the same name replaces one. */
const REPLACED = [
  "FilesystemMiddleware",
  "subAgentMiddleware",
  "SummarizationMiddleware",
  "patchToolCallsMiddleware",
  "parentNotifierMiddleware",
  "UnsupportedContentMiddleware",
];

function turnOf({ configurable }: RunnableConfig = {}): Turn<DeepAgentsOptions> {
  return (configurable as { turn(): Turn<DeepAgentsOptions> }).turn();
}

function toLangChain(message: AssistantMessage): AIMessage {
  const calls = message.calls?.map(({ id, name, args }) => ({ type: "tool_call" as const, id, name, args }));
  return new AIMessage({ content: message.text, tool_calls: calls });
}

/** Stands where a provider's model would, and hands the graph one finished message per call. */
class EngineModel extends BaseChatModel {
  _llmType(): string {
    return "harness-engine";
  }

  override bindTools(): this {
    return this;
  }

  override async invoke(messages: BaseMessage[], config?: RunnableConfig): Promise<never> {
    const turn = turnOf(config);
    const guidance = messages.filter((message) => message.type === "system").map((message) => message.text);
    const system = [turn.system, ...guidance].join("\n\n");
    return toLangChain(await turn.callModel({ system, options: modelOptions(turn.options) })) as never;
  }

  /** `invoke` answers without it, which skips LangChain's caching and callback machinery. */
  _generate(): Promise<ChatResult> {
    throw new Error("The engine's model is called through invoke");
  }
}

const brokerMiddleware = createMiddleware({
  name: "EngineBroker",
  async wrapToolCall({ toolCall, runtime }) {
    const callId = toolCall.id as string;
    const { text } = await turnOf(runtime).toolResult(callId);
    return new ToolMessage({ content: text, tool_call_id: callId });
  },
});

/** The graph is compiled once. Each turn reaches its own model and tools through the config of its invocation. */
export function createDriver(): Driver<DeepAgentsOptions> {
  const agent = createDeepAgent({
    model: new EngineModel({}),
    systemPrompt: BASE_AGENT_PROMPT,
    middleware: [...REPLACED.map((name) => createMiddleware({ name })), brokerMiddleware],
  });
  return {
    async drive(turn) {
      await agent.invoke({ messages: [new HumanMessage(promptOf(turn))] }, { configurable: { turn: () => turn } });
    },
  };
}
