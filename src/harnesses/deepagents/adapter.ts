import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { RunnableConfig } from "@langchain/core/runnables";
import { BASE_AGENT_PROMPT, createDeepAgent } from "deepagents";
import { createMiddleware } from "langchain";
import type { Harness, Message, Turn } from "../contract.ts";

/** The SDK's own versions of what the engine does for every harness. An empty middleware of the same name replaces one. */
const REPLACED = [
  "FilesystemMiddleware",
  "subAgentMiddleware",
  "SummarizationMiddleware",
  "patchToolCallsMiddleware",
  "parentNotifierMiddleware",
  "UnsupportedContentMiddleware",
];

function turnOf({ configurable }: RunnableConfig = {}): Turn {
  return (configurable as { turn(): Turn }).turn();
}

function toLangChain(message: Message): BaseMessage {
  if (message.role === "user") return new HumanMessage(message.text);
  if (message.role === "tool") return new ToolMessage({ content: message.text, tool_call_id: message.callId });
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
    return toLangChain(await turn.callModel({ system: [turn.system, ...guidance].join("\n\n") })) as never;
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
export function createDeepAgentsHarness(): Harness {
  const agent = createDeepAgent({
    model: new EngineModel({}),
    systemPrompt: BASE_AGENT_PROMPT,
    middleware: [...REPLACED.map((name) => createMiddleware({ name })), brokerMiddleware],
  });
  return {
    id: "deepagents",
    async drive(turn) {
      // The model gets the engine's transcript, so the graph needs only the turn at hand.
      const messages = turn.history.slice(turn.history.findLastIndex(({ role }) => role === "user")).map(toLangChain);
      await agent.invoke({ messages }, { configurable: { turn: () => turn } });
    },
  };
}
