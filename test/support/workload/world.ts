// The model and the tools of a workload. Neither keeps state: a user's message is a plan, and the model reads from the
// history how far the plan has got. So a call that is made twice was repeated by the engine.
import { setTimeout as sleep } from "node:timers/promises";
import { IN_PROCESS_HARNESSES } from "../harnesses.ts";
import { startMcpServer } from "../mcp-server.ts";
import type { ScriptedReply, SeenRequest } from "../model-server.ts";
import type { Stack } from "../stack.ts";
import type { Limits, Observations } from "./checker.ts";

/** How a program makes a call. Only `https` gets a credential. */
export type Wire = "mcp" | "http" | "https";

/** `pay` needs an approval. A program hangs up on a call after `patience` milliseconds, and retries it. */
export type Call =
  { tool: "note" | "pay"; id: string; ms?: number; wire?: Wire; patience?: number } | { tool: "task"; plan: Plan };

export interface Plan {
  id: string;
  /** The calls of each model message before the answer. */
  steps: Call[][];
  /** Time between the chunks of a reply. */
  gapMs?: number;
  /** Chunks of filler in the answer, and the characters in each. */
  filler?: [count: number, size: number];
  /** A program takes another path each time that it is started. */
  strays?: boolean;
}

export interface Agent {
  id: string;
  limits?: Limits;
}

export type World = Awaited<ReturnType<typeof startWorld>>;

/** An agent that lists middleware gets only what it lists. */
const DEFAULT_MIDDLEWARE = [{ type: "model_retry" }, { type: "tool_retry" }];

function wireCall(call: Call) {
  if (call.tool === "task") {
    return { name: "task", args: { subagent_type: "general-purpose", description: JSON.stringify(call.plan) } };
  }
  const { tool, ms = 0, ...args } = call;
  // Nothing on the way to a site without a credential asks for approval, so a program has a gated tool for that.
  const programTool = tool === "pay" && call.wire === "http" ? "refund" : tool;
  return { name: call.wire ? programTool : `bank_${tool}`, args: { ...args, ms } };
}

function replyTo({ messages }: SeenRequest, isClosing: boolean): ScriptedReply {
  const plansIn = ({ role, text }): Plan[] => (role === "user" ? (text.match(/^{.*}$/gm) ?? []).map(JSON.parse) : []);
  const askedAt = messages.findLastIndex((message) => plansIn(message).length > 0);
  const { id, steps, gapMs, filler: [count, size] = [0, 0] } = plansIn(messages[askedAt]).at(-1);
  const since = messages.slice(askedAt);
  const step = steps[since.filter(({ calls }) => calls?.length).length];
  if (step && !isClosing) return { chunks: ["Working", "… "], calls: step.map(wireCall), gapMs };

  const said = (part) => part.flatMap(({ role, text }) => (role === "assistant" ? text : [])).join("");
  const asked = messages.flatMap(plansIn).map((plan) => plan.id);
  const answered = said(messages.slice(0, askedAt)).match(/(?<=end:)[\w.]+(?=;)/g) ?? [];
  const chunks = [`[asked:${asked} answered:${answered}]`, ...Array(count).fill("€".repeat(size)), " end:", `${id};`];
  // An answer that was cut off is carried on from where it stopped.
  let written = said(since.slice(since.findLastIndex(({ role }) => role === "tool") + 1)).length;
  while (chunks.length > 0 && written > 0) written -= chunks.shift().length;
  return { chunks: [...chunks, " "], gapMs };
}

async function addAgent(stack: Stack, harness: string, limits: Limits = {}): Promise<Agent> {
  const noteLimit = { type: "tool_call_limit", params: { tool_name: "bank_note", run_limit: limits.notes } };
  const { agent_id } = await stack.addAgent({
    harness: { id: harness },
    allowed_tools: { bank: true },
    interrupt_on: { bank: { pay: true } },
    ...(limits.calls && { limits: { max_tool_calls: limits.calls } }),
    ...(limits.notes && { features: { middleware: [...DEFAULT_MIDDLEWARE, noteLimit] } }),
  });
  return { id: agent_id, limits };
}

export async function startWorld(stack: Stack) {
  /** Every call that reached a server. */
  const calls: Observations["calls"] = [];
  async function receive(tool: string, wire: Wire, { id, ms, path }): Promise<string> {
    calls.push({ tool, wire, id, path, at: performance.now() });
    await sleep(ms);
    return "Done.";
  }
  const inputSchema = { type: "object", properties: { id: { type: "string" }, ms: { type: "number" } } };
  const tool = (name: string) => ({ name, inputSchema, run: (args) => receive(name, "mcp", args) });
  const mcp = await startMcpServer([tool("note"), tool("pay")]);
  await stack.addServer("bank", mcp.url);
  /** One for each harness. */
  const addAgents = (limits?: Limits) => Promise.all(IN_PROCESS_HARNESSES.map((id) => addAgent(stack, id, limits)));

  const world = {
    mcp,
    calls,
    receive,
    /** These have no limits. */
    agents: await addAgents(),
    addAgents,
    /** Set it to have the model answer at once, whatever is left of each plan. */
    isClosing: false,
    /** The model calls that got a reply, and how many of those the model broke off. */
    billed: { calls: 0, cut: 0 },
    /** Set it to spoil the model's replies. */
    spoil: undefined as (() => ScriptedReply) | undefined,
  };
  stack.model.reply = (request) => {
    // The stand-ins keep every request, which a long run cannot afford.
    stack.model.requests.length = mcp.requests.length = mcp.calls.length = 0;
    const reply = { ...replyTo(request, world.isClosing), ...world.spoil?.() };
    if (!reply.status) world.billed.calls++;
    if (reply.cutAfter && request.wire.body.stream) world.billed.cut++;
    return reply;
  };
  return world;
}
