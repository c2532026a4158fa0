import { AsyncResource } from "node:async_hooks";
import { EventEmitter } from "node:events";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { RunnableConfig } from "@langchain/core/runnables";
import { createDeepAgent, DEFAULT_SUBAGENT_PROMPT, getHarnessProfile } from "deepagents";
import { createMiddleware } from "langchain";
import { type Driver, type HarnessTurn, modelOptions } from "../contract.ts";
import type { DeepAgentsOptions } from "./harness.ts";

/** Well above the 256 calls that one reply may have. */
const MAX_ABORT_LISTENERS = 1024;

type DeepTurn = HarnessTurn<DeepAgentsOptions>;
type GraphTurn = Pick<DeepTurn, "system" | "generalPurpose" | "options" | "callModel" | "toolResult">;

/** The SDK's own versions of what the engine does for every harness. An empty middleware of the same name replaces one. */
const REPLACED = [
  "FilesystemMiddleware",
  "subAgentMiddleware",
  "SummarizationMiddleware",
  "patchToolCallsMiddleware",
  "parentNotifierMiddleware",
  "UnsupportedContentMiddleware",
];

/** What the SDK's guidance tells a model to use. */
const ASSUMED_TOOLS = ["read_file", "write_todos", "task"];

function turnOf({ configurable }: RunnableConfig = {}): GraphTurn {
  return (configurable as { turn(): GraphTurn }).turn();
}

/**
 * LangGraph keeps a graph's config in async context. Calls back into the engine leave that context, or a subagent's
 * graph would inherit its parent's config, and a pooled connection would keep the whole turn in memory.
 */
function forGraph(turn: DeepTurn): GraphTurn {
  return {
    system: turn.system,
    generalPurpose: turn.generalPurpose,
    options: turn.options,
    callModel: AsyncResource.bind((step) => turn.callModel(step)),
    toolResult: AsyncResource.bind((callId) => turn.toolResult(callId)),
  };
}

/** Stands where a provider's model would, and hands the graph one finished message per call. */
class EngineModel extends BaseChatModel {
  /** The SDK looks its guidance up by `modelName`. */
  constructor(readonly modelName: string | undefined) {
    super({});
  }

  _llmType(): string {
    return "harness-engine";
  }

  override bindTools(): this {
    return this;
  }

  override async invoke(messages: BaseMessage[], config?: RunnableConfig): Promise<never> {
    const turn = turnOf(config);
    const guidance = messages.filter((message) => message.type === "system").map((message) => message.text);
    const opening = turn.generalPurpose ? [DEFAULT_SUBAGENT_PROMPT] : [];
    const system = [...opening, turn.system, ...guidance].join("\n\n");
    const { text, calls } = await turn.callModel({ system, options: modelOptions(turn.options) });
    const toolCalls = calls?.map(({ id, name, args }) => ({ type: "tool_call" as const, id, name, args }));
    return new AIMessage({ content: text, tool_calls: toolCalls }) as never;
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

/** The SDK's name for the turn's model, if it has guidance for that model which holds for the tools on offer. */
function guidedModel(turn: DeepTurn): string | undefined {
  const name = `${turn.model.provider.replace("-claude", "")}:${turn.model.id}`;
  const holds = (): boolean => ASSUMED_TOOLS.every((assumed) => turn.tools.some((tool) => tool.name === assumed));
  return getHarnessProfile(name) && holds() ? name : undefined;
}

/** A graph is compiled once. Each turn reaches its own model and tools through the config of its invocation. */
export function createDriver(): Driver<DeepAgentsOptions> {
  // LangGraph has each call of a reply listen to one abort signal, which it makes itself and gives us no way to reach.
  // Past ten listeners Node.js warns of a leak, so the limit is raised for the process.
  EventEmitter.defaultMaxListeners &&= Math.max(EventEmitter.defaultMaxListeners, MAX_ABORT_LISTENERS);
  const compile = (modelName?: string) =>
    createDeepAgent({
      model: new EngineModel(modelName),
      middleware: [...REPLACED.map((name) => createMiddleware({ name })), brokerMiddleware],
    });
  const graphs = new Map<string | undefined, ReturnType<typeof compile>>([[undefined, compile()]]);
  return {
    async drive(turn) {
      const modelName = guidedModel(turn);
      const graph = graphs.get(modelName) ?? compile(modelName);
      graphs.set(modelName, graph);
      const given = forGraph(turn);
      await graph.invoke({ messages: [new HumanMessage(turn.prompt)] }, { configurable: { turn: () => given } });
    },
  };
}
